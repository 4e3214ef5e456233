import pytest

from orchestrator.results.front import front
from orchestrator.results.ranking import rank, rankings
from orchestrator.results.types import Failure, Latency, Launch, Load, Result, Verdict
from tests.reports.samples import failed, measured, timed


def variant(name, *times, held_up=None, **fields):
    load = held_up and Load(window_ms=1, cores=1, ran_ms=1, held_up=held_up)
    launches = [Launch(latency_ms=Latency(avg=ms), load=load) for ms in times]
    fields |= {"launches": launches, "latency_ms": Latency(avg=sum(times) / len(times))}
    return Result(device="phone", job="net", params={"v": name}, runtime="onnxruntime", **fields)


def leaders(*variants):
    return [place.result.params["v"] for place in rank(variants).leaders]


def test_a_clear_lead_has_a_ratio_within_its_interval():
    ranking = rank([variant("slow", 19, 20, 21), variant("quick", 9.5, 10, 10.5), variant("slowest", 40, 41, 42)])
    assert [place.value for place in ranking.leaders] == [10]
    gap = ranking.runner_up.gap
    assert 1.7 < gap.interval[0] < gap.ratio == 2 < gap.interval[1] < 2.3


@pytest.mark.parametrize(
    "other",
    [
        variant("b", 10.3, 10.3, 10.3),
        variant("b", 8, 14, 20),
        variant("b", 10.2),
        variant("b", 20, 20.1, 20.2, held_up=0.5, verdict=Verdict(load="busy")),
    ],
    ids=["a small gap", "noise", "one close launch", "other work"],
)
def test_what_may_be_no_gap_is_a_tie(other):
    assert leaders(other, variant("a", 10, 10.01, 10.02)) == ["a", "b"]


def test_one_launch_gives_a_lead_with_no_interval():
    gap = rank([variant("a", 10), variant("b", 30)]).runner_up.gap
    assert (gap.ratio, gap.interval) == (3, None)


def test_a_failed_or_mismatched_variant_never_leads_or_joins_the_front():
    wrong = variant("wrong", 1, 1, 1, verdict=Verdict(accuracy="mismatch"))
    dropped = variant("dropped", 2, 2, 2, status="failed", error=Failure(code="wrong-output", message="", fix=""))
    right = variant("right", 9, 9, 9)
    assert leaders(wrong, dropped, right) == ["right"]
    assert leaders(wrong, dropped) == []
    assert front([wrong, dropped, right], lambda one: (one.latency_ms.avg,)) == [right]


def test_only_the_same_work_on_the_same_device_is_ranked_together():
    def of(job, length, device="phone", model="bert.onnx", **more):
        return timed(device, job, settings={"model": model, "inputs": [{"shape": [1, length]}], **more})

    short = [of("cpu", 64), of("npu", 64)]
    long = [of("cpu", 128), of("npu", 128)]
    two_files = [of("files", 64), of("files", 64, model="bert.int8.onnx")]
    alone = [of("cpu", 64, "tv"), of("soak", 64, duration=60), of("other", 64, model="gpt.onnx")]
    found = rankings([*short, *long, *two_files, *alone, failed("tv", "cpu", status="skipped")])
    assert [ranking.results for ranking in found] == [short, long, two_files]


@pytest.mark.parametrize(("better", "best"), [("higher", "b"), ("lower", "a")])
@pytest.mark.parametrize("low", [(10, 10.1, 10.2), (-1, 0, 1)])
def test_a_command_goes_by_its_first_metric(better, best, low):
    variants = [measured(one, better=better, params={"v": name}) for name, one in (("a", low), ("b", (40, 41, 42)))]
    assert leaders(*variants) == [best]
    assert (rank(variants).runner_up.gap.ratio is None) == (min(low) < 0)


def test_commands_one_tick_of_the_clock_apart_tie():
    def command(name, ms):
        return Result(device="phone", job="sh", params={"v": name}, runtime="command", launches=[Launch(wall_ms=ms)])

    assert leaders(command("a", 10), command("b", 20), command("c", 500)) == ["a", "b"]


def test_the_front_keeps_what_nothing_beats_in_every_way():
    costs = {"quick": (1, 9), "twin": (1, 9), "beaten": (5, 9), "exact": (8, 1), "middle": (4, 4)}
    kept = front([variant(name, 1) for name in costs], lambda one: costs[one.params["v"]])
    assert [one.params["v"] for one in kept] == ["quick", "twin", "middle", "exact"]
