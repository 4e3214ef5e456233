import json

import numpy as np
import pytest
from scipy import stats

import orchestrator
from orchestrator.results.comparison import compare_runs
from orchestrator.results.history import find_steps
from orchestrator.results.statistics import shift
from orchestrator.results.types import Failure, Latency, Launch, Load, Pairing, Point, Result, Run, Verdict
from tests.backends.paddle.support import MODELS, RUNS, STAND_IN, replay
from tests.support import matmul_model

QUIET = [10, 10.1, 9.9, 10.05, 9.95]


def result(times=QUIET, job="job", **fields):
    launches = [Launch(latency_ms=Latency(avg=time)) for time in times]
    return Result(device="d", job=job, runtime="r", launches=launches, **fields)


def compared(base, new):
    runs = (Run(run_id="", state="finished", started_at="", planned=1, results=side) for side in (base, new))
    return compare_runs(*runs).differences


def scaled(factor, times=QUIET):
    return [time * factor for time in times]


def failed(code):
    return result([], status="failed", error=Failure(code=code, message="", fix=""))


def placed(placement, on_cpu=0, model="a"):
    one = result(verdict=Verdict(placement=placement), files={".orch/model/m": model})
    one.evidence.placement.cpu_operators = {"Erf": on_cpu}
    return one


FAILED = failed("wrong-output")


@pytest.mark.parametrize(
    ("base", "new", "outcome"),
    [
        (result(), result(), "unchanged"),
        (result(), result(scaled(1.1)), "regression"),
        (result(), result(scaled(0.9)), "improvement"),
        (result(), result(scaled(1.03)), "unchanged"),
        (result(), result([8, 14, 9, 15, 10]), "inconclusive"),
        (result([10]), result([20]), "inconclusive"),
        (result([10, 10]), result([10, 10]), "inconclusive"),
        (result(), FAILED, "regression"),
        (FAILED, result(), "improvement"),
        (FAILED, FAILED, "still-failing"),
        (failed("over-budget"), FAILED, "regression"),
        (failed("over-budget"), failed("cpu-fallback"), "regression"),
        (FAILED, failed("over-budget"), "still-failing"),
        (placed("accelerator"), placed("fallback"), "regression"),
        (placed("accelerator"), placed("cpu"), "regression"),
        (placed("cpu"), placed("fallback"), "regression"),
        (placed("cpu"), placed("accelerator"), "unchanged"),
        (placed("accelerator"), placed("unknown"), "unchanged"),
        (placed("partial", 1), placed("partial", 5), "regression"),
    ],
)
def test_outcomes(base, new, outcome):
    assert compared([base], [new])[0].outcome == outcome


def test_more_on_the_cpu_is_only_a_change_if_the_model_is_another():
    (difference,) = compared([placed("partial", 1)], [placed("partial", 5, model="b")])
    assert (difference.outcome, difference.changed[-1]) == ("unchanged", "operators on the CPU: 1 -> 5")


def same(factor=1, runtime="r", load="quiet", held_up=0, **fields):
    one = result(scaled(factor), **{"files": {".orch/model/m": "a"}, "verdict": Verdict(load=load), **fields})
    one.runtime = runtime
    for launch in one.launches:
        launch.wall_ms = launch.latency_ms.avg * 100
        launch.load = Load(window_ms=1, cores=1, ran_ms=1, held_up=held_up)
    return one


def paired(one, ratio, **fields):
    ratios = scaled(ratio / 10, QUIET * 2)
    one.pairing = Pairing(run_id="", threshold=0.05, base_ms=[1], new_ms=[ratio], ratios=ratios, **fields)
    return one


def with_options(factor=1, **options):
    return same(factor, settings={"options": options, "env_hashes": {}})


OTHER = {"files": {".orch/model/m": "b"}}


@pytest.mark.parametrize(
    ("base", "new", "outcome"),
    [
        (same(), same(1.2), "drift"),
        (same(), same(0.8), "drift"),
        (same(verdict=Verdict(thermal="cool")), same(1.2, verdict=Verdict(thermal="throttled")), "drift"),
        (same(), same(1.2, **OTHER), "regression"),
        (same(versions={"driver": "1"}), same(1.2, versions={"driver": "2"}), "regression"),
        (same(settings={"env_hashes": {}}), same(1.2, settings={"env_hashes": {"A": "1"}}), "regression"),
        (same(settings={"cores": [4]}), same(1.2, settings={"cores": [0]}), "regression"),
        (same(), same(1.2, files={".orch/model/renamed": "a"}), "drift"),
        (same(files={".orch/acl.json": "1"}), same(1.2, files={".orch/acl.json": "2"}), "regression"),
        (with_options(), with_options(1.2, threads=2), "regression"),
        (with_options(), with_options(1.2, io_binding=False), "regression"),
        (same(settings={"options": {}}), with_options(1.2, added_since=[], also_added=False), "drift"),
        (same(settings={"options": {}}), with_options(1.2, added_since=["set"]), "regression"),
        (same(load="busy", held_up=0.2), same(**OTHER), "inconclusive"),
        (same(runtime="command"), same(1.2, "command"), "regression"),
        (same(runtime="command"), same(1.2, "command", "busy"), "inconclusive"),
        (same(load="busy"), same(0.5, **OTHER), "inconclusive"),
        (same(), same(1.08, held_up=0.07, **OTHER), "inconclusive"),
        (same(), same(load="busy"), "unchanged"),
        (same(), paired(same(1.2, load="busy", **OTHER), 1.2), "regression"),
        (same(1.2), paired(same(1.2, **OTHER), 1.2), "regression"),
        (same(), paired(same(1.2, load="busy", **OTHER), 1), "unchanged"),
        (same(), paired(same(1.2, **OTHER), 1), "drift"),
        (same(), paired(same(1.2, **OTHER), 1, changed=["kernel: 5 -> 6"]), "regression"),
        (same(runtime="command"), paired(same(1.2, "command", **OTHER), 1), "regression"),
    ],
)
def test_what_moved_is_told_from_the_weather(base, new, outcome):
    assert compared([base], [new])[0].outcome == outcome


