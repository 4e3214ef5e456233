"""How often `orch compare` raises a false alarm, and how often it catches a real slowdown. Seeded, so it repeats.

Each simulated sweep has 200 jobs, whose launches go through the product's own comparison.
"""

import argparse

import numpy as np

from orchestrator.results.comparison import compare_runs
from orchestrator.results.types import Launch, Result, Run

JOBS, SLOWED, SLOWDOWN, NOISE = 200, 5, 1.10, 0.02


def normal(random, launches):
    return random.normal(0, NOISE, (JOBS, launches))


def disturbed(random, launches):
    """The same 2% overall, but as phones give it: mostly quiet, with a slow launch now and then."""
    slow = (random.random((JOBS, launches)) < 0.1) * random.exponential(0.037, (JOBS, launches))
    return random.normal(0, 0.012, (JOBS, launches)) + slow


def drifting(random, launches):
    """2% between launches, and on top each job's whole run is off by 0.5%, which no number of launches averages out."""
    return normal(random, launches) + random.normal(0, 0.005, (JOBS, 1))


def blank_run(launches):
    results = [
        Result(device="d", job=str(job), runtime="r", launches=[Launch() for _ in range(launches)])
        for job in range(JOBS)
    ]
    return Run(run_id="", state="finished", started_at="", planned=JOBS, results=results)


def timed(run, times):
    for result, row in zip(run.results, times.tolist(), strict=True):
        for launch, time in zip(result.launches, row, strict=True):
            launch.latency_ms.avg = time
    return run


def rates(noise, launches, sweeps):
    random = np.random.default_rng([launches, *noise.__name__.encode()])
    base, new = blank_run(launches), blank_run(launches)
    alarms = caught = 0
    for _ in range(sweeps):
        true = np.exp(random.uniform(0, 6, (JOBS, 1)))  # 1 to 400 ms
        before, after = (true * np.exp(noise(random, launches)) for _ in range(2))
        alarms += bool(compare_runs(timed(base, before), timed(new, after)).regressions)
        after[:SLOWED] *= SLOWDOWN
        caught += sum(int(one.job) < SLOWED for one in compare_runs(base, timed(new, after)).regressions)
    return alarms / sweeps, caught / (sweeps * SLOWED)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sweeps", type=int, default=200)
    parser.add_argument("--launches", type=int, nargs="+", default=[3, 6, 8, 10])
    arguments = parser.parse_args()
    noises = (normal, disturbed, drifting)
    print("| Launches | " + " | ".join(f"{noise.__name__}: false alarms, caught" for noise in noises) + " |")
    for launches in arguments.launches:
        cells = ["{:.1%}, {:.1%}".format(*rates(noise, launches, arguments.sweeps)) for noise in noises]
        print(f"| {launches} | {' | '.join(cells)} |", flush=True)
