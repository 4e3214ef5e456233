"""A model's outputs for many inferences, in the one file that the agent and the reference workers both write."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO

from orchestrator.errors import JobError
from orchestrator.lazy import Array, np
from orchestrator.models.data import tensors

ANSWERS = "answers.bin"
_LONGEST_HEADER = 1 << 20

Answer = list[Array]  # It has an array for each output.


def read_answers(path: Path, inferences: int) -> Iterator[Answer]:
    try:
        with path.open("rb") as file:
            for _ in range(inferences):
                yield [_read_output(file, *output) for output in json.loads(file.readline(_LONGEST_HEADER))]
    except (OSError, ValueError, TypeError, AttributeError, SyntaxError, OverflowError, RecursionError) as error:
        problem = f"the answers to the samples did not come back whole: {error}"
        raise JobError("incomplete-output", problem, "Check the device's free space.") from error


def by_sample(answers: Iterable[Answer], batch: int, samples: int) -> Iterator[Answer]:
    """Each as a batch of 1, and without those that only filled the last batch."""

    def apart(answer: Answer) -> Iterable[Answer]:
        if batch == 1:
            return [answer]
        for position, output in enumerate(answer):
            if output.shape[:1] != (batch,):
                problem = f"output {position} has shape {list(output.shape)}, so it does not answer {batch} samples"
                raise JobError("bad-model", problem, "Evaluate the model with a batch of 1.")
        return [[output[index : index + 1] for output in answer] for index in range(batch)]

    return islice((one for answer in answers for one in apart(answer)), samples)


def _read_output(file: IO[bytes], dtype: str, shape: list[int], size: int) -> Array:
    if not 0 <= size <= os.fstat(file.fileno()).st_size - file.tell():
        raise ValueError("the file is cut short")
    if dtype == "string":
        return np.array(json.loads(file.read(size)), dtype=str).reshape(shape)
    array = np.frombuffer(file.read(size), tensors.numpy_dtype(dtype)).reshape(shape)
    return array if array.dtype.type.__module__ == "numpy" else array.astype("float32")
