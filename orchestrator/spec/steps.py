"""What the options of all steps share. Each step's own are in its backend."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import BeforeValidator, Field, ValidationInfo

from orchestrator.spec.fields import (
    ExistingPath,
    Positive,
    Problem,
    Seconds,
    Text,
    as_list,
    as_text,
    host_path,
    must_exist,
    one_of,
)
from orchestrator.spec.section import Section


def split_function(path: Path) -> tuple[Path, str | None]:
    """The two halves of `file.py:function`. Any other path has no function."""
    match = re.fullmatch(r"(.+\.py):(\w+)", path.name)
    return (path.with_name(match[1]), match[2]) if match else (path, None)


def function_path(value: Any, info: ValidationInfo) -> Path:
    """A `file.py:function` whose file exists."""
    path = host_path(value, info)
    file, function = split_function(path)
    if function is None:
        raise Problem(f"'{as_text(value)}' names no function", "Write file.py:function.")
    must_exist(file)
    return path


def as_words(value: Any) -> Any:
    return [word.strip() for word in value.split(",")] if isinstance(value, str) else as_list(value)


Names = Annotated[list[Text], BeforeValidator(as_words)]  # It may also be written as one text with commas.
Numbers = Annotated[list[Annotated[float, Field(allow_inf_nan=False)]], Field(min_length=1), BeforeValidator(as_words)]


class StepOptions(Section):
    # A subclass's option that is called `target` is filled in from the device, or from `--target`.

    shorthand: ClassVar[str | None] = None  # A bare value sets this option, as in `{opset: 17}`.

    timeout: Seconds = Field(1800, description="The step's deadline, in seconds or as `10m`.")

    @property
    def new_inputs(self) -> list[str]:
        """The names of inputs that the model has only after this step."""
        return []

    def for_worker(self) -> dict[str, Any]:
        """A file must be given as a `Path`, so that it counts by its content and travels to a lab PC."""
        return self.model_dump(mode="json", exclude={"timeout", "calibration"})

    def extra_files(self) -> list[Path]:
        """Other files that the step reads, which the build cache must notice a change to."""
        return []


class _Sampled(StepOptions):
    calibration: ExistingPath | None = Field(None, description="A `.npy` file, or a folder of them or of images.")
    samples: Positive = Field(100, description="The most samples to use, spread evenly over the data.")


class ImageOptions(Section):
    """How an image becomes a tensor. The keys are the same wherever images are taken."""

    resize: Positive | None = Field(
        None, description="Scale an image's shorter side to this, then crop its centre. Default: stretch it to fit."
    )
    mean: Numbers = Field([0], description="Subtracted from pixels of 0 to 255: one number, or one for each channel.")
    scale: Numbers = Field([1], description="What pixels are then multiplied by: one number, or one for each channel.")
    layout: Annotated[str, one_of("nchw", "nhwc")] | None = Field(
        None, description="`nchw` or `nhwc`. Default: told from the input's shape."
    )
    channels: Annotated[str, one_of("rgb", "bgr")] = Field("rgb", description="`rgb` or `bgr`.")


class Calibrated(ImageOptions, _Sampled):
    """The options of any step that learns value ranges from samples."""
