"""Laying fetched packages out as an environment that is small, has few files, and runs from any folder.

```
bin/python3          a shell script that starts bin/python through the loader in lib/
lib/                 the loader, glibc and the other shared libraries
lib/pythonXY.zip     the standard library's bytecode
lib/pythonX.Y/       its extension modules, and the runtime's packages
```
"""

from __future__ import annotations

import shutil
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from orchestrator.devices.provision.clients import FetchFailed, OnStep, run_client
from orchestrator.devices.provision.libraries import add_libraries
from orchestrator.devices.provision.platforms import Platform

_UNUSED_IN_PYTHON = [
    *("site-packages", "config-*", "test", "idlelib", "tkinter", "turtle*", "ensurepip", "venv", "lib2to3", "curses"),
    *("pydoc_data", "sqlite3", "dbm", "sitecustomize.py", "_sysconfigdata*conda*"),
    *(f"lib-dynload/{name}*" for name in ("_test", "xx", "_xx", "_ctypes_test", "_tkinter", "_curses", "readline")),
    *(f"lib-dynload/{name}*" for name in ("_ssl", "_hashlib", "_sqlite", "_dbm", "_gdbm", "_bz2", "_lzma", "_uuid")),
    *(f"lib-dynload/{name}*" for name in ("nis", "_crypt", "_codecs_", "pyexpat", "_elementtree")),
]
_UNUSED_IN_PACKAGES = [
    "bin",
    ".lock",
    "**/tests",
    "**/include",
    "**/*.pyi",
    "**/*.pxd",
    "**/*.a",
    "*-info/RECORD",
    "*-info/licenses",
]
_UNUSED_IN_PACKAGES += [f"numpy/{name}" for name in ("f2py", "distutils", "testing", "_pyinstaller", "*/_examples")]
# It has no #! line, because Android had no /bin/sh before version 9. The shell that starts it runs it as a script.
# LD_LIBRARY_PATH is not set, since the device's own programs would then load this glibc.
_LAUNCHER = """\
root=${{0%/*}}/..
unset LD_PRELOAD
exec "$root/lib/{loader}" --inhibit-cache --library-path "$root/lib${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}" \\
    "$root/bin/python" -I -S -X utf8 "$@"
"""


@dataclass(frozen=True)
class Fetched:
    """Where the clients left each part. Laying them out uses them up."""

    python: Path
    standard_library: Path
    packages: Path
    library_folders: Sequence[Path]


def lay_out(
    fetched: Fetched, platform: Platform, unused: Iterable[str], compiler: Path, root: Path, on_step: OnStep
) -> None:
    """`compiler` is a Python of the same minor version that runs on this machine."""
    modules = root / f"lib/python{platform.minor}"
    _remove(fetched.standard_library, _UNUSED_IN_PYTHON)
    _remove(fetched.packages, [*_UNUSED_IN_PACKAGES, *unused])
    for folder in (fetched.standard_library, fetched.packages):
        _compile(folder, compiler, on_step)
    shutil.copytree(fetched.packages, modules, ignore_dangling_symlinks=True)
    shutil.copytree(fetched.standard_library / "lib-dynload", modules / "lib-dynload")
    _zip_bytecode(fetched.standard_library, modules.with_name(f"{modules.name.replace('.', '')}.zip"))

    (root / "bin").mkdir()
    shutil.copy(fetched.python, root / "bin/python")
    (root / "bin/python3").write_text(_LAUNCHER.format(loader=platform.loader))
    (root / "bin/python3").chmod(0o755)
    add_libraries(root, root / "bin/python", platform.loader, fetched.library_folders)


def _remove(folder: Path, patterns: Iterable[str]) -> None:
    for pattern in [*patterns, "**/__pycache__"]:
        for path in list(folder.glob(pattern)):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)


def _compile(folder: Path, compiler: Path, on_step: OnStep) -> None:
    """Bytecode takes the sources' place, since a device could not keep any that it wrote."""
    flags = ["-q", "-b", "--invalidation-mode=unchecked-hash", "-s", str(folder)]
    try:
        run_client([compiler, "-I", "-B", "-m", "compileall", *flags, folder], "compiling the environment", on_step)
    except FetchFailed as error:
        raise OSError(f"{compiler.name} could not compile it: {error}") from error
    _remove(folder, ["**/*.py"])


def _zip_bytecode(folder: Path, archive: Path) -> None:
    with zipfile.ZipFile(archive, "w") as zipped:
        for path in sorted(folder.rglob("*.pyc")):
            zipped.writestr(zipfile.ZipInfo(path.relative_to(folder).as_posix()), path.read_bytes())
