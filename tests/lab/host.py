"""What the lab needs from the machine it runs on: a cache folder and a way to run its tools."""

import shutil
import subprocess
from pathlib import Path

import platformdirs
from filelock import FileLock

# Resolved on import, while HOME is still the developer's.
CACHE = Path(platformdirs.user_cache_dir("orch-lab"))


class Unavailable(Exception):
    """This machine cannot provide some part of the lab. The message is the reason for the skip."""


def cached(name, fill):
    """The cache folder `name`, filled once however many test runs ask. Change the name when the recipe changes."""
    folder = CACHE / name
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with FileLock(CACHE / f"{name}.lock"):
        if not complete.exists():
            # Filled in place, because a virtual environment cannot be moved.
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            complete.touch()
    return folder


def output_of(*command, env=None):
    try:
        result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=600)
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Unavailable(f"cannot run {command[0]}: {error}") from error
    if result.returncode != 0:
        raise Unavailable(f"{command[0]} exited with {result.returncode}: {result.stderr.strip()[-1000:]}")
    return result.stdout


def put(path, content, mode=0o644):
    """Write text or bytes to a new file. What was there may be a link to a shared file, so it is unlinked first."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    path.chmod(mode)
    return path
