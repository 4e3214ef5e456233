"""A real Python 3.7 with ONNX Runtime: the oldest interpreter that the device agent supports."""

import contextlib
import os
import shutil
import sys
from pathlib import Path

from tests.lab.host import Unavailable, cached, output_of

REQUIREMENTS = ["numpy==1.21.6", "onnxruntime==1.14.1"]  # their last releases for 3.7


def fetch():
    python = cached("python37-1", _build) / "venv/bin/python"
    if not python.exists():
        raise Unavailable(f"the Python behind {python} has gone; delete {python.parents[2]} to find another")
    return python


def _build(folder):
    output_of(_find() or _download(folder / "base"), "-m", "venv", folder / "venv")
    output_of(folder / "venv/bin/python", "-m", "pip", "install", "--only-binary=:all:", *REQUIREMENTS)


def _find():
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    on_path = [Path(folder, "python3.7") for folder in os.get_exec_path()]
    for candidate in [*on_path, *pyenv.glob("versions/3.7*/bin/python3.7")]:
        # Being there is not enough: a pyenv shim refuses to start unless its version is selected.
        with contextlib.suppress(Unavailable):
            return output_of(candidate, "-c", "import ensurepip, ssl, sys; print(sys.executable)").strip()
    return None


def _download(prefix):
    if shutil.which("micromamba"):
        channel = ["--override-channels", "--channel", "conda-forge"]
        output_of("micromamba", "create", "--yes", "--prefix", prefix, *channel, "python=3.7")
        return prefix / "bin/python3.7"
    output_of(sys.executable, "-m", "uv", "python", "install", "--no-bin", "--install-dir", prefix, "3.7")
    return next(prefix.glob("*/bin/python3.7"))
