"""Making room in a device's cache, least recently used files and trees first."""

from __future__ import annotations

import re
from dataclasses import dataclass
from shlex import quote

from orchestrator.devices.remote.cache import BLOB_NAME, has_its_date, rows_of, size_in
from orchestrator.devices.shell import script
from orchestrator.transports.base import Transport

_TIMEOUT_S = 300
# A tree that has lost its note of its size is still listed, so that it can be removed.
_LIST_TREES = 'for tree in *.t; do size=; read -r size <"$tree/size"; echo "tree ${size:-0} $tree"; done'


@dataclass(frozen=True)
class CachedFile:
    name: str
    size: int


def cached_files(transport: Transport, workdir: str) -> list[CachedFile]:
    """Least recently used first. The order comes from a log of uses, since a device's clock cannot be trusted."""
    list_files = "unset BLOCK_SIZE LS_BLOCK_SIZE; LC_ALL=C ls -ln"
    command = f"cd {quote(workdir)}/cache && {{ cat ../state/used; {list_files}; {_LIST_TREES}; }}"
    said = transport.run(command, timeout=_TIMEOUT_S).stdout.decode(errors="replace")
    last_use = {name: position for position, name in enumerate(re.findall(f"^({BLOB_NAME})$", said, re.MULTILINE))}
    # A workdir may be any folder, and other programs name files by their hashes too.
    rows = {name: row for name, row in rows_of(said).items() if name in last_use or _is_as_cached(row)}
    files = [CachedFile(name, size) for name, row in rows.items() if (size := size_in(row)) is not None]
    trees = re.findall(rf"^tree (\d{{1,18}}) ({BLOB_NAME})$", said, re.MULTILINE)
    files += [CachedFile(name, int(size)) for size, name in trees]
    return sorted(files, key=lambda one: last_use.get(one.name, -1))


def oldest(files: list[CachedFile], amount: int) -> list[CachedFile]:
    """The files to remove to free `amount` bytes, or as many as there are."""
    chosen = []
    for file in files:
        if amount > 0:
            chosen.append(file)
            amount -= file.size
    return chosen


def remove(transport: Transport, workdir: str, files: list[CachedFile]) -> int:
    """Returns the bytes of the files that are gone."""
    if not files:
        return 0
    names = "".join(f"{file.name}\n" for file in files).encode()
    # xargs removes many with one process. What it leaves is tried again, and named if it still stays.
    again = 'for name in $names; do [ ! -e "$name" ] || { remove "$name"; [ ! -e "$name" ] || echo "$name"; }; done'
    command = f'names=$(cat) && cd {quote(workdir)}/cache && {{ echo "$names" | xargs rm -rf; {again}; }}'
    done = transport.run(script("remove.sh").decode() + command, stdin=[names], timeout=_TIMEOUT_S)
    stayed = set(done.stdout.decode(errors="replace").split())
    return sum(file.size for file in files if file.name not in stayed)


def _is_as_cached(row: str) -> bool:
    """From a line of `ls -ln`."""
    return row.startswith("-r-") and has_its_date(row)
