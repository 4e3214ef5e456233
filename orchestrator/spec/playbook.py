"""The playbook: which jobs to run, on which devices, with which settings."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    SerializeAsAny,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from orchestrator.errors import InputError, collecting, raise_all, suggest
from orchestrator.spec.document import Map, Source, from_mapping, load_yaml
from orchestrator.spec.duration import Duration, settle_duration
from orchestrator.spec.evaluate import Evaluate
from orchestrator.spec.fields import (
    Cores,
    Count,
    Env,
    ExistingPath,
    Globs,
    Many,
    Positive,
    Problem,
    Seconds,
    Text,
    as_list,
    host_path,
    must_exist,
)
from orchestrator.spec.inputs import Dims, InputSpec
from orchestrator.spec.limits import BudgetSpec, LoadSpec, StabilitySpec, ThermalSpec
from orchestrator.spec.matrix import axes_of, combinations, inherited, overlaid
from orchestrator.spec.metrics import MetricSpec
from orchestrator.spec.prepare import StepEntry
from orchestrator.spec.section import Section
from orchestrator.spec.steps import split_function

BUILTIN = "builtin:"
MAX_TASKS = 100_000
_SWITCHES = {**dict.fromkeys(("true", "yes", "on"), True), **dict.fromkeys(("false", "no", "off"), False)}


def _model(value: Any, info: ValidationInfo) -> Path | str:
    if isinstance(value, str) and value.lower().startswith(BUILTIN):
        return value.lower()
    path = host_path(value, info)
    # Such names come out of zips that Windows made.
    if any("\ud800" <= character <= "\udfff" for character in str(value)):
        raise Problem(f"the path {str(path)!r} is not in UTF-8, so no result can hold it", "Rename it.")
    must_exist(split_function(path)[0])
    return path


def _inside_job_folder(pattern: str) -> str:
    path = PurePosixPath(pattern)
    if path.is_absolute() or ".." in path.parts or not path.parts:
        raise Problem(f"'{pattern}' is not inside the job's folder", "Have the command copy the file there first.")
    return pattern


def _names_only(value: Any) -> Any:
    """The error does not repeat what was written, which may well be the secret itself."""
    names = as_list(value)
    if not all(isinstance(name, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) for name in names):
        raise Problem("takes only the names of variables", "Write [HF_TOKEN], and export the value on the host.")
    return list(dict.fromkeys(names))


ModelPath = Annotated[Path | str, PlainValidator(_model, json_schema_input_type=str)]


class CheckSpec(Section):
    cosine: Annotated[float, Field(ge=-1, le=1)] | None = Field(
        None, description="The least cosine similarity of each output. Default: one that suits the precision."
    )
    max_error: Annotated[float, Field(ge=0)] | None = Field(None, description="The most that any value may differ by.")
    top_k: Positive | None = Field(None, description="The K highest scores must belong to the same classes.")
    golden: Many[ExistingPath] = Field(
        [], description="A `.npy`, `.pb` or text file for each output. Default: the source model's outputs on the host."
    )
    reference: ModelPath | None = Field(
        None, description="Compare with this model on the host, such as the float original, not with the job's own."
    )


def _switch(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    value = _SWITCHES.get(str(value).lower(), value)
    if not isinstance(value, bool | dict | CheckSpec):
        raise Problem(f"'{value}' is not accepted", "Write true, false, or limits such as {cosine: 0.98}.")
    return False if value is False else validate({} if value is True else value)


if TYPE_CHECKING:
    Check = CheckSpec | Literal[False]
else:  # pydantic would report each mistake once for each half of a union.
    Check = Annotated[CheckSpec, WrapValidator(_switch, json_schema_input_type=CheckSpec | bool), SerializeAsAny()]


class JobSpec(Section):
    model: ModelPath | None = Field(
        None, description="A file, a folder, an archive, `file.py:function`, or `builtin:mobilenet_v1`."
    )
    runtime: Text | None = Field(None, description="What runs the job. Default: guessed from `model` or `command`.")
    devices: Many[Text] = Field([], description="Names, tags or globs. Default: every device.")
    pool: Text | None = Field(None, description="A tag or glob. The job runs on any one of its devices, not on each.")
    inputs: Many[InputSpec] = Field([], description="The model's [inputs](inputs.md). Default: seeded random data.")
    dims: Dims = Field({}, description="The sizes of the model's [named dimensions](inputs.md#shapes), in every input.")
    prepare: Many[StepEntry] = Field([], description="[Steps](models.md) that make the model which runs.")
    check: Check = Field(
        CheckSpec(), description="The outputs' [reference and limits](verdicts.md#accuracy), or `false`."
    )
    evaluate: Evaluate | None = Field(None, description="A [data set](evaluation.md) to score the model on.")
    options: dict[str, Any] = Field({}, description="The runtime's own options.")
    matrix: dict[str, Any] = Field(
        {}, description="[Axes](inputs.md#sweeps) of options or job keys. Every combination runs."
    )
    warmup: Count = Field(10, description="Inferences to run before timing starts, in each launch.")
    repeats: Positive = Field(20, description="Inferences to time in each launch.")
    duration: Duration | None = Field(
        None, description="Time one [long launch](sustained.md) in place of `repeats`, in seconds or as `5m`."
    )
    launches: Positive | None = Field(
        None,
        description="Fresh processes to start. Default: [3 or more](verdicts.md#stability), or 1 for a `command`.",
    )
    timeout: Seconds = Field(
        600, description="The deadline of each launch, beyond any `duration`, in seconds or as `10m`."
    )
    seed: Annotated[Count, Field(lt=2**32)] = Field(0, description="The seed of random inputs.")
    thermal: ThermalSpec = Field(ThermalSpec(), description="When a device is [too hot or flat](verdicts.md#heat).")
    load: LoadSpec = Field(LoadSpec(), description="What to do about [other work](verdicts.md#load) on the device.")
    cores: Cores = Field([], description="Pin the job to these CPU cores, such as `4-7`.")
    lock_clocks: bool = Field(False, description="Hold the CPU, GPU and NPU at their top clocks. Needs root.")
    stability: StabilitySpec = Field(StabilitySpec(), description="When to [add launches](verdicts.md#stability).")
    metrics: dict[Text, MetricSpec] = Field({}, description="The job's [own numbers](metrics.md), by name.")
    budget: BudgetSpec = Field(
        BudgetSpec(), description="[Limits](regressions.md#budgets) on latency, memory and the job's own metrics."
    )
    allow_fallback: bool = Field(False, description="Accept a run that left the accelerator idle.")
    preflight: bool = Field(True, description="Refuse, before pushing, what is certain to fail on the device.")
    command: Text | None = Field(None, description="A shell command for the `command` runtime.")
    files: Globs = Field([], description="Files, folders or globs to put in the job's folder. A folder keeps its name.")
    env: Env = Field({}, description="Variables for the job. They are stored in plain text.")
    secret_env: Annotated[Many[Text], BeforeValidator(_names_only)] = Field(
        [],
        description="Names of the host's variables to give the job as [secrets](secrets.md), which are never stored.",
    )
    collect: Many[Annotated[Text, AfterValidator(_inside_job_folder)]] = Field(
        [], description="Files, folders or globs to copy from the job's folder into the result's artefact folder."
    )

    @property
    def deadline_s(self) -> float:
        return self.timeout + (self.duration or 0)


class PlaybookFile(Section):
    defaults: dict[str, Any] = Field({}, description="Any job key, for the jobs that leave it out.")
    jobs: dict[str, Any] = Field(description="Jobs by name.")


@dataclass(frozen=True)
class Cell:
    """A job with one value chosen for each key of its matrix."""

    name: str
    params: dict[str, Any]
    spec: JobSpec
    options: Map
    shared_options: frozenset[str]  # These come from `defaults:`, so they may be meant for another job's runtime.


@dataclass(frozen=True)
class Playbook:
    cells: list[Cell]
    folder: Path
    path: Path | None = None


def load_playbook(source: Source) -> Playbook:
    if isinstance(source, Mapping):
        return make_playbook(from_mapping(source, "playbook"), Path())
    path = Path(source)
    return make_playbook(load_yaml(path), path.parent, path.absolute())


def make_playbook(document: Map, folder: Path, path: Path | None = None) -> Playbook:
    errors: list[InputError] = []
    cells: list[Cell] = []
    with collecting(errors):
        PlaybookFile.parse(document, folder)
    with collecting(errors):
        jobs, defaults = document.section("jobs"), document.section("defaults")
        axes = {}
        for name in jobs:
            with collecting(errors):
                axes[name] = axes_of(jobs.section(name).over(defaults).section("matrix"))
        if sum(math.prod(map(len, each.values())) for each in axes.values()) > MAX_TASKS:
            raise InputError(f"{jobs.place}: the playbook has more than {MAX_TASKS:,} jobs", "Shrink its matrices.")
        for name in axes:
            with collecting(errors):
                cells += _cells(name, jobs.section(name), defaults, folder)
    raise_all(errors)
    if not cells:
        raise InputError(f"{document.where('jobs')}: there are no jobs", "Add one: demo: {model: builtin:mobilenet_v1}")
    return Playbook(cells, folder, path)


def _cells(name: str, own: Map, defaults: Map, folder: Path) -> Iterator[Cell]:
    shared = inherited(own, defaults)
    for params, entry in combinations(overlaid(own, defaults), JobSpec.model_fields):
        options = entry.section("options")
        entry["options"] = own.over(defaults).get("options")  # A stored run is resumed by a hash of them as written.
        settle_duration(entry, {*own, *(key for key in params if key not in options)}, defaults)
        spec = JobSpec.parse(entry, folder)
        if twice := next((one for one in spec.secret_env if one in spec.env), None):
            raise InputError(f"{spec.where('env', twice)}: {twice} is also in 'secret_env'", "Remove it from 'env'.")
        _check_metric_names(spec)
        yield Cell(name, params, spec, options, shared)


def _check_metric_names(spec: JobSpec) -> None:
    # A comparison tells a job's differences apart by these names.
    if spec.evaluate and (name := spec.evaluate.metric_name) in spec.metrics:
        problem = f"'{name}' is also the name of the score that 'evaluate' gives"
        raise InputError(f"{spec.where('metrics', name)}: {problem}", "Rename this metric.")
    for key in spec.budget.model_extra or {}:
        if key not in spec.metrics:
            fix = suggest(key, [*BudgetSpec.model_fields, *spec.metrics])
            raise InputError(f"{spec.where('budget', key)}: unknown key '{key}'", fix)
