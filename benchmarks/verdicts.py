"""How far the verdicts can be believed, on real launches of MobileNetV1 on this machine.

Start it on an idle machine. It brings its own load, which comes and goes by a seeded schedule.
"""

import argparse
import itertools
import os
import random
import subprocess
import tempfile
import threading
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from statistics import median

import onnx

import orchestrator
from orchestrator.backends.onnx.builtin import mobilenet_v1
from orchestrator.results.comparison import compare_runs
from orchestrator.results.pairs import outcome_of


@contextmanager
def load(seed):
    """Every 0.5 to 4 s it changes to another number of spinning processes, from none to one more than the cores."""
    schedule = random.Random(seed)
    stop = threading.Event()

    def come_and_go():
        while not stop.is_set():
            count = schedule.randint(0, os.cpu_count() + 1)
            spinners = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(count)]
            stop.wait(schedule.uniform(0.5, 4))
            for spinner in spinners:
                spinner.kill()
                spinner.wait()

    thread = threading.Thread(target=come_and_go)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def heavier_model(path):
    """MobileNetV1 with one more of its five equal blocks, which is 9% more arithmetic."""
    model = onnx.load(mobilenet_v1())
    nodes = list(model.graph.node)
    start = 3 + 6 * 6  # The first convolution has three nodes, and each block six.
    block = [onnx.NodeProto.FromString(node.SerializeToString()) for node in nodes[start : start + 6]]
    previous = block[0].input[0]
    for node in block:
        node.input[0] = previous
        previous = node.name = node.output[0] = f"again_{node.name}"
    nodes[start].input[0] = previous
    del model.graph.node[:]
    model.graph.node.extend([*nodes[:start], *block, *nodes[start:]])
    onnx.save(model, path)
    return path


def bench(model, store, **keywords):
    return orchestrator.bench(model, device="local://", threads=1, store=store, **keywords)


def in_pairs(model, store):
    """The pairs' own outcome, before an unchanged model's alarm is renamed as drift. Short launches save time."""
    run = bench(model, store, against=mobilenet_v1(), warmup=3, repeats=10, no_check=True)
    pairing = run.results[1].pairing
    return outcome_of(pairing, pairing.threshold), len(pairing.ratios), run.comparison.differences[0].change


def report_pairs(title, found):
    outcomes, pairs, changes = zip(*found, strict=True)
    print(f"{title}: {dict(Counter(outcomes))}; median {median(pairs):g} pairs, {median(changes):+.1%}", flush=True)


def report_alone(title, runs, quiet_ms):
    results = [run.results[0] for run in runs]
    verdicts = Counter(f"{one.verdict.load} and {one.verdict.stability}" for one in results)
    slow = [one for one in results if one.latency_ms.avg > 1.25 * quiet_ms]
    # This machine may have no thermometer, so a result counts as trusted unless its timing is in doubt.
    trusted = sum(one.verdict.load != "busy" and one.verdict.stability == "stable" for one in slow)
    launches = median(len(one.launches) + len(one.discarded_launches) for one in results)
    print(
        f"{title}: {dict(verdicts)}; median {launches:g} launches; {trusted} of {len(slow)} slow ones trusted",
        flush=True,
    )


def stand_apart(folder):
    """With its own workdir and lease, a worker does not wait for the other."""
    os.environ["HOME"] = os.environ["ORCH_LEASE_DIR"] = tempfile.mkdtemp(dir=folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--runs", type=int, default=25, help="Results with default settings, for each weather.")
    parser.add_argument("--heavier", type=int, default=10, help="Comparisons in pairs with a heavier model.")
    parser.add_argument("--unchanged", type=int, default=6, help="Comparisons in pairs of the model with itself.")
    parser.add_argument("--store", help="Keep the runs here.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ORCH_CACHE"] = f"{folder}/cache"
        store = arguments.store or Path(folder, "store")
        same, heavier = mobilenet_v1(), heavier_model(Path(folder, "heavier.onnx"))
        # Two run at a time, which halves the wait and adds to the load on each.
        workers = ProcessPoolExecutor(2, get_context("spawn"), stand_apart, [folder])
        with workers, load(arguments.seed):
            slower = workers.map(partial(in_pairs, store=store), [heavier] * arguments.heavier)
            equal = workers.map(partial(in_pairs, store=store), [same] * arguments.unchanged)
            alone = workers.map(partial(bench, store=store), [same] * arguments.runs)
            report_pairs("Heavier in pairs, under load", slower)
            report_pairs("Unchanged in pairs, under load", equal)
            loaded = list(alone)
        quiet = [bench(same, store) for _ in range(arguments.runs)]
    quiet_ms = median(run.results[0].latency_ms.avg for run in quiet)
    report_alone(f"Defaults, quiet ({quiet_ms:.1f} ms)", quiet, quiet_ms)
    report_alone("Defaults, under load", loaded, quiet_ms)
    matches = [*itertools.pairwise(quiet), *itertools.pairwise(loaded), *zip(quiet, loaded, strict=True)]
    matches += zip(loaded, reversed(quiet), strict=True)
    print(f"Unchanged, unpaired: {dict(Counter(compare_runs(*match).differences[0].outcome for match in matches))}")


if __name__ == "__main__":
    main()
