"""The job folders and unfinished pushes that earlier runs left in a workdir."""

from __future__ import annotations

import re
from shlex import quote

from orchestrator.devices.shell import ownership
from orchestrator.transports.base import Transport

_TIMEOUT_S = 300
_MEASURE = """measure() { size=$(du -sk "$1"); echo "left ${size%%[!0-9]*} ${1#./}"; }
leftovers . measure"""
# The log of uses holds nothing but names from the cache, the last of which a power loss may have cut short.
_REMOVE = """remove_push() { ! is_push "$1" || remove "$1"; }
leftovers . remove_push
grep -qv '^[0-9a-f.xt]*$' state/used || rm -f state/used"""


def measure(transport: Transport, workdir: str) -> dict[str, int]:
    """The bytes in each, by its path in the workdir."""
    rows = re.findall(r"^left (\d{0,18}) (.+)$", _run(transport, workdir, _MEASURE), re.MULTILINE)
    return {path: 1024 * int(size or 0) for size, path in rows}


def remove_pushes(transport: Transport, workdir: str) -> None:
    """The log of uses goes too. Jobs need no such call, since taking the lease removes them."""
    _run(transport, workdir, _REMOVE)


def _run(transport: Transport, workdir: str, lines: str) -> str:
    text = ownership() + f"cd {quote(workdir)} && {{\n{lines}\n}} </dev/null\n".encode(errors="surrogateescape")
    return transport.run("sh -s leftovers", stdin=[text], timeout=_TIMEOUT_S).stdout.decode(errors="replace")
