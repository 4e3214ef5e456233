"""One name for each ABI, whether it comes from a kernel, an ELF header or a vendor's build folder."""

from __future__ import annotations

import re
from typing import NamedTuple


class _Abi(NamedTuple):
    linux: str  # macOS has these names too.
    android: str
    elf_machine: int
    spellings: str  # This pattern matches whatever else it is called.


_ABIS = [
    # A 64-bit kernel says armv8l to a 32-bit userland.
    _Abi("armhf", "armeabi-v7a", 40, r"armv7\w*|armv8l"),
    _Abi("arm64", "arm64-v8a", 183, "aarch64|armv8"),
    _Abi("x86", "x86", 3, "i[3-6]86"),
    _Abi("x86_64", "x86_64", 62, "amd64"),
    _Abi("riscv64", "riscv64", 243, "riscv64"),
]
_USUALLY_ALSO_RUNS = {"android/arm64-v8a": "armeabi-v7a", "android/x86_64": "x86", "macos/arm64": "x86_64"}


def abi_named(word: str, os: str) -> str | None:
    """What `Facts` calls this ABI on that system, if the word names one."""
    found = (abi for abi in _ABIS if word in (abi.linux, abi.android) or re.fullmatch(abi.spellings, word))
    return next((abi.android if os == "android" else abi.linux for abi in found), None)


def abi_of(header: bytes, os: str) -> str | None:
    """The ABI of a file that starts with these bytes, if it is an ELF file."""
    if len(header) < 20 or not header.startswith(b"\x7fELF"):
        return None
    machine = int.from_bytes(header[18:20], "little")
    return next((abi_named(abi.linux, os) for abi in _ABIS if abi.elf_machine == machine), None)


def platforms_of(os: str, abi: str | None) -> list[str]:
    """The OS/ABI pairs that such a device usually runs, its own first."""
    return [f"{os}/{one}" for one in (abi or "unknown", _USUALLY_ALSO_RUNS.get(f"{os}/{abi}")) if one]
