"""The measurements that a search asks for. Each is an ordinary trial, whose result replaces the variant's last."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import Any, Literal, TypeVar

from orchestrator.errors import JobError, NotApplicable
from orchestrator.models.building.route import plan_route
from orchestrator.results.pairs import FEWEST_PAIRS, shift_in
from orchestrator.results.store import Store
from orchestrator.results.timings import times_of
from orchestrator.results.tunings import CANNOT_BE_SCORED
from orchestrator.results.types import Attempt, Pairing, Result, SpeedUp, Standing
from orchestrator.spec.limits import LoadSpec, StabilitySpec
from orchestrator.sweep import journal
from orchestrator.sweep.context import Context
from orchestrator.sweep.device.keeper import SessionKeeper
from orchestrator.sweep.job.pairs import launch_in_pairs
from orchestrator.sweep.job.trial import Trial
from orchestrator.sweep.planning.plan import Task
from orchestrator.sweep.tuning.figures import figures_of, judge_with_score
from orchestrator.sweep.tuning.planning import TuningPlan
from orchestrator.sweep.tuning.race import TIE, Times
from orchestrator.sweep.tuning.search import BASELINE, NOT_TRIED, Figures

T = TypeVar("T")
Stage = Literal["screened", "scored", "raced", "confirmed"]

_DOING = {"screened": "screening", "scored": "scoring", "raced": "racing the leaders", "confirmed": "confirming"}

# A launch of each stage times about this many milliseconds, in at least this many inferences.
_LENGTHS: dict[Stage, tuple[int, int]] = {
    "screened": (60, 3),
    "scored": (60, 3),
    "raced": (200, 5),
    "confirmed": (300, 10),
}
_MOST_REPEATS = 2000
_MOST_SCREENING_REPEATS = 100  # A variant may turn out to be far slower than the one whose time set its repeats.
# Only a near tie uses these up, and settling one is not worth more than this, or this share of the search so far.
_MOST_CONFIRMING_S = 30
_MOST_CONFIRMING_SHARE = 0.25
_SHORTEST_DEADLINE_S = 60
_TO_INSTALL_S = 300  # A toolchain is installed only if this much of the budget is left.


class DeviceLauncher:
    def __init__(
        self, tuning: TuningPlan, tasks: Sequence[Task], keeper: SessionKeeper, store: Store, context: Context
    ) -> None:
        self._tasks = tasks
        self._variants = tuning.request.variants[tasks[0].device.name]
        self._refused = tuning.refused
        self._budget_s = tuning.request.budget_s
        self._keeper = keeper
        self._store = store
        self._context = context
        self._started = time.monotonic()
        self.results: dict[int, Result] = {}
        self.figures: dict[int, Figures] = {}

    def remember(self, variant: int, result: Result) -> None:
        self.results[variant] = result
        has_data = self._tasks[variant].evaluation is not None
        self.figures[variant] = figures_of(result, has_data=has_data)

    @property
    def spent_s(self) -> float:
        return time.monotonic() - self._started

    def spent(self) -> float:
        return self.spent_s / self._budget_s

    def screen(self, variant: int) -> None:
        self._measure([variant], "screened", lambda trials: trials[0].launch_alone())

    def score(self, variant: int) -> None:
        self._measure([variant], "scored", lambda trials: trials[0].launch_alone())

    def race(self, variants: Sequence[int], next_round: Callable[[Times], list[int]]) -> Times:
        def take_turns(trials: list[Trial]) -> Times:
            by_variant = dict(zip(variants, trials, strict=True))

            def times() -> Times:
                return {one: times_of(trial.result, corrected=True) for one, trial in by_variant.items() if trial.job}

            while running := next_round(times()):
                for one in running:
                    with by_variant[one].timing():
                        by_variant[one].take_turn()
            for trial in trials:
                if not trial.result.launches:  # Its rivals failed before the first round.
                    trial.launch_alone()
            return times()

        return self._measure(variants, "raced", take_turns)

    def confirm(self, variant: int, against: int | None) -> SpeedUp | None:
        def launch(trials: list[Trial]) -> SpeedUp | None:
            pairing = Pairing(run_id=self._context.run_id, threshold=TIE)
            if len(trials) == 1 or not launch_in_pairs(trials[0], trials[1], pairing):
                for trial in trials:
                    trial.launch_alone()
                return None
            moved = shift_in(pairing)
            ratio, low, high = (1 / (1 + change) for change in (moved.change, moved.high, moved.low))
            return SpeedUp(ratio=ratio, low=low, high=high, pairs=len(pairing.ratios))

        return self._measure([variant] if against is None else [against, variant], "confirmed", launch)

    def _measure(self, variants: Sequence[int], stage: Stage, launch: Callable[[list[Trial]], T]) -> T:
        """All of them are tried again if the device was at fault."""
        attempts: list[Attempt] = []
        while True:
            trials = [self._trial(one, stage) for one in variants]
            with ExitStack() as staged:
                for variant, trial in zip(variants, trials, strict=True):
                    self._stage(variant, staged.enter_context(closing(trial)), stage)
                outcome = launch(trials)
                for variant, trial in zip(variants, trials, strict=True):
                    is_lossy = self._variants[variant].precision != "float"
                    scores = stage in ("scored", "confirmed")
                    judge_with_score(trial, self.results.get(variant), scores=scores, is_lossy=is_lossy)
            for trial in trials:
                journal.erase(trial.artifacts)
                journal.drop_raw_outputs(trial.artifacts)
            faulty = next((trial for trial in trials if trial.fault), None)
            if not (faulty and faulty.fault and self._may_retry(len(attempts))):
                break
            attempts.append(Attempt(reason=faulty.fault.message, error=faulty.result.error))
        self._keeper.note_outcome(faulty.fault if faulty else None)
        for variant, trial in zip(variants, trials, strict=True):
            trial.result.attempts = attempts
            self._keep(variant, trial.result, stage)
        return outcome

    def _may_retry(self, retries: int) -> bool:
        return retries < self._tasks[0].device.spec.retries and not self._keeper.quarantine

    def _stage(self, variant: int, trial: Trial, stage: Stage) -> None:
        trial.result.standing = Standing(stage=stage)
        if error := self._refused.get(trial.task.position) or self._unaffordable(variant):
            trial.fail(error)
            return
        self._context.step(trial.task, _DOING[stage])
        trial.stage()
        if trial.job and (model := trial.job.binding.job.source):
            trial.result.standing.model = str(model.path)
            trial.result.standing.size_bytes = sum(file.stat().st_size for file in model.files.values())

    def _unaffordable(self, variant: int) -> JobError | None:
        """An installation cannot be stopped part of the way, and would take all of a short budget."""
        task = self._tasks[variant]
        is_needed = variant == BASELINE or variant in self.results or not self._variants[BASELINE].may_win
        if is_needed or not task.job.source or self._budget_s - self.spent_s >= _TO_INSTALL_S:
            return None
        for step in plan_route(task.job.model, task.job.spec.prepare, task.runtime.formats):
            if (name := step.tool.toolchain) and not self._is_installed(name):
                problem = f"too little of the budget is left to install the {name} toolchain"
                return NotApplicable(NOT_TRIED, problem, f"Run `orch toolchain install {name}`, or raise --budget.")
        return None

    def _is_installed(self, toolchain: str) -> bool:
        try:
            return self._context.toolchains.find(toolchain) is not None
        except JobError:  # The inventory names a broken one, which the trial will report.
            return True

    def _trial(self, variant: int, stage: Stage) -> Trial:
        task = self._tasks[variant]
        keys = self._timing_keys(variant, stage)
        earlier = self.results.get(variant)
        # Without its data set, a job can be staged in a vendor's own program too.
        if stage == "screened" or (earlier and CANNOT_BE_SCORED in earlier.warnings):
            keys["evaluate"] = None
        job = replace(task.job, spec=task.job.spec.model_copy(update=keys))
        artifacts = self._store.artifact_folder(self._context.run_id, task.position, task.device.name, job.name)
        return Trial(replace(task, job=job), artifacts, self._keeper, self._context)

    def _timing_keys(self, variant: int, stage: Stage) -> dict[str, Any]:
        length_ms, fewest = _LENGTHS[stage]
        # The time as measured counts here, or each launch on a busy device would take a multiple of its share.
        known = self.results.get(variant) or self.results.get(BASELINE)
        each_ms = known and known.latency_ms.avg
        repeats = max(fewest, math.ceil(length_ms / each_ms)) if each_ms else fewest
        repeats = min(repeats, _MOST_SCREENING_REPEATS if stage == "screened" else _MOST_REPEATS)
        left_s = max(self._budget_s - self.spent_s, 0)
        keys: dict[str, Any] = {"repeats": repeats, "warmup": max(2, repeats // 4), "launches": 1}
        keys["load"] = LoadSpec(retries=0)  # Only launches that take turns decide anything close.
        if stage == "confirmed":
            confirming_s = min(left_s, _MOST_CONFIRMING_S, _MOST_CONFIRMING_SHARE * self.spent_s)
            keys |= {"launches": FEWEST_PAIRS, "stability": StabilitySpec(budget=confirming_s)}
        elif stage == "screened" and variant != BASELINE:
            keys["timeout"] = min(self._tasks[variant].job.spec.timeout, max(left_s, _SHORTEST_DEADLINE_S))
        return keys

    def _keep(self, variant: int, result: Result, stage: Stage) -> None:
        if earlier := self.results.get(variant):
            result.bytes_pushed += earlier.bytes_pushed
        self._store.add(self._context.run_id, self._tasks[variant].position, result, replacing=True)
        screened = self.figures.get(variant)
        self.remember(variant, result)
        if stage == "scored" and screened and screened.ms < self.figures[variant].ms:
            # Either short launch may have been disturbed, which can only have slowed it.
            self.figures[variant] = replace(self.figures[variant], ms=screened.ms)
        said = result.error.code if result.error else f"{self.figures[variant].ms:.3g} ms"
        self._context.step(self._tasks[variant], f"{stage}: {said}")
