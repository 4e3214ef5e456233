"""Calls the user's own metric on each sample. What it prints or breaks stays in this process."""

from __future__ import annotations

import os

import numpy as np

from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request, user_function

_FIX = "Have it take a sample's list of outputs and its label, and return a number from 0 to 1, or True or False."


def score(request: Request) -> Report:
    """The file of samples holds one array after another: for each sample its count of outputs, and then those."""
    options = request.options
    function = user_function(request.model, options["function"])
    labels = np.load(options["labels"]) if options["labels"] else None
    scores: list[float] = []
    with open(options["samples"], "rb") as file:
        while file.tell() < os.path.getsize(options["samples"]):
            outputs = [np.load(file) for _ in range(int(np.load(file)))]
            try:
                value = function(outputs, None if labels is None else labels[len(scores)])
            except Exception as error:
                raise Refusal(f"on sample {len(scores)} it raised {type(error).__name__}: {error}", _FIX) from error
            number = np.asarray(value)
            if number.size != 1 or number.dtype.kind not in "biuf" or not 0 <= number.item() <= 1:
                raise Refusal(f"on sample {len(scores)} it returned {repr(value)[:60]}", _FIX)
            scores.append(float(number.item()))
    return {"scores": scores}
