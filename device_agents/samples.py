"""Runs a data set's samples through an engine, one inference at a time, and keeps every answer for the host."""

from __future__ import annotations

import json
import os
from typing import IO, Any

from device_agents.engines import OUT, Engine


def answer_samples(engine: Engine, job: dict[str, Any]) -> None:
    """Each chunk has a count of inferences, and a file for each input, or None for one that stays as it is."""
    try:
        engine.load()
        with open(os.path.join(OUT, "answers.bin"), "wb") as answers:
            feed = engine.feed
            for chunk in job["chunks"]:
                for row in range(chunk["count"]):
                    for position, file in enumerate(chunk["files"]):
                        if file:
                            job["inputs"][position]["file"] = _cut_row(file, row, chunk["count"], position)
                    feed()
                    feed = engine.feed_again
                    engine.timed_run()
                    _append(engine.save_outputs(), answers)
    finally:
        engine.close()


def _cut_row(chunk: str, row: int, count: int, position: int) -> str:
    """Engines read an input from a file of its own. Writing over the last one spares the device's flash."""
    size = os.path.getsize(chunk) // count
    file = f".orch/sample-{position}.bin"
    with open(chunk, "rb") as source, open(file, "r+b" if os.path.exists(file) else "wb") as target:
        source.seek(row * size)
        target.write(source.read(size))
    return file


def _append(outputs: list[dict[str, Any]], answers: IO[bytes]) -> None:
    """An answer is a line of JSON that describes its outputs, and then their bytes."""
    files = [os.path.join(OUT, output["file"]) for output in outputs]
    header = [[one["dtype"], one["shape"], os.path.getsize(file)] for one, file in zip(outputs, files)]
    answers.write(json.dumps(header).encode() + b"\n")
    for file in files:
        with open(file, "rb") as output:
            answers.write(output.read())
        os.remove(file)
