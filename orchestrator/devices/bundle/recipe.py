"""A bundle as it was sent, kept in the store so that a job can be run again exactly."""

from __future__ import annotations

import base64
import json
import os
import secrets
import shutil
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import Entry, File, Folder, Inline, Symlink, unpacked_in
from orchestrator.errors import InputError
from orchestrator.host.hashes import sha256_of
from orchestrator.spec.inventory import DeviceSpec

NAME = ".recipe.json"
# Users' stores hold recipes, so a change to their keys or meaning needs a new number and a reader for the old one.
FORMAT = 3
LARGEST_KEPT_BYTES = 1 << 30  # A larger file is not copied, and a replay looks for it where it came from.
_COPYING = threading.Lock()  # Without this, every device's thread would copy the same file.


@dataclass(frozen=True)
class Recipe:
    bundle: Bundle
    device: dict[str, str]  # This is enough to reach a device that was in no inventory.


@dataclass(frozen=True)
class Launched:
    command: str
    url: str


def save_recipe(bundle: Bundle, device: DeviceSpec, artifacts: Path) -> None:
    files = {name: _describe(entry) for name, entry in bundle.files.items()}
    for name, blob in bundle.blobs.items():
        files[name]["sha256"] = blob.sha256
    saved = {
        "command": bundle.command,
        "files": files,
        "env": bundle.env,
        "setup": bundle.setup,
        "collect": bundle.collect,
        "programs": bundle.programs,
        "loads": bundle.loads,
        "python": bundle.python,
    }
    if bundle.secret_env:
        saved["secret_env"] = bundle.secret_env
    reach = {"url": str(device.url), "python": device.python, "workdir": device.workdir}
    # It gets the lowest format that holds it, so that an older orch which shares the store can replay most jobs.
    number = 3 if bundle.secret_env else 2 if unpacked_in(bundle.files) else 1
    document = {"format": number, "bundle": saved, "device": {key: value for key, value in reach.items() if value}}
    (artifacts / NAME).write_text(json.dumps(document))


def load_recipe(artifacts: Path, kept: Path) -> Recipe:
    try:
        document = _read(artifacts / NAME)
    except (OSError, ValueError) as error:
        problem = "this job's files were never chosen: it ended before that, as when its device cannot be reached"
        raise InputError(problem, "Run it again with `orch run --rerun-failed RUN`.") from error
    saved = document["bundle"]
    bundle = Bundle(
        command=saved["command"],
        files={name: _restore(name, entry, kept) for name, entry in saved["files"].items()},
        env=list(map(tuple, saved["env"])),
        setup=saved["setup"],
        collect=saved["collect"],
        programs=saved["programs"],
        loads=saved["loads"],
        python=saved["python"],
        secret_env=saved.get("secret_env", []),
    )
    return Recipe(bundle, document["device"])


def launch_in(artifacts: Path) -> Launched | None:
    """What ran and where, even if the files are gone. It is None if there is no recipe that can be read."""
    try:
        document = _read(artifacts / NAME)
    except (OSError, ValueError, InputError):
        return None
    return Launched(document["bundle"]["command"], document["device"]["url"])


def hashes_in(recipe: Path) -> set[str]:
    return {entry["sha256"] for entry in _read(recipe)["bundle"]["files"].values() if "sha256" in entry}


def _read(recipe: Path) -> Any:
    """The first release wrote format 1 without saying so."""
    document = json.loads(recipe.read_text())
    if (found := document.get("format", 1)) > FORMAT:
        raise InputError(f"{recipe} has format {found}, and this orch reads up to {FORMAT}", "Upgrade orch.")
    return document


def _describe(entry: Entry) -> dict[str, Any]:
    match entry:
        case File(source, executable, copy, unpack):
            described = {"source": str(source), "executable": executable, "copy": copy}
            return {**described, "unpack": True} if unpack else described
        case Symlink(target):
            return {"link": target}
        case Inline(content):
            return {"inline": base64.b64encode(content).decode()}
    return {}


@contextmanager
def keeping(bundle: Bundle, kept: Path, found: set[str]) -> Iterator[None]:
    """Copies a bundle's files while the block runs. `kept` is the store's folder of files, each named by its hash.

    `found` gathers the hashes that are there already. They stay for the run, since `orch clean` then deletes none.
    """
    unknown = {blob.sha256 for blob in bundle.blobs.values()} - found
    found.update([sha256 for sha256 in unknown if os.path.exists(f"{kept}/{sha256}")])
    absent = [blob for blob in bundle.blobs.values() if blob.sha256 not in found]
    with ThreadPoolExecutor(1) as copier:
        copies = [copier.submit(keep, blob.source, blob.sha256, kept) for blob in absent]
        yield
    for copy in copies:
        copy.result()


def keep(source: Path, sha256: str, kept: Path) -> None:
    """A copy, not a hard link: an editor may write to the original in place."""
    target = f"{kept}/{sha256}"
    if os.path.exists(target) or source.stat().st_size > LARGEST_KEPT_BYTES:
        return
    with _COPYING:
        if os.path.exists(target):
            return
        kept.mkdir(exist_ok=True)
        draft = kept / f"{secrets.token_hex(8)}.part"
        try:
            shutil.copyfile(source, draft)
            if sha256_of(source) == sha256:
                draft.rename(target)
        finally:
            draft.unlink(missing_ok=True)


def _restore(name: str, entry: dict[str, Any], kept: Path) -> Entry:
    if "link" in entry:
        return Symlink(entry["link"])
    if "inline" in entry:
        return Inline(base64.b64decode(entry["inline"]))
    if "sha256" not in entry:
        return Folder()
    for candidate in (kept / entry["sha256"], Path(entry["source"])):
        if candidate.is_file() and sha256_of(candidate) == entry["sha256"]:
            return File(candidate, entry["executable"], entry["copy"], entry.get("unpack", False))
    raise InputError(
        f"the store does not hold '{name}' as it was, and nor does {entry['source']}", "Put it back there."
    )
