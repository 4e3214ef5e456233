"""A board whose userland is Debian's arm64, which the kernel hands to QEMU. Only its ssh daemon is the host's."""

import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.lab import debian, images
from tests.lab.host import Unavailable, cached, output_of

WHEELS = ["numpy==2.2.6", "onnxruntime==1.23.2"]
# The first 20 bytes of a little-endian ELF program for machine 183, and which of their bits must match.
_MAGIC = b"\x7fELF\x02\x01\x01" + bytes(9) + b"\x02\x00\xb7\x00"
_MASK = b"\xff" * 7 + b"\x00" + b"\xff" * 8 + b"\xfe\xff\xff\xff"
# The handler is registered in a user namespace of its own, so the machine's are left alone and it ends with the device.
_REGISTER = 'mount -t binfmt_misc none "$1" && printf %s "$2" >"$1/register" && shift 2 && exec "$@"'


@dataclass(frozen=True)
class Arm64:
    image: Path
    qemu: Path

    def launcher(self, folder):
        (folder / "binfmt").mkdir(exist_ok=True)
        magic, mask = ("".join(f"\\x{byte:02x}" for byte in bits) for bits in (_MAGIC, _MASK))
        rule = f":lab-aarch64:M::{magic}:{mask}:{self.qemu}:FP"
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
    """The board without Python, and the board with Python and ONNX Runtime."""
    # The release's own QEMU crashes while ONNX Runtime is imported.
    qemu = debian.fetch_extra("qemu-1", {debian.BACKPORTS: ["qemu-user"]}).program("qemu-aarch64")
    bare = Arm64(cached("arm64-board-1", _build_bare), qemu)
    _require_private_handlers(bare)
    return bare, Arm64(cached("arm64-python-1", lambda root: _add_python(bare.image, root)), qemu)


def _build_bare(root):
    packages = debian.fetch()
    shutil.copytree(images.board(packages), root, symlinks=True, dirs_exist_ok=True, ignore=_NOT_THE_MARK)
    busybox = debian.fetch_extra("arm64-busybox-1", {debian.RELEASE: ["busybox-static"]}, "arm64").program("busybox")
    shutil.copy(busybox, root / "bin")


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