def test_pairs_with_another_run_say_nothing_about_this_baseline():
    new = paired(same(**OTHER), 1.2)
    new.pairing.run_id = "another"
    (difference,) = compared([same()], [new])
    assert (difference.outcome, difference.paired) == ("unchanged", False)


def test_the_pairs_of_one_run_do_not_make_it_differ_from_itself():
    both = [same(job="old"), paired(same(1.2, settings={"against": "old"}, **OTHER), 1.2)]
    assert [one.outcome for one in compared(both, both)] == ["unchanged", "unchanged"]


def test_only_like_is_matched_with_like():
    differences = compared([result(params={"threads": 1})], [result(scaled(2), params={"threads": 2})])
    assert [(one.params["threads"], one.outcome) for one in differences] == [(2, "added"), (1, "missing")]


def test_what_would_be_significant_alone_is_not_among_200_jobs():
    base, new = result([10, 10.3, 9.7]), result([11, 11.3, 10.7])
    others = [result(job=str(number)) for number in range(199)]
    assert compared([base], [new])[0].outcome == "regression"
    assert compared([base, *others], [new, *others])[0].outcome == "inconclusive"


def test_the_test_is_welchs():
    new = [11, 10.2, 12, 10.9]
    expected = stats.ttest_ind(np.log(new), np.log(QUIET), equal_var=False, alternative="greater")
    assert shift(QUIET, new).p_slower == pytest.approx(expected.pvalue)


def test_what_changed_is_named():
    base = result(
        files={".orch/model/m": "a" * 64, "libhiai.so": "1", ".orch/agent.pyz": "1"}, versions={"driver": "1"}
    )
    new = result(files={".orch/model/m": "b" * 64, "libhiai.so": "2", ".orch/agent.pyz": "2"}, versions={"driver": "2"})
    assert compared([base], [new])[0].changed == [
        "model hash: aaaaaaaa -> bbbbbbbb",
        "kit or files: libhiai.so",
        "driver: 1 -> 2",
    ]


def steps(levels, seed, noise=0.02):
    times = np.array(levels) * np.random.default_rng(seed).normal(1, noise, len(levels))
    points = [Point(run_id=str(index), started_at="", avg_ms=time) for index, time in enumerate(times)]
    return [int(step.run_id) for step in find_steps(points, 0.05)]


@pytest.mark.parametrize(("runs", "noise"), [(60, 0.05), (60, 0.1), (10, 0.1)])
def test_a_flat_noisy_history_rarely_shows_a_step(runs, noise):
    assert sum(bool(steps([10] * runs, seed, noise)) for seed in range(300)) <= 9


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_step_needs_three_runs_at_its_level(noise):
    assert steps([10] * 30 + [13, 13.1], 0, noise) == []
    assert steps([10] * 30 + [13, 13.1, 13], 0, noise) == [30]


def test_noise_does_not_lend_two_slow_runs_a_third():
    assert sum(bool(steps([10] * 30 + [13, 13.1], seed, 0.05)) for seed in range(100)) <= 5


def test_steps_are_found_and_blips_and_noise_are_not():
    for seed in range(20):
        assert steps([10] * 20 + [12] * 15 + [9] * 10, seed) == [20, 35]
        assert steps([10] * 20 + [30] + [10] * 20, seed) == []


@pytest.mark.slow
def test_a_heavier_model_is_flagged_and_an_identical_one_is_not(project, openssh):
    def run(layers, *flags):
        matmul_model(project.folder / "m.onnx", layers)
        return project.orch("run", "--json", *flags)

    project.describe({"net": {"model": "m.onnx", "launches": 5, "check": False, "options": {"threads": 1}}}, openssh)
    base = json.loads(run(2).stdout)["run_id"]
    # The machine that runs the tests is busy, so only a change far beyond its noise counts.
    assert run(2, "--baseline", base, "--threshold", "400%").returncode == 0
    heavier = run(200, "--baseline", base, "--threshold", "400%")
    document = json.loads(heavier.stdout)
    assert (heavier.returncode, document["comparison"]["differences"][0]["outcome"]) == (3, "regression")
    assert "suspected regression" in document["results"][0]["attempts"][0]["reason"]
    again = project.orch("compare", base, "latest")
    assert again.returncode == 3
    assert "in pairs, it takes" in again.stdout
    assert "changed: model hash" in again.stdout
    assert len(json.loads(project.orch("history", "--json").stdout)["histories"][0]["points"]) == 3
    assert "net" in project.orch("history").stdout


