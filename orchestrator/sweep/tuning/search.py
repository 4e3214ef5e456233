"""Which variants to measure on one device, and which of them wins. It launches nothing, and reads no clock.

A variant is known by its index, and the model as given is the first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from orchestrator.results.types import SpeedUp
from orchestrator.sweep.tuning import race
from orchestrator.sweep.tuning.variants import Variant

BASELINE = 0
MOST_RACERS = 4
NOT_TRIED = "not-tried"
_WORTH_THREADS = 2.0  # A family that is more than this many times slower than the leader's gets no other threads.
_WORTH_RACING = 1.3  # One short launch can be this far off.
_SAME = 1.05  # On the front, a time, size or memory must be better by more than this to count.
# No work of each stage is begun once this share of the budget is spent. What is left is for the winner.
_FAMILIES_UNTIL = 0.45
_THREADS_UNTIL = 0.6
_FRONT_UNTIL = 0.7
_RACE_UNTIL = 0.85
_LEADERS_UNTIL = 0.9


@dataclass(frozen=True)
class Figures:
    """What is known of a variant. One that failed has only a `fault`."""

    ms: float = 0
    spread: float = 0  # Its launches differ by about this share.
    size: float = 0
    memory: float = 0
    loss: float = 0  # This is how far its score, or else its output, is from the source's.
    needs_score: bool = False  # There is data, and it has not been scored on it.
    fault: str | None = None


class Launcher(Protocol):
    """Each method leaves what it learnt in `figures`."""

    @property
    def figures(self) -> Mapping[int, Figures]: ...

    def spent(self) -> float:
        """As a share of the budget."""

    def screen(self, variant: int) -> None:
        """One short launch, with its outputs checked."""

    def score(self, variant: int) -> None: ...

    def race(self, variants: Sequence[int], next_round: Callable[[race.Times], list[int]]) -> race.Times: ...

    def confirm(self, variant: int, against: int | None) -> SpeedUp | None:
        """Fresh launches, in turns with `against`. Each is also scored, if it needs that."""


@dataclass(frozen=True)
class Outcome:
    best: int | None
    speed_up: SpeedUp | None
    ties: list[int]
    front: list[int]
    notes: dict[int, str]  # These say why each of the others that did not fail went no further.
    cut_short: bool


class Search:
    def __init__(self, variants: Sequence[Variant], launcher: Launcher) -> None:
        """The launcher may already have figures, from before the run was interrupted."""
        self._variants = variants
        self._launcher = launcher
        self._figures = launcher.figures
        # Each variant has the list of its family's members, itself included.
        self._families = [[at for at, one in enumerate(variants) if one.family == own.family] for own in variants]
        self._worth_it = set(range(len(variants)))  # The others were dropped without a launch.
        self._raced = set[int]()
        self._cut_short = False

    def run(self) -> Outcome:
        self._screen(BASELINE)
        for first in dict.fromkeys(family[0] for family in self._families):
            if first not in self._figures and self._has_time(_FAMILIES_UNTIL, even_so=not self._usable()):
                self._screen(first)
        self._screen_threads()
        self._score_the_front()
        best, speed_up, ties = self._choose()
        front = [one for one in self._front(best) if not self._figures[one].needs_score]
        others = [one for one in range(len(self._variants)) if one != best and not self._fault_of(one)]
        notes = {one: "ties with the best" if one in ties else self._note_on(one, best) for one in others}
        return Outcome(best, speed_up, ties, front, notes, self._cut_short)

    def _screen(self, variant: int) -> None:
        if variant not in self._figures:
            self._launcher.screen(variant)

    def _screen_threads(self) -> None:
        """The leader is known to be within the limit before any family is dropped for being slower than it."""
        while leaders := self._leaders(1):
            worth_it = list(self._worth_screening(leaders[0]))
            self._worth_it = set(worth_it)
            waiting = [one for one in worth_it if one not in self._figures]
            if not (waiting and self._has_time(_THREADS_UNTIL)):
                return
            self._screen(waiting[0])

    def _worth_screening(self, leader: int) -> Iterator[int]:
        """The members of each family that is near the leader's.

        Too many threads can ruin one runtime and not another, so each runtime's best family also gets the leader's.
        """
        leaders_first_ms = self._known(self._families[leader])[0].ms
        seen_runtimes = set()
        for one in self._usable():
            family = self._families[one]
            # A family's first member is set beside the leader's first, since neither has had its threads chosen.
            to_beat_ms = leaders_first_ms if one == family[0] else self._figures[leader].ms
            if self._figures[one].ms <= _WORTH_THREADS * to_beat_ms:
                yield from family
            elif self._variants[one].runtime not in seen_runtimes:
                threads = self._variants[leader].threads
                yield from (other for other in family if self._variants[other].threads == threads)
            seen_runtimes.add(self._variants[one].runtime)

    def _score_the_front(self) -> None:
        """One with no score is taken to lose nothing, so it is scored only if that could put it on the front."""
        while waiting := [one for one in self._front(None) if one != BASELINE and self._figures[one].needs_score]:
            if not self._has_time(_FRONT_UNTIL):
                return
            self._launcher.score(waiting[0])

    def _choose(self) -> tuple[int | None, SpeedUp | None, list[int]]:
        """The winner, its speed-up and those that tie with it. If it fails on the way, the next leaders race."""
        have_led = set[int]()
        while leaders := self._leaders(MOST_RACERS):
            have_led.update(leaders)
            lead_ms = self._figures[leaders[0]].ms
            tied = [one for one in self._race(leaders) if not self._is_out(one)]
            if not tied:
                continue
            best = min(tied, key=self._complexity)
            against = BASELINE if best != BASELINE and not self._fault_of(BASELINE) else None
            speed_up = self._launcher.confirm(best, against)
            if self._fault_of(best):
                continue
            was_lucky = self._figures[best].ms > _WORTH_RACING * lead_ms
            if was_lucky and self._finds_new_leaders(have_led):
                continue
            if speed_up and BASELINE in self._usable() and _is_no_gain(speed_up, self._figures[best].spread):
                # Those pairs picked the model as given, so its figure needs launches of its own.
                self._launcher.confirm(BASELINE, None)
                if self._fault_of(BASELINE):
                    return best, None, []
                return BASELINE, None, [best] if speed_up.high >= 1 - race.TIE else []
            return best, speed_up, [one for one in tied if one not in (best, BASELINE)]
        return None, None, []

    def _finds_new_leaders(self, have_led: set[int]) -> bool:
        """A time that fresh launches did not bear out may have kept faster variants from the race."""
        if not self._has_time(_RACE_UNTIL):
            return False
        self._screen_threads()
        return not have_led.issuperset(self._leaders(MOST_RACERS))

    def _race(self, leaders: list[int]) -> list[int]:
        """Those that tie for first."""
        if len(leaders) == 1 or not self._has_time(_RACE_UNTIL):
            return race.ties({one: [self._figures[one].ms] for one in leaders})

        def next_round(times: race.Times) -> list[int]:
            running = race.next_round(times)
            return running if running and (not any(times.values()) or self._has_time(_RACE_UNTIL)) else []

        self._raced.update(leaders)
        times = self._launcher.race(leaders, next_round)
        return race.ties({one: each for one, each in times.items() if not self._is_out(one)})

    def _leaders(self, most: int) -> list[int]:
        """The fastest that are within the limit and near each other. The simplest of those near always has a place."""
        while usable := self._usable():
            near = [one for one in usable if self._figures[one].ms <= _WORTH_RACING * self._figures[usable[0]].ms]
            leaders = near[:most]
            if most > 1 and (simplest := min(near, key=self._complexity)) not in leaders:
                leaders[-1] = simplest
            doubtful = next((one for one in leaders if not self._is_proven(one)), None)
            if doubtful is None:
                return leaders
            if self._has_time(_LEADERS_UNTIL, even_so=not any(map(self._is_proven, usable))):
                self._launcher.score(doubtful)
            else:
                proven = list(filter(self._is_proven, usable))
                return [one for one in leaders if one in proven] or proven[:1]
        return []

    def _front(self, best: int | None) -> list[int]:
        """The best, then each family's fastest unless an earlier one is as good in accuracy, size and memory."""
        fastest: dict[int, int] = {}
        for one in self._usable():
            if best is None or not self._figures[one].needs_score:
                fastest.setdefault(self._families[one][0], one)
        kept = [] if best is None else [best]
        for one in fastest.values():
            if not any(one in self._families[other] or self._covers(other, one) for other in kept):
                kept.append(one)
        return kept

    def _covers(self, variant: int, other: int) -> bool:
        own, theirs = self._figures[variant], self._figures[other]
        costs = [(own.ms, theirs.ms), (own.size, theirs.size), (own.memory, theirs.memory)]
        return self._loss_of(variant) <= self._loss_of(other) and all(mine <= _SAME * rival for mine, rival in costs)

    def _loss_of(self, variant: int) -> float:
        """One that has no score yet goes by its family's, or else is taken to lose nothing."""
        known = [one for one in self._known([variant, *self._families[variant]]) if not one.needs_score]
        return known[0].loss if known else 0

    def _usable(self) -> list[int]:
        """Those that have run and may still win, the fastest first."""
        usable = [one for one in self._figures if self._variants[one].may_win and not self._is_out(one)]
        return sorted(usable, key=lambda one: self._figures[one].ms)

    def _is_proven(self, variant: int) -> bool:
        """A float variant has passed a strict check of its outputs, and is scored anyway if it wins."""
        is_scored = any(not one.needs_score for one in self._known(self._families[variant]))
        return is_scored or self._variants[variant].precision == "float"

    def _is_out(self, variant: int) -> bool:
        return bool(self._fault_of(variant) or self._family_fault(variant))

    def _family_fault(self, variant: int) -> str | None:
        """Wrong answers are the whole family's. So is any fault of its first member, if no other has run."""
        family = self._families[variant]
        if any(self._fault_of(one) == "wrong-output" for one in family):
            return "wrong-output"
        return None if self._known(family) else self._fault_of(family[0])

    def _note_on(self, variant: int, best: int | None) -> str:
        if (fault := self._family_fault(variant)) == NOT_TRIED:
            return "too little of the budget was left to install its toolchain"
        if fault:
            return f"with other threads it ended in {fault}"
        if not self._variants[variant].may_win:
            return "its runtime was not asked for"
        if variant not in self._figures:
            is_dropped = variant not in self._worth_it and self._known(self._families[variant])
            return "with other threads it was far slower than the leader" if is_dropped else "the budget was spent"
        if best is None or self._figures[variant].ms < self._figures[best].ms:
            if not self._is_proven(variant):
                return "the budget was spent before it was scored"
            return "not shown to be faster"
        if variant == BASELINE:
            return "slower"
        return "slower in the race" if variant in self._raced else "slower in screening"

    def _known(self, variants: Iterable[int]) -> list[Figures]:
        return [self._figures[one] for one in variants if one in self._figures and not self._fault_of(one)]

    def _fault_of(self, variant: int) -> str | None:
        return self._figures[variant].fault if variant in self._figures else None

    def _complexity(self, variant: int) -> tuple[int, ...]:
        return *self._variants[variant].complexity(self._variants[BASELINE]), variant

    def _has_time(self, until: float, *, even_so: bool = False) -> bool:
        """`even_so` is for work without which there would be no answer. A refusal marks the search as cut short."""
        has_time = even_so or self._launcher.spent() < until
        self._cut_short |= not has_time
        return has_time


def _is_no_gain(speed_up: SpeedUp, winners_spread: float) -> bool:
    is_certain = speed_up.low > 1
    return speed_up.ratio <= 1 + (race.TIE if is_certain else race.widest_tie(winners_spread))
