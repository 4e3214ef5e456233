"""What a device is, read in one round trip."""

from __future__ import annotations

import re
import sys

from orchestrator.devices.shell import quote_path, script
from orchestrator.errors import DeviceError
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import DeviceSpec
from orchestrator.transports.base import Transport

# ELF machine numbers, by the names that Android and Linux give their ABIs.
ANDROID_ABIS = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a", 243: "riscv64"}
LINUX_ABIS = {3: "x86", 40: "armhf", 62: "x86_64", 183: "arm64", 243: "riscv64"}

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


def read_facts(transport: Transport, spec: DeviceSpec) -> Facts:
    settings = f"workdir={workdir_word(spec)}\npython={quote_path(python_of(spec))}\n"
    done = transport.run("sh -s", stdin=[settings.encode() + script("facts.sh")], timeout=30)
    raw = _key_values(done.stdout.decode(errors="replace"))
    if "end" not in raw:
        said = done.stderr.decode(errors="replace").strip() or f"status {done.status}"
        raise DeviceError("unreachable", f"the device's shell did not run orch's probe: {said}", "It needs a POSIX sh.")
    return parse_facts(raw)


def _key_values(text: str) -> dict[str, str]:
    """Reads `key=value` lines and getprop's `[key]: [value]`, leaving out empty values."""
    pairs = re.findall(r"^(\w+)=(.*)$", text, re.MULTILINE) + re.findall(r"^\[(.+?)\]: \[(.*)\]$", text, re.MULTILINE)
    return {key: value.strip() for key, value in pairs if value.strip()}


def parse_facts(raw: dict[str, str]) -> Facts:
    def first(*keys: str) -> str | None:
        return next((raw[key] for key in keys if key in raw), None)

    def number(key: str, unit: int = 1) -> int | None:
        return int(raw[key]) // unit if raw.get(key, "").isdecimal() else None

    # A device tree lists "vendor,board" first and "vendor,soc" last.
    if compatible := raw.get("compatible", "").split():
        raw = {"brand": compatible[0].partition(",")[0], "tree_soc": compatible[-1].rpartition(",")[2], **raw}
    python = re.fullmatch(r"Python (\d+\.\d+\S*).*", raw.get("python", ""))
    return Facts(
        os=raw["os"],
        os_version=first("ro.build.version.release", "os_version"),
        api_level=number("ro.build.version.sdk"),
        kernel=first("kernel"),
        brand=first("ro.product.brand", "brand"),
        model=first("ro.product.model", "model"),
        soc=first("ro.soc.model", "ro.board.platform", "ro.chipname", "ro.product.board", "tree_soc", "cpu"),
        abi=first("ro.product.cpu.abi") or _userland_abi(raw) or first("machine"),
        cores=number("cores"),
        memory_mb=number("memory_kb", 1 << 10) or number("memory_bytes", 1 << 20),
        python=python[1] if python else None,
        root=raw.get("uid") == "0",
        workdir=raw["workdir"],
    )


def _userland_abi(raw: dict[str, str]) -> str | None:
    header = bytes(int(word, 8) for word in re.findall(r"\b[0-3][0-7]{2}\b", raw.get("elf_header", "")))
    if len(header) < 20 or not header.startswith(b"\x7fELF"):
        return None
    return (ANDROID_ABIS if raw["os"] == "android" else LINUX_ABIS).get(int.from_bytes(header[18:20], "little"))
