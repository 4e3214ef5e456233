"""Finding a Python of the version that a vendor's wheels need."""

from __future__ import annotations

import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path


def find_python(version: str) -> Path | None:
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    on_path = [Path(folder, f"python{version}") for folder in os.get_exec_path()]
    candidates = [Path(sys.executable), *on_path, *pyenv.glob(f"versions/{version}.*/bin/python")]
    return next((candidate for candidate in candidates if _version_of(candidate) == version), None)


def _version_of(python: Path) -> str | None:
    """Being there is not enough: a pyenv shim refuses to start unless its version is selected."""
    with suppress(OSError, subprocess.SubprocessError):
        command = [str(python), "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL, timeout=30).strip()
    return None
