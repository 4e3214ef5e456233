"""What a worker function is given, and how it answers.

A function takes a `Request`, writes its model to `request.output`, and returns `None` or a report with any of:
`notes`, a list of remarks for the user; `renamed`, each input's new name by its old one; and `outputs`, from
`Request.save_outputs`, or `unchecked`, the reason why there are none. `details` and `quantized` add to what the built
file says of itself. `input_axes` and `output_axes` give, by name, the transposition of each that changed layout.

A function that runs a model as a reference may be given a data set. It is then called once for each inference, unless
it loads the model once and leaves the rest to `Request.save_each`.
"""

from __future__ import annotations

import json
import math
import os
import re
import runpy
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Dict

Report = Dict[str, Any]


class Refusal(Exception):
    """The model or the options are at fault."""

    def __init__(self, message: str, fix: str) -> None:
        super().__init__(message)
        self.fix = fix


@dataclass
class Tensor:
    """One of the model's inputs, as far as it is known."""

    name: str | None
    dtype: str | None
    shape: list[int] | None
    data: str | None = None  # This file holds the raw elements.
    start: int = 0  # This many elements, of other inferences, come before them.

    def array(self) -> Any:
        assert self.data is not None
        assert self.shape is not None
        import numpy as np  # It is imported here, because the host imports this module and may never need numpy.

        if self.dtype not in np.sctypeDict:
            import ml_dtypes  # noqa: F401 (slow to load; it teaches numpy bfloat16 and the like)
        offset = self.start * np.dtype(self.dtype).itemsize
        return np.fromfile(self.data, self.dtype, math.prod(self.shape), offset=offset).reshape(self.shape)


@dataclass
class Request:
    folder: Path  # This is the worker's own, and all that it leaves there is cached.
    model: str
    files: dict[str, str]
    details: dict[str, Any]
    inputs: list[Tensor]
    options: dict[str, Any] = field(default_factory=dict)
    samples: list[list[str]] = field(default_factory=list)  # Each calibration sample has a .npy file for each input.
    output: str = ""
    # These are named only so that the cache notices their changes.
    extra_files: list[str] = field(default_factory=list)
    # A data set's inferences that are still to be run. A chunk has their `count`, and `files` with each input's values.
    chunks: list[dict[str, Any]] = field(default_factory=list)
    row: int = 0  # The inputs are those of this inference of the first chunk.

    @classmethod
    def read(cls, folder: Path) -> Request:
        fields = json.loads((folder / "request.json").read_bytes())
        fields["inputs"] = [Tensor(**one) for one in fields["inputs"]]
        fields["output"] = str(folder / fields.get("output", ""))
        request = cls(folder, **fields)
        request._aim_inputs()
        return request

    def linked_folder(self) -> str:
        """A folder with just the model's files, under the names that a loader looks for."""
        for name, file in self.files.items():
            link = self.folder / "source" / name
            link.parent.mkdir(parents=True, exist_ok=True)
            if not link.is_symlink():
                link.symlink_to(file)
        return str(self.folder / "source")

    def save_outputs(self, outputs: Iterable[Any]) -> Report:
        import numpy as np

        if self.chunks:
            self._add_answer([np.asarray(output) for output in outputs])
            return {}
        names = []
        for index, output in enumerate(outputs):
            names.append(f"output-{index}.npy")
            np.save(self.folder / names[-1], np.asarray(output), allow_pickle=False)
        return {"outputs": names}

    def save_each(self, infer: Callable[[], Iterable[Any]]) -> Report:
        """As `save_outputs`, for every inference that is wanted. `infer` must read `inputs` anew each time."""
        report = self.save_outputs(infer())
        while self.chunks:
            self.save_outputs(infer())
        return report

    def _add_answer(self, arrays: list[Any]) -> None:
        """It is written as the device's agent writes one."""
        outputs = [
            ("string", one.shape, json.dumps(one.ravel().tolist()).encode())
            if one.dtype.kind == "U"
            else (one.dtype.name, one.shape, one.tobytes())
            for one in arrays
        ]
        with (self.folder / "answers.bin").open("ab") as file:
            file.write(json.dumps([[dtype, shape, len(data)] for dtype, shape, data in outputs]).encode() + b"\n")
            file.writelines(data for *_, data in outputs)
        self.row += 1
        if self.row == self.chunks[0]["count"]:
            self.chunks.pop(0)
            self.row = 0
        self._aim_inputs()

    def _aim_inputs(self) -> None:
        for one, file in zip(self.inputs, self.chunks[0]["files"] if self.chunks else []):
            if file:
                one.data = file
                one.start = self.row * math.prod(one.shape or ())


def user_function(file: str, name: str) -> Any:
    """A function of the user's script, which runs as if started in its own folder."""
    os.chdir(Path(file).parent)
    sys.path.insert(0, os.getcwd())
    defined = runpy.run_path(file, run_name=Path(file).stem)
    if not callable(defined.get(name)):
        raise Refusal(f"{file} has no function '{name}'", "Write file.py:function.")
    return defined[name]


def describe_failure(error: BaseException) -> dict[str, Any]:
    if isinstance(error, Refusal):
        return {"message": str(error), "fix": error.fix, "refused": True}
    fix = ""
    while error.__cause__:  # Exporters wrap the real cause in pages of advice.
        error = error.__cause__
    if isinstance(error, ModuleNotFoundError):
        fix = f"Name a Python that has {error.name} under 'toolchains' in the inventory."
    text = " ".join(re.sub(r"\x1b\[[\d;]*m", "", str(error)).split())
    return {"message": f"{type(error).__name__}: {text[:400]}", "fix": fix, "refused": False}
