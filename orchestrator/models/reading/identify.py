"""What a file is, told from its content. Nothing is unpickled or run."""

from __future__ import annotations

import lzma
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from orchestrator import registry
from orchestrator.models.reading.protobuf import Malformed, Message

HEAD = 1 << 20
COPY_AGAIN = "Copy or export the model again."


@dataclass(frozen=True)
class Kind:
    """If orch reads such files they have a `suffix`. If not, `fix` says what to do."""

    description: str
    suffix: str = ""
    fix: str = ""
    is_part: bool = False  # Such files come in sets, so none of them counts as a folder's model.


ZIP = Kind("a zip archive", ".zip")
GZIP = Kind("a gzip archive", ".tar.gz")

PICKLE = Kind(
    "a Python pickle, such as Paddle's training weights",
    fix="Export an inference model from it, with paddle.jit.save or as ONNX.",
)
LFS_POINTER = Kind("a Git LFS pointer, not the model itself", fix="Run `git lfs pull` in its repository.")
WEB_PAGE = Kind("a web page", fix="Download the model again, from its raw or download link.")
NUMPY = Kind("a NumPy array", fix="Give it as an input's 'data', and name the model instead.")
CUT_ZIP = Kind("a zip archive (PyTorch and Keras save models as such) that is cut short or damaged", fix=COPY_AGAIN)


_STARTS = {b"version https://git-lfs": LFS_POINTER, b"\x1f\x8b": GZIP, b"\x93NUMPY": NUMPY}


class Content:
    """The views of a file that a format may know it by. Each is read once, however many formats look."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with path.open("rb") as file:
            self.head = file.read(HEAD)
        self.text = self.head[:4096].lstrip().lower()
        self.is_zip = self.head.startswith(b"PK\x03\x04")
        self.is_pickle = self.head[:2] in (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05")

    @cached_property
    def zip_names(self) -> list[str]:
        if not self.is_zip:
            return []
        with zipfile.ZipFile(self.path) as archive:
            return archive.namelist()

    @cached_property
    def protobuf(self) -> Message:
        """Raises `Malformed` if the file is not protobuf."""
        return Message.from_file(self.path)


def identify(path: Path) -> Kind | None:
    content = Content(path)
    if kind := next((kind for start, kind in _STARTS.items() if content.head.startswith(start)), None):
        return kind
    if content.text.startswith((b"<!doctype html", b"<html")):
        return WEB_PAGE
    try:
        for one in registry.formats().values():
            with suppress(Malformed):
                if kind := one.identify(content):
                    return kind
    except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, ValueError, OSError):
        if not content.is_zip:
            raise
        return CUT_ZIP
    return ZIP if content.is_zip else PICKLE if content.is_pickle else None
