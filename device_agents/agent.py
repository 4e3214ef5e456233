"""The Python agent: reads `job.json`, runs the job, and writes `result.json`."""

from __future__ import annotations

import atexit
import gc
import importlib
import json
import math
import os
import platform
import resource
import sys
import time
import traceback
from typing import Any

from device_agents.energy import Meter
from device_agents.engines import OUT, Engine, EngineError
from device_agents.load import noting_load, spare_the_supervisor
from device_agents.program import run_program
from device_agents.samples import answer_samples
from device_agents.sustained import run_for


def main() -> int:
    atexit.register(gc.freeze)  # Searching all that an engine imported for garbage would only delay the exit.
    with open(".orch/job.json", encoding="utf-8") as file:
        job = json.load(file)
    envelope: dict[str, Any] = {"schema": 1, "agent": "python", "exit_status": 0}
    envelope["versions"] = {"python": platform.python_version()}
    started = time.perf_counter()
    try:
        if "program" in job:
            envelope["exit_status"], max_rss = run_program(job["program"])
            envelope["peak_memory_mb"] = max_rss and peak_memory_mb(max_rss)
        elif "chunks" in job:
            answer_samples(load_engine(job), job)
        else:
            spare_the_supervisor()
            benchmark(load_engine(job), job, envelope)
    except EngineError as error:
        traceback.print_exc()
        envelope.update(exit_status=1, error={"code": error.code, "message": error.message, "fix": error.fix})
    envelope["wall_ms"] = elapsed_ms(started)
    write_atomically(os.path.join(OUT, "result.json"), json.dumps(envelope))
    return int(envelope["exit_status"])


def load_engine(job: dict[str, Any]) -> Engine:
    module, _, name = job["engine"].partition(":")
    if not name:
        module, name = "device_agents.engines." + module, "create"
        # Importing numpy starts a BLAS thread for each other core. They spin for a while, beside the first inferences.
        # None of these engines computes with them, though a plug-in's might.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        engine: Engine = getattr(import_quickly(module), name)(job)
    except ImportError as error:
        package = (error.name or "the package").split(".")[0]
        fix = f"Install {package} for {sys.executable} on the device, or name another Python in the device's 'python'."
        raise EngineError("missing-library", f"the device's Python cannot import its engine: {error}", fix) from error
    return engine


def import_quickly(module: str) -> Any:
    """An import makes many objects and no garbage, which the collector would search again and again."""
    gc.disable()
    try:
        return importlib.import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def benchmark(engine: Engine, job: dict[str, Any], envelope: dict[str, Any]) -> None:
    envelope["versions"].update(engine.versions())
    meter = Meter()
    started = time.perf_counter()
    try:
        engine.load()
        init_ms = elapsed_ms(started)
        engine.feed()
        warmups = [engine.timed_run() for _ in range(job["warmup"])]
        with meter.measuring(), noting_load():
            inferences, report = time_inferences(engine, job)
        envelope["peak_memory_mb"] = peak_memory_mb(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        report.update(init_ms=init_ms, first_ms=(warmups or report["samples_ms"])[0])
        if os.environ.get("ORCH_LAUNCH", "1") == "1":  # The outputs are the same in every launch, and may be large.
            report["outputs"] = engine.save_outputs()
        envelope["report"] = {**report, **engine.details()}
    finally:
        engine.close()
    seconds_left = job.get("timeout", math.inf) - elapsed_ms(started) / 1000
    envelope["report"]["power"] = meter.report(inferences, seconds_left)


def time_inferences(engine: Engine, job: dict[str, Any]) -> tuple[int, dict[str, Any]]:
    """How many there were, and their part of the report."""
    if not job.get("duration"):
        return job["repeats"], {"samples_ms": [engine.timed_run() for _ in range(job["repeats"])]}
    report = run_for(job["duration"], engine.timed_run)
    return sum(window["inferences"] for window in report["long"]["windows"]), report


def elapsed_ms(since: float) -> float:
    return (time.perf_counter() - since) * 1000


def peak_memory_mb(max_rss: int) -> float:
    return max_rss / (1 << 20 if sys.platform == "darwin" else 1 << 10)


def write_atomically(path: str, text: str) -> None:
    with open(path + ".part", "w", encoding="utf-8") as file:
        file.write(text)
    os.replace(path + ".part", path)
