"""The agent's long loop, on a clock that only inferences move."""

import json
import random
import tracemalloc
from types import SimpleNamespace

import numpy as np
import pytest

from device_agents import sustained
from device_agents.engines import rknn


@pytest.fixture
def run_for(tmp_path, monkeypatch):
    """`ms_at` gives an inference's time from the second at which it starts."""
    (tmp_path / ".orch").mkdir()
    monkeypatch.chdir(tmp_path)
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(sustained, "time", SimpleNamespace(perf_counter=lambda: clock.now))

    def run(duration, ms_at):
        def timed_run():
            ms = ms_at(clock.now)
            clock.now += ms / 1000
            return ms

        return sustained.run_for(duration, timed_run)

    return run


def test_a_phone_that_is_fast_for_twenty_seconds_shows_it_in_an_hour_long_launch(run_for):
    windows = run_for(3600, lambda second: 100 if second < 20 else 250)["long"]["windows"]
    assert (len(windows), windows[0]["avg_ms"], windows[-1]["avg_ms"]) == (20, 100, 250)
    assert windows[-1]["end_s"] == pytest.approx(3600, abs=0.26)
    assert [one["start_s"] for one in windows[1:]] == [one["end_s"] for one in windows[:-1]]


@pytest.mark.parametrize(("duration", "ms", "counts"), [(1, 5000, [1, 1]), (10, 3000, [1] * 4), (0.001, 1e3, [1, 1])])
def test_a_model_slower_than_a_window_gets_whole_inferences_and_a_last_window(run_for, duration, ms, counts):
    assert [one["inferences"] for one in run_for(duration, lambda _: ms)["long"]["windows"]] == counts


def test_the_figures_cover_every_inference_and_the_report_stays_small(run_for):
    chance = random.Random(0)
    times = []

    def ms_at(_):
        times.append(chance.lognormvariate(0, 0.5))
        return times[-1]

    report = run_for(60, ms_at)
    latency = report["long"]["latency_ms"]
    assert sum(one["inferences"] for one in report["long"]["windows"]) == len(times) > 50_000
    assert [latency["min"], latency["max"], latency["avg"]] == pytest.approx([min(times), max(times), np.mean(times)])
    assert [latency["p50"], latency["p90"], latency["p99"]] == pytest.approx(np.percentile(times, [50, 90, 99]), 2e-3)
    assert len(json.dumps(report)) < 4000


def test_memory_does_not_grow_with_the_inferences(run_for):
    tracemalloc.start()
    try:
        run_for(5, lambda second: 1 + second % 0.01)
        assert tracemalloc.get_traced_memory()[1] < 50_000  # The 5,000 times alone would take 160 kB.
    finally:
        tracemalloc.stop()


def test_an_npu_context_is_counted_in_bounded_memory(monkeypatch):
    monkeypatch.setattr(rknn, "time", SimpleNamespace(perf_counter=lambda: (count + 1) / 500))
    context = rknn.Spans()
    for count in range(50_000):
        context.add(count / 500)
    assert len(context.spans) < 4096
    assert context.each * rknn.rate(context.spans, 3.3, 97.1) == pytest.approx(500)
