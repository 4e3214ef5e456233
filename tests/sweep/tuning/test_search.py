"""The search, with made-up times in place of launches."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from orchestrator.results.types import Load, SpeedUp
from orchestrator.sweep.tuning import race
from orchestrator.sweep.tuning.figures import figures_of
from orchestrator.sweep.tuning.search import Figures, Search
from orchestrator.sweep.tuning.variants import AS_GIVEN, Variant
from tests.reports.samples import timed


class Table:
    """A launcher that looks each variant up. A name is `RUNTIME/PRECISION/THREADS`, and each launch costs 1."""

    def __init__(self, times, *, budget=1000, data=False, noise=0.0, seed=0, **quirks):
        self.names = list(times)
        self.times = times
        self.budget = budget
        self.data = data
        self.quirks = quirks  # Each has values by name: screened, loss, size, spread, and the faults of each stage.
        self.jitter = lambda draw=random.Random(seed): draw.lognormvariate(0, noise)  # noqa: B008
        self.figures = {}
        self.log = []

    def search(self, **baseline):
        variants = [Variant(runtime="own", name=AS_GIVEN, **baseline)]
        for runtime, precision, threads in (name.split("/") for name in self.names[1:]):
            variants.append(Variant(runtime=runtime, name=precision, precision=precision, threads=threads))
        self.outcome = Search(variants, self).run()
        return None if self.outcome.best is None else self.names[self.outcome.best]

    def did(self, stage):
        return [name for done, name in self.log if done == stage]

    def named(self, variants):
        return [self.names[one] for one in variants]

    def note(self, name):
        return self.outcome.notes[self.names.index(name)]

    def spent(self):
        return len(self.log) / self.budget

    def screen(self, variant):
        name = self.names[variant]
        ms = self._quirk("screened", name) or self.times[name] * self.jitter()
        self.figures[variant] = Figures(ms, size=self._quirk("size", name) or 1, needs_score=self.data)
        self._launch("screen", variant)

    def score(self, variant):
        loss = self._quirk("loss", self.names[variant]) or 0
        self.figures[variant] = replace(self.figures[variant], needs_score=False, loss=loss)
        self._launch("score", variant)

    def race(self, variants, next_round):
        times = {one: [] for one in variants}
        while running := next_round(times):
            for one in running:
                times[one].append(self.times[self.names[one]] * self.jitter())
                if not self._launch("race", one):
                    del times[one]
        return times

    def confirm(self, variant, against):
        for one in {variant, against} - {None}:
            name = self.names[one]
            spread = self._quirk("spread", name) or 0
            self.figures[one] = replace(self.figures[one], ms=self.times[name], spread=spread, needs_score=False)
        self._launch("confirm", variant)
        if against is None:
            return None
        ratio = self.times[self.names[against]] / self.times[self.names[variant]]
        return SpeedUp(ratio=ratio, low=ratio * self.quirks.get("doubt", 0.98), high=ratio * 1.02, pairs=4)

    def _launch(self, stage, variant):
        self.log.append((stage, self.names[variant]))
        if fault := self._quirk(f"{stage}_fault", self.names[variant]):
            self.figures[variant] = Figures(fault=fault)
        return not fault

    def _quirk(self, kind, name):
        return self.quirks.get(kind, {}).get(name)


TIMES = {"given": 20, "own/float/4": 18, "own/float/1": 50, "own/int8/4": 8, "own/int8/1": 6, "own/fp16/4": 90}
TIMES |= {"own/fp16/1": 300}


def test_the_fastest_wins_and_its_speed_up_comes_from_launches_after_the_choice():
    table = Table(TIMES)
    assert table.search() == "own/int8/1"
    assert table.log[-1] == ("confirm", "own/int8/1")
    assert table.outcome.speed_up.ratio == pytest.approx(20 / 6)
    assert not table.outcome.cut_short


def test_a_family_that_is_far_slower_gets_one_launch():
    table = Table(TIMES)
    table.search()
    assert [name for _, name in table.log if "fp16" in name] == ["own/fp16/4"]
    assert "far slower" in table.note("own/fp16/1")


def test_a_family_whose_toolchain_was_not_installed_says_so_for_every_thread_count():
    table = Table(TIMES, screen_fault={"own/int8/4": "not-tried"})
    table.search()
    assert "toolchain" in table.note("own/int8/1")


def test_a_runtime_that_many_threads_ruin_is_tried_with_the_leaders():
    assert Table({**TIMES, "other/float/4": 100, "other/float/1": 3}).search() == "other/float/1"


def test_a_lucky_screening_is_overruled_by_the_race():
    table = Table({"given": 20, "own/float/1": 12, "own/int8/1": 10}, screened={"own/float/1": 9})
    assert table.search() == "own/int8/1"
    assert table.outcome.ties == []
    assert Counter(table.did("race")) == {"own/float/1": 2, "own/int8/1": 2}


def test_a_screening_so_lucky_that_nothing_raced_it_is_overruled_by_fresh_launches():
    times = {"given": 20, "own/fp16/1": 19, "other/float/2": 15, "other/float/1": 10}
    table = Table(times, screened={"own/fp16/1": 4})
    assert table.search() == "other/float/1"
    assert table.log[-1] == ("confirm", "other/float/1")


@pytest.mark.parametrize(
    ("simpler", "other"),
    [("other/float/1", "own/fp16/1"), ("own/float/4", "other/float/1"), ("own/float/1", "own/float/2")],
)
def test_the_simpler_variant_wins_a_tie(simpler, other):
    table = Table({"given": 20, other: 10, simpler: 10.2})
    assert table.search() == simpler
    assert table.named(table.outcome.ties) == [other]


def test_the_model_as_given_wins_if_fresh_launches_do_not_bear_a_lead_out():
    table = Table({"given": 10, "own/int8/1": 9.9}, screened={"given": 30})
    assert table.search() == "given"
    assert (table.outcome.speed_up, table.named(table.outcome.ties)) == (None, ["own/int8/1"])
    assert table.did("confirm") == ["own/int8/1", "given"]


@pytest.mark.parametrize(
    ("ms", "noisy", "winner"),
    [(9.3, "own/int8/1", "given"), (5, "own/int8/1", "own/int8/1"), (9.3, "given", "own/int8/1")],
)
def test_an_uncertain_lead_over_the_model_as_given_is_a_tie_if_it_is_narrow_and_the_leader_is_noisy(ms, noisy, winner):
    table = Table({"given": 10, "own/int8/1": ms}, doubt=0.4, spread={noisy: 0.3}, screened={"given": 30})
    assert table.search() == winner


@pytest.mark.parametrize(
    ("leader", "rival", "is_tie"),
    [
        ([10] * 8, [8, 14, 10.7, 10.7] * 2, False),
        ([10] * 8, [10.1] * 5 + [20] * 3, False),
        ([10] * 8, [10.1] * 7 + [20], True),
        ([9, 11, 11, 9] * 2, [10.6] * 8, True),
    ],
)
def test_a_variant_does_not_earn_a_tie_by_its_own_noise(leader, rival, is_tie):
    assert race.ties({0: rival, 1: leader}) == ([1, 0] if is_tie else [1])


def test_a_wrong_leader_takes_its_family_with_it_and_drops_no_other():
    table = Table(
        {**TIMES, "own/float/4": 19, "own/float/1": 12}, data=True, score_fault={"own/int8/4": "wrong-output"}
    )
    assert table.search() == "own/float/1"
    assert "own/int8/1" not in table.did("screen")
    assert "wrong-output" in table.note("own/int8/1")


@pytest.mark.parametrize("stage", ["screen", "race", "confirm"])
def test_a_leader_that_crashes_at_any_stage_leaves_the_next_to_win(stage):
    times = {"given": 20, "own/float/1": 10, "other/float/1": 8}
    assert Table(times, **{f"{stage}_fault": {"other/float/1": "crashed"}}).search() == "own/float/1"


def test_there_is_a_winner_without_a_speed_up_if_the_model_as_given_fails():
    table = Table(TIMES, screen_fault={"given": "crashed"})
    assert (table.search(), table.outcome.speed_up) == ("own/int8/1", None)


def test_there_is_no_winner_if_everything_fails():
    table = Table(TIMES, screen_fault=dict.fromkeys(TIMES, "crashed"))
    assert (table.search(), table.outcome.front) == (None, [])


def test_a_model_as_given_whose_runtime_was_not_asked_for_only_sets_the_pace():
    table = Table({"given": 5, "other/float/1": 10})
    assert table.search(may_win=False) == "other/float/1"
    assert (table.outcome.speed_up.ratio, table.named(table.outcome.front)) == (0.5, ["other/float/1"])


def test_the_front_holds_what_is_better_in_something_and_only_that_is_scored():
    times = {"given": 20, "own/int8/1": 5, "own/float/1": 12, "own/fp16/1": 40, "other/float/1": 50}
    sizes = dict(zip(times, [4, 1, 4, 2, 4], strict=True))
    table = Table(times, data=True, size=sizes, loss={"own/int8/1": 0.005})
    table.search()
    assert table.did("score") == ["own/int8/1", "own/float/1", "own/fp16/1"]
    assert table.named(table.outcome.front)[1:] == ["own/float/1", "own/fp16/1"]


def test_a_spent_budget_still_gives_a_confirmed_answer():
    table = Table(TIMES, budget=1, data=True)
    assert (table.search(), table.outcome.cut_short) == ("given", True)
    assert table.log == [("screen", "given"), ("confirm", "given")]
    assert table.note("own/int8/4") == "the budget was spent"


def test_a_lossy_variant_that_there_is_no_time_to_score_does_not_win():
    table = Table({"given": 20, "own/int8/1": 5}, data=True)
    table.spent = lambda: 0 if len(table.log) < 2 else 1
    assert table.search() == "given"
    assert "before it was scored" in table.note("own/int8/1")


def test_a_resumed_search_launches_nothing_that_it_has_screened():
    first = Table(TIMES)
    first.search()
    second = Table(TIMES)
    second.figures = first.figures
    assert (second.search(), second.did("screen")) == ("own/int8/1", [])


def test_among_random_variants_with_noise_the_winner_is_nearly_always_within_five_percent():
    near = 0
    for seed in range(100):
        draw = random.Random(seed)
        times = {"given": 30}
        for family in (f"{runtime}/{precision}" for runtime in "abc" for precision in ("float", "fp16", "int8")):
            alone, scaling = draw.uniform(20, 120), draw.uniform(0.3, 0.9)
            times |= {f"{family}/{threads}": alone / threads**scaling for threads in (4, 1, 2)}
        near += times[Table(times, noise=0.03, seed=seed).search()] <= 1.05 * min(times.values())
    assert near >= 95


def test_allowing_for_other_work_never_makes_a_variant_faster_than_its_fastest_inference():
    result = timed(ms=10)
    for launch in result.launches:
        launch.load = Load(window_ms=40, cores=1, ran_ms=8, held_up=0.8)
    assert figures_of(result, has_data=False).ms == result.latency_ms.min


def test_each_racer_goes_first_in_turn_and_a_noisy_race_ends():
    times = {0: [], 1: []}
    firsts = []
    while running := race.next_round(times):
        firsts.append(running[0])
        times[0].append(10)
        times[1].append([11.4, 9.5, 11.4][len(firsts) % 3])
    assert firsts == [0, 1] * (race.MOST_ROUNDS // 2)
    assert race.ties(times) == [0]  # Noise does not make a tie of so wide a gap.
