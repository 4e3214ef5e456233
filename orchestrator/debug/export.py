"""A stored job as an archive that runs without orch, to send to a chip's vendor."""

from __future__ import annotations

import io
import re
import tarfile
import time
from dataclasses import replace
from pathlib import Path
from shlex import quote

from orchestrator.debug.replay import StoredJob
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, Blob, Entry, File, Folder, Inline, Symlink, Tree, unpacked_in
from orchestrator.devices.bundle.secret_env import CREDENTIALS_IN_URL
from orchestrator.devices.bundle.trees import members_of
from orchestrator.devices.shell import script
from orchestrator.errors import InputError

FOLDER = "orch-job"
_SECRET = re.compile("TOKEN|SECRET|PASS|KEY|CREDENTIAL|AUTH|COOKIE", re.IGNORECASE)


def export(job: StoredJob, path: Path) -> list[str]:
    """Returns the names of the variables that were left out as secrets. No address, login or host path is written."""
    if not path.name.endswith((".tar.gz", ".tgz", ".tar")):
        raise InputError(f"{path} is not the name of a tar archive", f"Write {path.stem or 'job'}.tar.gz.")
    bundle = job.recipe.bundle
    secrets = [name for name, value in bundle.env if _SECRET.search(name) or CREDENTIALS_IN_URL.search(value)]
    public = replace(bundle, env=[(name, value) for name, value in bundle.env if name not in secrets])
    public.setup = [*(f"# Set {name} yourself: it may be a secret." for name in dict.fromkeys(secrets)), *bundle.setup]
    if not bundle.python.startswith(PRIVATE):
        public.python = '"${PYTHON:-}"'
    tree: Tree = {"reproduce.sh": Inline(script("reproduce.sh"))}
    if bundle.secret_env:
        tree["secret-names"] = Inline(" ".join(bundle.secret_env).encode())
    tree |= {
        f"jobs/job/{name}": entry
        for name, entry in _job_files(public, job.result.facts.os if job.result.facts else "").items()
    }
    try:
        with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz", format=tarfile.GNU_FORMAT) as archive:
            for name, entry in tree.items():
                _add(archive, f"{FOLDER}/{name}", entry)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}", "Name a file in a writable folder.") from error
    return [name for name in dict.fromkeys(secrets) if name not in bundle.secret_env]


def _job_files(bundle: Bundle, os: str) -> Tree:
    # adb push leaves empty folders out, and does not always keep modes.
    modes = [f"mkdir -p {quote('./' + name)}\n" for name, one in bundle.files.items() if isinstance(one, Folder)]
    modes += [
        f"chmod +x {quote('./' + name)}\n"
        for name, one in bundle.files.items()
        if isinstance(one, File) and one.executable
    ]
    for name, file in unpacked_in(bundle.files).items():
        for member in members_of(Blob.of(file)):
            if member.executable or member.kind == tarfile.DIRTYPE:
                modes.append(f"{'chmod +x' if member.executable else 'mkdir -p'} {quote(f'./{name}/{member.name}')}\n")
    scripts = {"launch.sh": bundle.launch_script(os), "modes.sh": "".join(modes)}
    own = {name: text.encode(errors="surrogateescape") for name, text in scripts.items()} | {
        "clocks.sh": script("clocks.sh")
    }
    return {**bundle.files, **{f"{PRIVATE}/{name}": Inline(content) for name, content in own.items()}}


def _add_members(archive: tarfile.TarFile, name: str, tree: Blob) -> None:
    with tree.source.open("rb") as content:
        for member in members_of(tree):
            info = tarfile.TarInfo(f"{name}/{member.name}")
            info.mtime = int(time.time())
            info.type = member.kind
            info.mode = 0o644 if member.is_file and not member.executable else 0o755
            info.linkname = member.target
            info.size = member.size
            content.seek(member.offset)
            archive.addfile(info, content)


def _add(archive: tarfile.TarFile, name: str, entry: Entry) -> None:
    info = tarfile.TarInfo(name)
    info.mtime = int(time.time())
    match entry:
        case File(unpack=True):
            _add(archive, name, Folder())
            _add_members(archive, name, Blob.of(entry))
        case File(source, executable):
            info.size = source.stat().st_size
            info.mode = 0o755 if executable else 0o644
            with source.open("rb") as content:
                archive.addfile(info, content)
        case Inline(text):
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text))
        case Symlink(target):
            info.type = tarfile.SYMTYPE
            info.linkname = target
            archive.addfile(info)
        case Folder():
            info.type = tarfile.DIRTYPE
            info.mode = 0o755
            archive.addfile(info)
