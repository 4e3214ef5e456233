"""Times MobileNetV1 in each engine, through orch and in a bare loop, and prints a Markdown table.

A shared machine's speed drifts by far more than the target of 2%. So the two sides take short turns, each going first
in half of the pairs, and the ratio is the median of the pairs' own.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import orchestrator
from benchmarks.pairs import paired
from orchestrator.backends.onnx.builtin import mobilenet_v1
from orchestrator.models.toolchains.environments import Toolchains
from tests.models import environments

# Both sides run the same file, in the same Python.
FILES = {"onnxruntime": None, "litert": "net.tflite", "ncnn": "net.param"}
WARMUP, REPEATS = 5, 25
TARGET = 1.02


def model_for(runtime, folder):
    if FILES[runtime] is None:
        return mobilenet_v1()
    model = folder / FILES[runtime]
    convert = [sys.executable, "-m", "orchestrator", "model", "convert", mobilenet_v1(), "-o", model]
    subprocess.run(convert, check=True, stdout=sys.stderr)
    return model


def through_orch(runtime, model, python):
    job = {"runtime": runtime, "warmup": WARMUP, "repeats": REPEATS, "launches": 1}
    # A launch that orch repeated because the machine was busy or hot would have an advantage over the bare loop.
    job |= {"load": {"retries": 0}, "thermal": {"retries": 0}}
    (result,) = orchestrator.bench(model, device="local://", python=python, threads=1, no_check=True, **job).results
    if result.status != "ok":
        sys.exit(f"{runtime}: {result.error.message}")
    return result.latency_ms.p50


def in_a_bare_loop(runtime, model, python):
    loop = Path(__file__).with_name("bare_loop.py")
    argv = [python, loop, runtime, model, str(WARMUP), str(REPEATS)]
    # Linux shares the cores among sessions, and orch gives each launch one of its own.
    done = subprocess.run(argv, capture_output=True, text=True, start_new_session=True)
    if done.returncode:
        sys.exit(done.stderr)
    return float(done.stdout)


def row_of(runtime, folder, pairs):
    python = Toolchains({}, print).python(runtime) if FILES[runtime] else sys.executable
    model = model_for(runtime, folder)
    times = {through_orch: [], in_a_bare_loop: []}
    for pair in range(pairs):
        for side in reversed(times) if pair % 2 else times:
            times[side].append(side(runtime, model, python))
    figures, ratio = paired(*times.values())
    verdict = "met" if ratio <= TARGET else "**missed**"
    return f"| `{runtime}` in the agent, against a bare loop | {figures} | {ratio:.3f} | ≤ {TARGET}: {verdict} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtimes", nargs="*", metavar="RUNTIME", help=f"any of {', '.join(FILES)}; default: all")
    parser.add_argument("--pairs", type=int, default=60)
    arguments = parser.parse_args()
    if unknown := set(arguments.runtimes) - set(FILES):
        parser.error(f"unknown runtime {unknown.pop()}")
    if arguments.pairs < 4:
        parser.error("an interval needs at least 4 pairs")

    with tempfile.TemporaryDirectory() as name:
        os.environ.update(ORCH_STORE=f"{name}/store", ORCH_TOOLCHAINS=str(environments.FOLDER))
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        print("| Case | Measured | Ratio | Target |\n|---|---|---|---|", flush=True)
        for runtime in arguments.runtimes or FILES:
            print(row_of(runtime, Path(name), arguments.pairs), flush=True)


main()
