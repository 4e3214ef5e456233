"""Which variant to ship on each device, in the same words in every report."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any

from orchestrator.reports.grades import concerns, grade
from orchestrator.reports.words import number, size
from orchestrator.results.tunings import CANNOT_BE_SCORED, NO_DATA
from orchestrator.results.types import Result, Run, Tuning

TITLE = "What to ship on each device"
# A header that starts with `>` is a column of numbers.
FIGURE_HEADERS = ["Variant", ">Avg ms", ">Accuracy", ">Size", ">Peak MB"]
_MOST_NAMED = 3
_MOST_ROWS = 3
_POOR_SCORE = 0.4


def variant_name(params: Mapping[str, Any]) -> str:
    """Such as `litert int8, 2 threads`."""
    parts = [f"{params['runtime']} {params['variant']}"]
    if threads := params.get("threads"):
        parts.append(f"{threads} thread{'' if threads == 1 else 's'}")
    return ", ".join(parts) + (f" on cores {params['cores']}" if "cores" in params else "")


@dataclass(frozen=True)
class Choice:
    device: str
    tuning: Tuning | None  # It is None until the device's search has ended.
    results: list[Result]

    @property
    def best(self) -> Result | None:
        return self._result_of(self.tuning.best) if self.tuning else None

    @property
    def winner(self) -> str:
        if self.tuning is None:
            return "no answer yet"
        return variant_name(self.best.params) if self.best else "no variant ran within the limit"

    @property
    def front(self) -> list[Result]:
        return list(filter(None, map(self._result_of, self.tuning.front))) if self.tuning else []

    @property
    def others(self) -> list[Result]:
        """Those that are not on the front: the fastest first, then the failed, then the untried."""
        shown = set(map(id, self.front))
        others = [one for one in self.results if id(one) not in shown]
        return sorted(others, key=lambda one: (one.status == "skipped", one.status != "ok", one.latency_ms.avg or 0))

    @property
    def margin(self) -> str:
        """How the best compares with the model as given."""
        if not (self.tuning and self.best):
            return ""
        baseline = self._result_of(self.tuning.baseline)
        if self.best is baseline:
            return "No variant was shown to be faster than the model as given"
        if not (baseline and (gain := self.tuning.speed_up)):
            return "There is no speed-up, since the model as given did not run"
        interval = f"95% interval {gain.low:.2f} to {gain.high:.2f}, from {gain.pairs} fresh pairs"
        if "busy" in (self.best.verdict.load, baseline.verdict.load):
            interval += ", less the time that other work took"
        as_given = f"the model as given, which takes {number(baseline.latency_ms.avg)} ms"
        doubt = ". That does not rule out a tie" if gain.low <= 1 <= gain.high else ""
        return f"{gain.ratio:.2f}x as fast as {as_given} ({interval}){doubt}"

    @property
    def facts(self) -> Iterator[tuple[str, str]]:
        """What else a reader needs in order to act on the answer, each under a label."""
        tuning = self.tuning
        if tuning is None:
            return
        if tuning.ties:
            names = [variant_name(one) for one in tuning.ties]
            more = f"; and {len(names) - _MOST_NAMED} more" if len(names) > _MOST_NAMED else ""
            yield "Tie", f"with {'; '.join(names[:_MOST_NAMED])}{more}. The simplest wins"
        if best := self.best:
            yield "Accuracy", _accuracy(best, tuning)
            yield from (("Warning", text) for text in _doubts_of_score(best, tuning))
            if grade(best) == "doubtful":
                yield "In doubt", ", ".join(concerns(best))
            yield from (("Warning", text) for text in best.warnings if text not in (NO_DATA, CANNOT_BE_SCORED))
            if best.standing and best.standing.model:
                yield "Model", best.standing.model
        yield "Data", _data(tuning)
        tried = sum(one.status != "skipped" for one in self.results)
        cut = ", which cut the search short" if tuning.cut_short else ""
        spent = f"{tuning.spent_s:.0f} s of a budget of {tuning.budget_s:g} s{cut}"
        yield "Search", f"{tried} of {len(self.results)} candidates tried in {spent}"

    def outcome(self, result: Result) -> str:
        if result is self.best:
            return "best"
        if result.error:
            return f"{result.error.code}: {result.error.message}"
        return (result.standing and (result.standing.note or result.standing.stage)) or ""

    def _result_of(self, params: Mapping[str, Any] | None) -> Result | None:
        return next((one for one in self.results if one.params == params), None)


def choices_in(run: Run) -> list[Choice]:
    """There are none unless the run is a tuning."""
    if run.tuning is None:
        return []
    devices = dict.fromkeys([*(one.device for one in run.results), *(one.device for one in run.not_run)])
    return [Choice(one, run.tuning.get(one), [each for each in run.results if each.device == one]) for one in devices]


def figure_row(result: Result) -> list[str]:
    bytes_ = result.standing and result.standing.size_bytes
    figures = [number(result.latency_ms.avg), _score(result), size(bytes_) if bytes_ else "-"]
    return [variant_name(result.params), *figures, number(result.peak_memory_mb)]


def _score(result: Result) -> str:
    if score := result.evaluation:
        return f"{score.metric} {score.value:.1%}"
    cosine = result.evidence.accuracy.cosine
    return "-" if cosine is None else f"cosine {cosine:.4f}"


def _accuracy(best: Result, tuning: Tuning) -> str:
    score = best.evaluation
    if score and score.reference_value is not None:
        limit = f"the limit is {100 * tuning.max_drop:g} point{'' if tuning.max_drop == 0.01 else 's'} below"
        return f"{_score(best)} against the source's {score.reference_value:.1%}; {limit}"
    if best.verdict.accuracy == "unchecked":
        return f"unchecked: {best.evidence.accuracy.reason}"
    return f"judged by the output check alone ({_score(best)}), with no score over a data set"


def _doubts_of_score(best: Result, tuning: Tuning) -> Iterator[str]:
    """Why passing the limit may say little."""
    score = best.evaluation
    if not score or best.params == tuning.baseline:
        return
    if score.samples * tuning.max_drop < 1 and tuning.max_drop:
        needed = math.ceil(round(1 / tuning.max_drop, 6))
        yield f"a drop as small as the limit takes at least {needed} samples to show, and the score has {score.samples}"
    if score.metric in ("top1", "top5") and (score.reference_value or 0) < _POOR_SCORE:
        yield "the source itself gets most samples wrong. Check the labels, and the resize, mean and scale of images"


def _data(tuning: Tuning) -> str:
    data = tuning.data
    if data is None:
        return "none, so lossy variants are judged by the output check alone, and there is no static int8"
    rows = data.calibration_rows
    if not rows:
        return f"{data.scored} samples of {PurePath(data.path).name} are scored; a quantized model needs no calibration"
    names = [PurePath(file).name for file in data.calibration_files] or list(map(str, rows))
    listed = ", ".join([*names[:_MOST_ROWS], *(["..."] if names[_MOST_ROWS:] else [])])
    listed = listed if data.calibration_files else f"rows {listed}"
    calibrating = f"{len(rows)} samples of {PurePath(data.path).name} calibrate ({listed})"
    if not data.scored:
        return f"{calibrating}; none can be scored"
    if data.held_out:
        return f"{calibrating}, and {data.scored} others are scored"
    return f"{calibrating}, and are among the {data.scored} that are scored, which may flatter int8"