@pytest.mark.slow
def test_a_suspect_that_does_not_show_again_is_no_regression(project):
    flag = project.folder / "fail-once"
    project.run({"job": {"command": f"! rm {flag}"}})
    flag.touch()
    assert project.orch("run", "--baseline", "latest").returncode == 0
    (stored,) = orchestrator.load_run().results
    assert (stored.status, stored.attempts[0].error.code) == ("ok", "crashed")


def timed(project, averages, **job):
    """The stand-in binary reports these averages, one for each launch."""
    report = (RUNS / "ok_combined.out").read_text()
    for number, average in enumerate(averages, start=1):
        project.write(f"runs/{number}.out", report.replace("avg   = 0.024", f"avg   = {average}"))
    return replay(project, None, "runs/", {"model": MODELS / "tiny", "files": "runs", **job})


@pytest.mark.parametrize(
    ("averages", "verdict"), [([10], "unknown"), ([10, 10.1, 9.9], "stable"), ([10, 12, 8], "noisy")]
)
@pytest.mark.slow
def test_stability_is_the_interval_over_launches(project, averages, verdict):
    result = timed(project, averages, launches=len(averages))
    assert result.verdict.stability == verdict
    if len(averages) > 1:
        interval = stats.t.interval(0.95, 2, 10, stats.sem(averages))
        assert (result.evidence.stability.low_ms, result.evidence.stability.high_ms) == pytest.approx(interval)


@pytest.mark.slow
def test_launches_are_added_until_the_interval_is_narrow_or_the_budget_is_spent(project):
    averages = [10, 10.5, 9.5, *[10] * 20]
    narrowed = timed(project, averages, launches=2, stability={"within": "3%"})
    assert (len(narrowed.launches), narrowed.verdict.stability) == (7, "stable")
    spent = timed(project, averages, launches=2, stability={"within": "3%", "budget": 0})
    assert (len(spent.launches), spent.verdict.stability) == (2, "noisy")


@pytest.fixture
def unseen_load(monkeypatch):
    """The stand-in's times are given, and the load of other tests has no bearing on them."""
    monkeypatch.setattr("orchestrator.sweep.job.launch.read_load", lambda *_: None)


@pytest.mark.slow
def test_a_job_that_says_nothing_about_launches_settles_within_a_budget_or_says_what_to_do(project, unseen_load):
    project.defaults = {}
    assert len(timed(project, [10] * 99, launches=None).launches) == 3
    settled = timed(project, [10, 12, 8, *[10] * 99], launches=None)
    assert (len(settled.launches) > 3, settled.verdict.stability) == (True, "stable")
    noisy = timed(project, [5, 15] * 60, launches=None)
    assert (3 < len(noisy.launches) <= 15, noisy.verdict.stability) == (True, "noisy")
    assert "noisy: set 'launches' to about" in project.orch("show").stdout
    assert len(timed(project, [5, 15] * 60, launches=None, stability={}).launches) == 3


@pytest.mark.slow
def test_drift_is_shown_and_fails_only_on_request(project, unseen_load):
    def night(average, **keywords):
        project.write("weather.out", report.replace("avg   = 0.024", f"avg   = {average}"))
        return orchestrator.run(inventory=project.folder / "lab.yaml", **keywords)

    report = (RUNS / "ok_combined.out").read_text()
    job = {"model": MODELS / "tiny", "check": False, "env": {"REPLAY": f"{project.folder}/weather"}}
    project.describe({"job": job}, {"here": {"url": "local://", "kit": "kit"}}, kits={"kit": {"files": [STAND_IN]}})
    base = night(10).run_id
    assert night(30, baseline=base).comparison.failures == []
    drifted = project.orch("compare", base)
    assert (drifted.returncode, "1 drift" in drifted.stdout) == (0, True), drifted.stdout
    assert "<failure" not in orchestrator.report(format="junit")
    assert project.orch("compare", base, "--fail-on-drift").returncode == 3
    assert [one.outcome for one in night(30, baseline=base, fail_on_drift=True).comparison.failures] == ["drift"]
    assert '<failure type="drift"' in orchestrator.report(format="junit")
    assert "1 drifted" in orchestrator.report(format="md")


@pytest.mark.slow
def test_a_budget_fails_the_job_and_one_that_cannot_be_checked_says_so(project):
    assert timed(project, [10], budget={"avg_ms": 9}).error.code == "over-budget"
    within = timed(project, [10], budget={"avg_ms": 11, "p99_ms": 1})
    assert within.status == "ok"
    assert "p99_ms was not checked" in " ".join(within.warnings)
