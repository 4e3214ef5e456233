"""`orch tune` against an exhaustive sweep of the same candidates, on two trained models and this machine.

The target is a winner within 5% of the sweep's best, in at most a third of the sweep's device time. The sweep is an
ordinary `orch run` with default launches, and both times of the first ratio are its own. Device time leaves out builds:
a tuning that had to build anything is run again, and a candidate that cannot be built costs neither side.
"""

import argparse
import tempfile

import orchestrator
from benchmarks import real_models
from orchestrator.host.cache import cache_root
from orchestrator.reports.tuning import variant_name
from orchestrator.results.store import Store
from orchestrator.sweep.tuning.variants import Variant

MOST_SLOWER = 1.05
MOST_TIME = 1 / 3
DEVICE = "here"


def resnet18(flags):
    model, data = real_models.resnet18()
    return {"model": model, "evaluate": {"data": data, "limit": flags.samples, "hold_out": 100}}


def minilm(_flags):
    return {"model": real_models.minilm(), "dims": {"batch_size": 1, "sequence_length": 64}}


MODELS = {"resnet18": resnet18, "minilm": minilm}


def fresh_device(store):
    """Each side starts with nothing on the device, so that neither gains from what the other pushed."""
    return {"devices": {DEVICE: {"url": "local://", "workdir": tempfile.mkdtemp(dir=store)}}}


def tune(job, runtimes, store):
    def built():
        return {path for path in (cache_root() / "builds").glob("*") if path.is_dir()}

    def start():
        return orchestrator.tune(**job, inventory=fresh_device(store), runtime=runtimes, budget="1h", store=store)

    before = built()
    run = start()
    return run if built() == before else start()


def sweep(job, tuned, store, launches):
    """Each result is under the name of its variant."""
    with Store(store) as opened:
        variants = [Variant(**one) for one in opened.plan_of(tuned.run_id)["tuning"]["variants"][DEVICE]]
    unbuilt = {one.family for one, result in zip(variants, tuned.results, strict=True) if never_ran(result)}
    if "evaluate" in job:
        job = {**job, "evaluate": {**job["evaluate"], "max_drop": tuned.tuning[DEVICE].max_drop}}
    jobs = {variant_name(one.params): one.job_keys for one in variants if one.family not in unbuilt}
    playbook = {"defaults": {**job, "launches": launches}, "jobs": jobs}
    run = orchestrator.run(playbook, inventory=fresh_device(store), store=store)
    return {result.job: result for result in run.results}


def never_ran(result):
    return result.status == "failed" and not result.launches


def compare(name, flags, store):
    job = MODELS[name](flags)
    tuned = tune(job, flags.runtime, store)
    answer = tuned.tuning[DEVICE]
    tuning_s = answer.spent_s - sum(result.duration_s for result in tuned.results if never_ran(result))
    swept = sweep(job, tuned, store, flags.launches)
    sweep_s = sum(result.duration_s for result in swept.values())
    best = min((result for result in swept.values() if result.status == "ok"), key=lambda one: one.latency_ms.avg)
    winner = swept[variant_name(answer.best)]
    slower = winner.latency_ms.avg / best.latency_ms.avg
    is_near = winner.status == "ok" and slower <= MOST_SLOWER
    is_quick = tuning_s / sweep_s <= MOST_TIME
    print(f"{name}: {len(swept)} of {len(tuned.results)} candidates could be built")
    print(f"  the tuning chose {winner.job}: {winner.latency_ms.avg:.2f} ms in the sweep ({winner.status})")
    print(f"  the sweep's best is {best.job}: {best.latency_ms.avg:.2f} ms")
    print(f"  latency ratio {slower:.3f}, against {MOST_SLOWER}: {'met' if is_near else 'MISSED'}")
    times = f"{tuning_s:.0f} s / {sweep_s:.0f} s = {tuning_s / sweep_s:.2f}"
    print(f"  device time {times}, against {MOST_TIME:.2f}: {'met' if is_quick else 'MISSED'}", flush=True)
    return is_near and is_quick


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, action="append", help="Default: both.")
    parser.add_argument("--runtime", action="append", default=[], help="Default: all that apply.")
    parser.add_argument("--samples", type=int, default=100, help="How many digits to score.")
    parser.add_argument("--launches", type=int, help="Of each job in the sweep. Default: as `orch run` chooses.")
    flags = parser.parse_args()
    with tempfile.TemporaryDirectory() as store:
        met = [compare(name, flags, store) for name in flags.model or MODELS]
    raise SystemExit(0 if all(met) else 1)


if __name__ == "__main__":
    main()
