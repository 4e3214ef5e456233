"""Boards whose userland is Debian's for ARM, which the kernel hands to QEMU. Only their ssh daemon is the host's."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.lab import debian, images
from tests.lab.host import Unavailable, cached, output_of

WHEELS = ["numpy==2.2.6", "onnxruntime==1.23.2"]
# These bits of a program's first 20 bytes must match those of the board's busybox.
_MASK = b"\xff" * 7 + b"\x00" + b"\xff" * 8 + b"\xfe\xff\xff\xff"
# The handler is registered in a user namespace of its own, so the machine's are left alone and it ends with the device.
_REGISTER = 'mount -t binfmt_misc none "$1" && printf %s "$2" >"$1/register" && shift 2 && exec "$@"'


@dataclass(frozen=True)
class ArmBoard:
    image: Path
    qemu: Path

    def launcher(self, folder):
        (folder / "binfmt").mkdir(exist_ok=True)
        with (self.image / "bin/busybox").open("rb") as file:
            header = bytes(byte & bits for byte, bits in zip(file.read(len(_MASK)), _MASK, strict=True))
        magic, mask = ("".join(f"\\x{byte:02x}" for byte in bits) for bits in (header, _MASK))
        rule = f":lab-arm:M::{magic}:{mask}:{self.qemu}:FP"
        return [
            shutil.which("unshare"),
            "--map-root-user",
            "--mount",
            "/bin/sh",
            "-c",
            _REGISTER,
            "sh",
            folder / "binfmt",
            rule,
        ]


def fetch():
    """The boards by name. Only "aarch64 with Python" has Python and ONNX Runtime."""
    # The release's own QEMU crashes while ONNX Runtime is imported.
    qemu = debian.fetch_extra("qemu-1", {debian.BACKPORTS: ["qemu-user"]})
    # The newer one puts a loader that is run as a program where Debian's armhf Python must go. Linux does not.
    older_qemu = debian.fetch_extra("qemu-static-1", {debian.RELEASE: ["qemu-user-static"]})
    bare = ArmBoard(cached("arm64-board-1", partial(_build_bare, "arm64")), qemu.program("qemu-aarch64"))
    _require_private_handlers(bare)
    return {
        "aarch64": bare,
        "aarch64 with Python": ArmBoard(cached("arm64-python-1", partial(_add_python, bare.image)), bare.qemu),
        "armv7": ArmBoard(
            cached("armhf-board-1", partial(_build_bare, "armhf")), older_qemu.program("qemu-arm-static")
        ),
    }


def fetch_compiler():
    packages = ["gcc-12-aarch64-linux-gnu", "libc6-dev-arm64-cross"]
    return debian.fetch_extra("arm64-gcc-1", {debian.RELEASE: packages})


def _build_bare(architecture, root):
    packages = debian.fetch()
    shutil.copytree(images.board(packages), root, symlinks=True, dirs_exist_ok=True, ignore=_NOT_THE_MARK)
    busybox = debian.fetch_extra(f"{architecture}-busybox-1", {debian.RELEASE: ["busybox-static"]}, architecture)
    shutil.copy(busybox.program("busybox"), root / "bin")


def _add_python(bare, root):
    python = debian.fetch_extra("arm64-debs-1", {debian.RELEASE: ["python3", "libstdc++6"]}, "arm64").root
    shutil.copytree(bare, root, symlinks=True, dirs_exist_ok=True, ignore=_NOT_THE_MARK)
    for folder in ("lib", "usr/lib"):
        shutil.copytree(python / folder, root / folder, symlinks=True, dirs_exist_ok=True)
    (root / "usr/bin").mkdir(exist_ok=True)
    shutil.copy(python / "usr/bin/python3.11", root / "usr/bin/python3")
    target = ["--python-platform", "aarch64-manylinux_2_28", "--python-version", "3.11", "--no-deps"]
    output_of(
        sys.executable,
        "-m",
        "uv",
        "pip",
        "install",
        *target,
        "--target",
        root / "usr/lib/python3/dist-packages",
        *WHEELS,
    )
    if sys.version_info[:2] == (3, 11):  # Compiling under emulation would double the time of each launch.
        subprocess.run(
            [sys.executable, "-m", "compileall", "-qq", "--invalidation-mode=unchecked-hash", root / "usr/lib"]
        )


_NOT_THE_MARK = shutil.ignore_patterns(".complete")


def _require_private_handlers(board):
    with tempfile.TemporaryDirectory() as folder:
        try:
            output_of(*board.launcher(Path(folder)), board.image / "bin/busybox", "true")
        except Unavailable as reason:
            raise Unavailable(f"an emulated board needs Linux 6.7, for a binfmt_misc of its own: {reason}") from reason
