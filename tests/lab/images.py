"""Root file systems for the two devices that share no files with the host: a phone and a Buildroot-like board."""

import os
import shutil
from pathlib import Path

from tests.lab.host import cached, output_of, put

LOADER = "lib64/ld-linux-x86-64.so.2"
LIBRARIES = "usr/lib/x86_64-linux-gnu"

# Android's getprop asks a system service; this one reads the file that the service is loaded from.
GETPROP = """#!/system/bin/sh
while IFS== read -r name value; do
    if [ $# -eq 0 ]; then
        print -r -- "[$name]: [$value]"
    elif [ "$name" = "$1" ]; then
        print -r -- "$value"
        exit
    fi
done < /system/build.prop
[ $# -eq 0 ] || print -r -- "$2"
"""


def android(packages):
    def build(root):
        programs = root / "system/bin"
        _install(packages, "adbd", root, programs / "adbd")
        _install(packages, "mksh", root, programs / "sh")
        _install(packages, "toybox", root, programs / "toybox")
        put(programs / "getprop", GETPROP, 0o755)
        _link_applets(programs / "toybox", packages.run("toybox"))
        (root / "bin").symlink_to("system/bin")

    return cached("android-1", build)


def board(packages):
    def build(root):
        _install(packages, "dropbear", root, root / "bin/dropbear")
        shutil.copy(packages.program("busybox"), root / "bin")  # statically linked
        _link_applets(root / "bin/busybox", packages.run("busybox", "--list"))

    return cached("board-1", build)


def clone(image, root):
    """Give one device its own copy of an image, of hard links where the file system allows."""
    shutil.copytree(image, root, symlinks=True, copy_function=link_or_copy, ignore=shutil.ignore_patterns(".complete"))
    for mount_point in ("dev", "proc", "sys", "tmp"):
        (root / mount_point).mkdir()


def link_or_copy(source, destination):
    try:
        os.link(source, destination)
    except OSError:
        shutil.copy(source, destination)


def _install(packages, name, root, destination):
    """Copy a program into `root` with everything it needs to start there."""
    program = packages.program(name)
    copies = {destination: program, root / LOADER: Path("/", LOADER)}
    for line in output_of("ldd", program, env={**os.environ, **packages.env}).splitlines():
        match line.split():
            case [library, "=>", path, _address] if path.startswith("/"):
                copies[root / LIBRARIES / Path(library).name] = Path(path)
    for target, source in copies.items():
        put(target, source.read_bytes(), 0o755)


def _link_applets(program, names):
    for name in names.split():
        if not (link := program.with_name(name)).exists():
            link.symlink_to(program.name)
