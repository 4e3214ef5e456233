"""What a device is and what its tools can do, read in one round trip."""

from __future__ import annotations

import re
import sys
from shlex import quote

from orchestrator import registry
from orchestrator.devices.abi import abi_named, abi_of
from orchestrator.devices.shell import quote_path, script
from orchestrator.devices.tools import Tools, parse_tools, probe_settings
from orchestrator.errors import DeviceError
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.transports.base import Transport

_NUMBER = re.compile(r"\d{1,18}")

_DEFAULT_WORKDIR = (
    '"$(if [ -x /system/bin/getprop ] && [ -w /data/local/tmp ]; '
    'then echo /data/local/tmp/orch; else echo "${HOME%/}/.orch"; fi)"'
)


def workdir_word(spec: DeviceSpec) -> str:
    """A shell word that the device expands to its workdir. A relative one starts from the home folder."""
    if spec.workdir is None:
        return _DEFAULT_WORKDIR
    return quote_path(
        spec.workdir if spec.workdir.startswith(("/", "~/")) or spec.workdir == "~" else f"~/{spec.workdir}"
    )


def python_of(spec: DeviceSpec) -> str:
    return spec.python or (sys.executable if spec.url.scheme == "local" else "python3")


def runs_the_agent(facts: Facts) -> bool:
    """Whether the device's own Python is new enough."""
    major, minor = (facts.python or "0.0").split(".")[:2]
    return (int(major), int(minor)) >= (3, 7)


def read_facts(transport: Transport, spec: DeviceSpec) -> Facts:
    return read_device(transport, spec)[0]


def read_device(transport: Transport, spec: DeviceSpec) -> tuple[Facts, Tools]:
    nodes = " ".join(sorted({node for row in registry.accelerators().values() for node in row.driver_nodes}))
    settings = f"workdir={workdir_word(spec)}\npython={quote_path(python_of(spec))}\nnodes={quote(nodes)}\n"
    settings += f"modules={quote(' '.join(registry.device_modules()))}\n"
    text = (settings + probe_settings()).encode() + script("tools.sh") + script("facts.sh")
    done = transport.run("sh -s facts", stdin=[text], timeout=30)
    raw = _key_values(done.stdout.decode(errors="replace"))
    if not raw.keys() >= {"os", "workdir", "end"}:
        said = done.stderr.decode(errors="replace").strip() or f"status {done.status}"
        raise DeviceError("unreachable", f"the device's shell did not run orch's probe: {said}", "It needs a POSIX sh.")
    return parse_facts(raw), parse_tools(raw)


def _key_values(text: str) -> dict[str, str]:
    """Reads `key=value` lines and getprop's `[key]: [value]`, leaving out empty values."""
    pairs = re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE) + re.findall(r"^\[(.+?)\]: \[(.*)\]$", text, re.MULTILINE)
    return {key: value.strip() for key, value in pairs if value.strip()}


def parse_facts(raw: dict[str, str]) -> Facts:
    def first(*keys: str) -> str | None:
        return next((raw[key] for key in keys if key in raw), None)

    def number(key: str, unit: int = 1) -> int | None:
        return int(raw[key]) // unit if _NUMBER.fullmatch(raw.get(key, "")) else None

    # A device tree lists "vendor,board" first, then the chip, and perhaps its family. Some put a space after the comma.
    compatible = raw.get("compatible", "").replace(", ", ",").split()
    if compatible:
        raw = {"brand": compatible[0].partition(",")[0], **raw}
    soc = _soc(raw, [entry.rpartition(",")[2] for entry in reversed(compatible)])
    python = re.fullmatch(r"Python (\d\.\d{1,3}(?:\.\S*)?)(?: .*)?", raw.get("python", ""))
    return Facts(
        os=raw["os"],
        os_version=first("ro.build.version.release", "os_version"),
        api_level=number("ro.build.version.sdk"),
        kernel=first("kernel"),
        brand=first("ro.product.brand", "brand"),
        model=first("ro.product.model", "model"),
        soc=soc,
        abi=_abi(raw),
        cores=number("cores"),
        core_mhz=[int(word) // 1000 for word in raw.get("core_khz", "").split() if _NUMBER.fullmatch(word)],
        memory_mb=number("memory_kb", 1 << 10) or number("memory_bytes", 1 << 20),
        python=python[1] if python else None,
        root=raw.get("uid") == "0",
        accelerators=[
            name for name, row in registry.accelerators().items() if row.is_present(soc, raw.get("nodes", "").split())
        ],
        workdir=raw["workdir"],
    )


def _abi(raw: dict[str, str]) -> str | None:
    """The kernel's word comes last, because a 64-bit kernel often runs a 32-bit userland."""
    word = (
        raw.get("ro.product.cpu.abi") or abi_of(from_octal(raw.get("elf_header", "")), raw["os"]) or raw.get("machine")
    )
    return word and (abi_named(word, raw["os"]) or word)


def _soc(raw: dict[str, str], from_tree: list[str]) -> str | None:
    """Devices name their chip in several places. A name that the accelerator table knows is the most useful."""
    properties = ("ro.soc.model", "ro.board.platform", "ro.chipname", "ro.product.board")
    names = [name for name in (*map(raw.get, properties), *from_tree, raw.get("cpu")) if name]
    rows = registry.accelerators().values()
    exact = [name for name in names if any(row.is_present(name, nodes=[]) for row in rows)]
    by_family = [name for name in names if any(row.chip_of(name) for row in rows)]
    return next(iter(exact + by_family + names), None)


def from_octal(dump: str) -> bytes:
    """The bytes that `od -b` printed."""
    return bytes(int(word, 8) for word in re.findall(r"\b[0-3][0-7]{2}\b", dump))
