"""From the backends' candidates to the variants of a model on one device."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, get_args

from pydantic import BaseModel

from orchestrator import registry
from orchestrator.errors import InputError
from orchestrator.models.building.route import plan_route
from orchestrator.models.model import Model
from orchestrator.results.types import Facts
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice, Precision
from orchestrator.spec.document import from_mapping
from orchestrator.spec.playbook import JobSpec

AS_GIVEN = "as-given"
_USUAL_THREADS = 4  # More than this seldom helps, so it is the most that a candidate is first tried with.


class Variant(BaseModel):
    """A candidate with its threads and cores chosen."""

    runtime: str
    name: str
    precision: Precision = "float"
    prepare: list[Any] = []
    options: dict[str, Any] = {}
    threads: int | None = None
    cores: list[int] = []
    may_win: bool = True  # The model as given is measured even if its runtime was not asked for.

    @property
    def family(self) -> tuple[str, str]:
        """Variants of one family differ only in threads and cores, so they give the same answers."""
        return self.runtime, self.name

    @property
    def params(self) -> dict[str, Any]:
        placing = {"threads": self.threads, "cores": ",".join(map(str, self.cores))}
        return {"runtime": self.runtime, "variant": self.name, **{key: one for key, one in placing.items() if one}}

    @property
    def job_keys(self) -> dict[str, Any]:
        options = self.options | ({"threads": self.threads} if self.threads else {})
        keys = {"runtime": self.runtime, "prepare": self.prepare, "options": options, "cores": self.cores}
        return {key: value for key, value in keys.items() if value}

    def complexity(self, baseline: Variant) -> tuple[int, ...]:
        """The lower wins a tie."""
        rounding = get_args(Precision).index(self.precision)
        is_converted = self.runtime != baseline.runtime
        settings = len(self.prepare) + len(self.options)
        return self.name != AS_GIVEN, rounding, is_converted, settings, bool(self.cores), self.threads or 0


def as_given(model: Model, runtimes: Collection[str]) -> Variant:
    runtime = registry.formats()[model.format].runtime
    return Variant(runtime=runtime, name=AS_GIVEN, may_win=not runtimes or runtime in runtimes)


def variants_for(case: ModelOnDevice, runtimes: Collection[str], notify: Callable[[str], None]) -> list[Variant]:
    """The model as given comes first, then its own runtime's variants. Each family starts with its likeliest member."""
    baseline = as_given(case.model, runtimes)
    offered = {(one.runtime, one.name): one for one in _offered(case, runtimes, notify) if _applies(one, case.model)}
    variants = [baseline]
    for one in sorted(offered.values(), key=lambda one: one.runtime != baseline.runtime):
        name = one.name.replace("float", "quantized") if case.model.quantized else one.name
        plain = Variant(
            runtime=one.runtime, name=name, precision=one.precision, prepare=[*one.prepare], options={**one.options}
        )
        if one.threaded:
            variants += [plain.model_copy(update=placing) for placing in placings(case.facts)]
        elif plain.job_keys != baseline.job_keys:
            variants.append(plain)
    return variants


def placings(facts: Facts) -> list[dict[str, Any]]:
    """The threads and cores worth trying, the likeliest first. Cores are chosen only if some are slower."""
    clocks = facts.core_mhz
    big = [core for core, mhz in enumerate(clocks) if mhz > min(clocks)]
    total = facts.cores or 1
    likeliest = min(len(big) or total, _USUAL_THREADS)
    counts = dict.fromkeys([likeliest, *(2**power for power in range(total.bit_length())), total])
    fastest = [core for core in big if clocks[core] == max(clocks)]
    clusters = [cores for cores in (big, fastest if fastest != big else []) if cores]
    return [*({"threads": count} for count in counts), *({"threads": len(one), "cores": one} for one in clusters)]


def _offered(case: ModelOnDevice, runtimes: Collection[str], notify: Callable[[str], None]) -> Iterator[Candidate]:
    for plugin in registry.plugins():
        backend = plugin.backend
        wanted = [name for name in backend.runtimes if not runtimes or name in runtimes]
        if backend.runtimes and not wanted:
            continue
        try:
            offered = resolve_name(backend.candidates)(case) if backend.candidates else map(Candidate, wanted)
            yield from [one for one in offered if not runtimes or one.runtime in runtimes]
        except Exception as error:  # noqa: BLE001 - one plug-in's fault must not stop the others' candidates
            notify(f"the plug-in '{plugin.entry.name}' failed to offer candidates: {error!r}")


def _applies(candidate: Candidate, model: Model) -> bool:
    if model.quantized and candidate.prepare and candidate.precision != "float":
        return False
    try:
        formats = registry.runtime(candidate.runtime).formats
        steps = JobSpec.parse(from_mapping({"prepare": candidate.prepare}, "candidate"), Path()).prepare
    except (InputError, registry.MissingPlugin):
        return True  # Planning meets the same fault, and lists the candidate with it.
    try:
        plan_route(model, steps, formats)
    except (InputError, registry.MissingPlugin):
        return False
    return True
