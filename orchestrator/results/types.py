"""What a run produces. These classes are the JSON schema: add fields, but never rename or remove one."""

from __future__ import annotations

import json
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, computed_field

from orchestrator.errors import JobError
from orchestrator.results.rows import rows_for

SCHEMA = 1

Placement = Literal["cpu", "accelerator", "partial", "fallback", "unknown"]
Better = Literal["higher", "lower"]


Identity = tuple[str, str, str]


def identity(device: str, pool: str | None, job: str, params: dict[str, Any]) -> Identity:
    """What makes two results of different runs comparable. A pool's devices count as one."""
    return f"pool:{pool}" if pool else device, job, json.dumps(params, sort_keys=True)


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True, populate_by_name=True, serialize_by_alias=True)


class Failure(Record):
    code: str
    message: str
    fix: str

    @classmethod
    def of(cls, error: JobError) -> Failure:
        return cls(code=error.code, message=error.message, fix=error.fix)


class Latency(Record):
    init: float | None = None
    first: float | None = None
    min: float | None = None
    max: float | None = None
    avg: float | None = None
    p50: float | None = None
    p90: float | None = None
    p99: float | None = None


class Metric(Record):
    """One of a job's own numbers. Each launch gives one sample, and `value` is their average."""

    value: float
    unit: str | None = None
    better: Better
    samples: list[float]
    low: float | None = None  # This and `high` bound the 95% confidence interval of the value.
    high: float | None = None


class Output(Record):
    name: str | None = None
    dtype: str | None = None
    shape: list[int]
    count: int
    mean: float | None = None
    std: float | None = None


class Verdict(Record):
    placement: Placement = "unknown"
    accuracy: Literal["match", "mismatch", "unchecked"] = "unchecked"
    thermal: Literal["cool", "throttled", "unknown"] = "unknown"
    stability: Literal["stable", "noisy", "unknown"] = "unknown"
    load: Literal["quiet", "busy", "unknown"] = "unknown"


class PlacementEvidence(Record):
    reasons: list[str] = []
    cpu_operators: dict[str, int] = {}


class AccuracyEvidence(Record):
    reason: str | None = None  # It says why the outputs are unchecked, or how they differ.
    reference: str | None = None
    caveat: str | None = None  # It says what a match does not show.
    precision: str | None = None
    cosine: float | None = None
    least_cosine: float | None = None
    max_error: float | None = None
    top_k: float | None = None
    paired: float | None = None  # Detections were compared as a set, and this share of them has a counterpart.


class ThermalEvidence(Record):
    reasons: list[str] = []
    peak_c: float | None = None
    waited_s: float = 0
    left_out: dict[str, str] = {}  # These zones did not count, each for the reason given.
    cores: str | None = None  # If the job was pinned, the device read these back.
    clocks: dict[str, str] = {}  # If clocks were locked, the device read these governors back.


class StabilityEvidence(Record):
    """The 95% confidence interval of the average latency, with each launch as one sample."""

    launches: int = 0
    low_ms: float | None = None
    high_ms: float | None = None
    half_width: float | None = None  # It is a share of the average.
    within: float | None = None  # This is the largest half-width that counts as stable.
    advice: str | None = None  # It says what to do about a noisy result.
    metrics: dict[str, float] = {}  # Each of the job's own metrics has its half-width here, as a share.


class LoadEvidence(Record):
    """The times are summed over the launches that count, as far as each could be read."""

    reasons: list[str] = []
    held_up: float | None = None  # The worst launch lost this share of its time to other work.
    window_ms: float | None = None
    waited_ms: float | None = None
    others_ms: float | None = None
    stolen_ms: float | None = None
    corrected_ms: float | None = None  # It estimates the average on a quiet device, and is no measurement.


class EnergyEvidence(Record):
    reason: str | None = None  # It says why there is no figure.
    caveat: str | None = None


class EvaluationEvidence(Record):
    reference: str | None = None
    launches: int = 0
    data: str | None = None  # This hash of the samples and labels tells whether two scores are of the same data.
    scores: str | None = None  # Each sample's score is a byte, from 0 to 255. They are deflated, and then in base64.


class Evidence(Record):
    placement: PlacementEvidence = Field(default_factory=PlacementEvidence)
    accuracy: AccuracyEvidence = Field(default_factory=AccuracyEvidence)
    thermal: ThermalEvidence = Field(default_factory=ThermalEvidence)
    stability: StabilityEvidence = Field(default_factory=StabilityEvidence)
    load: LoadEvidence = Field(default_factory=LoadEvidence)
    evaluation: EvaluationEvidence = Field(default_factory=EvaluationEvidence)
    energy: EnergyEvidence = Field(default_factory=EnergyEvidence)


class Layer(Record):
    """One row of a per-layer time profile."""

    operator: str
    name: str | None = None
    place: str | None = None
    avg_ms: float | None = None
    details: dict[str, Any] = {}


class LayerValues(Record):
    """One row of a per-layer precision profile: a summary of what the layer produced."""

    operator: str
    place: str | None = None
    tensor: str
    shape: list[int]
    mean: float | None = None
    std: float | None = None
    growth: float | None = None


class BuildStep(Record):
    """One step that made the model which ran, and how far its outputs were from those of the step's source."""

    step: str
    options: dict[str, Any] = {}
    versions: dict[str, str] = {}
    cached: bool = False
    cosine: float | None = None
    max_error: float | None = None
    notes: list[str] = []
    details: dict[str, Any] = {}


class Reading(Record):
    """The device's sensors at one moment."""

    at_s: float = 0  # It counts from the start of the launch.
    temperature_c: float | None = None  # It is that of the hottest zone.
    zone: str | None = None
    zones: dict[str, float] = Field(default_factory=dict, exclude=True)  # Only sensors.log keeps a phone's dozens.
    cpu_mhz: dict[str, float] = {}
    cpu_limit_mhz: dict[str, float] = {}
    gpu_mhz: float | None = None
    npu_mhz: float | None = None
    cooling: list[str] = []  # These cooling devices are holding a clock down.
    thermal_status: int | None = None  # On Android's scale, 0 is none and 6 is shutdown.
    battery_percent: int | None = None
    charging: bool | None = None
    window: int | None = Field(None, exclude=True)  # A long launch asked for it in the window at this index.


class Window(Record):
    """One stretch of a long launch, with the sensors as they were near its end."""

    start_s: float  # This and `end_s` count from the first timed inference.
    end_s: float
    inferences: int
    avg_ms: float
    temperature_c: float | None = None
    cpu_mhz: dict[str, float] = {}
    gpu_mhz: float | None = None
    npu_mhz: float | None = None
    throttled: bool | None = None


class Sustained(Record):
    """How the speed held up over a job's `duration`. The times are the averages of the first and last windows."""

    first_ms: float
    last_ms: float
    slowdown: float  # A slowdown of 0.1 is 10% slower.
    windows: list[Window]


class Power(Record):
    """What a sensor showed during one launch's timed inferences, and at rest after them."""

    source: str
    avg_w: float
    idle_w: float
    per_s: float  # These are inferences, over the time that `avg_w` covers.


class Energy(Record):
    mj_per_inference: float  # It leaves out what the device uses at rest.
    avg_w: float
    idle_w: float
    source: str


class Attempt(Record):
    """An earlier try at a job, which was run again."""

    reason: str
    avg_ms: float | None = None
    error: Failure | None = None


class Load(Record):
    """How the job's cores were used during one launch's timed inferences, or else during all of the launch."""

    window_ms: float
    cores: int
    ran_ms: float
    threads: int | None = None  # This many did a fair part of the work.
    waited_ms: float | None = None  # The job's threads were ready to run, and had no core, for this long in all.
    longest_wait_ms: float | None = None  # This is the most that any one of them waited.
    seen: float = 0  # The waits were read for this share of `ran_ms`.
    others_ms: float | None = None
    stolen_ms: float | None = None  # A hypervisor gave the cores to another machine for this long.
    held_up: float | None = None  # This share of the time was lost to other work.
    competes: bool = False  # The job's own threads kept each other waiting.


class Launch(Record):
    """One process on the device."""

    number: int = 1
    started_s: float = 0  # It counts from the start of the job.
    sensors: list[Reading] = []
    throttled: list[str] = []  # These are the signs of throttling, if there were any.
    load: Load | None = None
    exit_status: int | None = None
    wall_ms: float | None = None
    latency_ms: Latency = Field(default_factory=Latency)
    samples_ms: list[float] = []
    inferences: int | None = None  # A long launch timed this many, of which `samples_ms` holds only some.
    windows: list[Window] = Field([], exclude=True)  # The result's `sustained` keeps one launch's.
    power: Power | None = None
    why_no_power: str | None = Field(None, exclude=True)
    peak_memory_mb: float | None = None
    metrics: dict[str, float] = {}
    details: dict[str, Any] = {}


class PairedSamples(Record):
    base: list[float] = []
    new: list[float] = []


class Pairing(Record):
    """A job's launches in turns with those of the one that it is compared with."""

    run_id: str  # The other job belongs to this run.
    base_ms: list[float] = []
    new_ms: list[float] = []
    ratios: list[float] = []  # Each pair has one, of its times less what other work cost them.
    resolution_ms: float = 0
    threshold: float
    jobs: int = 1  # This many were compared, and each was a chance of a false alarm.
    changed: list[str] = []  # The device has changed in these ways since a baseline's files last ran.
    metrics: dict[str, PairedSamples] = {}


class Evaluation(Record):
    """A score over a data set, as a share of 1."""

    metric: str
    value: float
    low: float  # This and `high` bound its 95% confidence interval.
    high: float
    reference_value: float | None = None
    samples: int


class Facts(Record):
    os: str
    os_version: str | None = None
    api_level: int | None = None
    kernel: str | None = None
    brand: str | None = None
    model: str | None = None
    soc: str | None = None
    abi: str | None = None
    cores: int | None = None
    core_mhz: list[int] = []  # These are the cores' top clocks.
    memory_mb: int | None = None
    python: str | None = None
    root: bool = False
    accelerators: list[str] = []
    workdir: str


class Standing(Record):
    """How far a candidate got in a tuning. Its result's figures are those of that stage."""

    stage: Literal["untried", "screened", "scored", "raced", "confirmed"] = "untried"
    note: str | None = None  # It says why the candidate went no further.
    model: str | None = None  # This is the path, on the host, of the model that ran.
    size_bytes: int | None = None


class Result(Record):
    """One job, with one set of parameters, on one device."""

    device: str
    job: str
    params: dict[str, Any] = {}
    runtime: str
    status: Literal["ok", "failed", "skipped"] = "ok"
    error: Failure | None = None
    latency_ms: Latency = Field(default_factory=Latency)
    outputs: list[Output] = []
    verdict: Verdict = Field(default_factory=Verdict)
    bytes_pushed: int = 0
    artifacts: str = ""
    pool: str | None = None
    throughput_per_s: float | None = None
    peak_memory_mb: float | None = None
    metrics: dict[str, Metric] = {}
    sustained: Sustained | None = None
    energy: Energy | None = None
    warnings: list[str] = []
    evidence: Evidence = Field(default_factory=Evidence)
    launches: list[Launch] = []
    discarded_launches: list[Launch] = []
    attempts: list[Attempt] = []
    pairing: Pairing | None = None
    evaluation: Evaluation | None = None
    standing: Standing | None = None
    profile: list[Layer] = []
    layer_values: list[LayerValues] = []
    details: dict[str, Any] = {}
    build: list[BuildStep] = []
    settings: dict[str, Any] = {}
    facts: Facts | None = None
    environment: Literal["device", "kit", "provisioned"] | None = None
    versions: dict[str, str] = {}
    files: dict[str, str] = {}
    started_at: str = ""
    duration_s: float | None = None

    @property
    def identity(self) -> Identity:
        return identity(self.device, self.pool, self.job, self.params)


class Provisioned(Record):
    """One environment that `orch provision` fetched, and pushed if it has a `device`."""

    runtime: str
    platform: str | None = None
    device: str | None = None
    size: int | None = None
    bytes_pushed: int = 0
    error: Failure | None = None


class RunInfo(Record):
    run_id: str
    state: Literal["unfinished", "finished", "interrupted"]
    started_at: str
    finished_at: str | None = None
    inventory: str | None = None
    playbook: str | None = None
    planned: int


class RunSummary(RunInfo):
    ok: int
    failed: int
    skipped: int


class Baseline(Record):
    """A named run, with the reruns that are folded in when it serves as a baseline."""

    name: str
    run_id: str
    reruns: list[str] = []


class DeviceStatus(Record):
    """A device as `orch devices` found it: its facts, or why it could not be reached."""

    name: str
    url: str
    tags: list[str] = []
    facts: Facts | None = None
    held_by: str | None = None
    error: Failure | None = None


Outcome = Literal[
    "regression", "improvement", "drift", "unchanged", "inconclusive", "still-failing", "added", "missing"
]


class Difference(Record):
    """One job's time in two runs, or one of its metrics."""

    device: str
    job: str
    params: dict[str, Any]
    outcome: Outcome
    reason: str = ""
    base_ms: float | None = None
    new_ms: float | None = None
    change: float | None = None  # A change of 0.1 is 10% slower, or a metric that is 10% higher.
    low: float | None = None  # This and `high` bound the 95% confidence interval of the change.
    high: float | None = None
    p_value: float | None = None  # It is one-sided, and corrected for the number of jobs compared.
    changed: list[str] = []  # This lists what else differs, such as the model, the kit, a driver or the OS.
    metric: str | None = None  # It is None for latency.
    paired: bool = False  # The figures come from launches that took turns.
    # A metric has these in place of `base_ms` and `new_ms`.
    base_value: float | None = None
    new_value: float | None = None
    unit: str | None = None
    better: Better | None = None


class Comparison(Record):
    base: str
    new: str
    threshold: float
    differences: list[Difference]
    fail_on_drift: bool = False

    @computed_field  # type: ignore[prop-decorator]
    @property
    def compared(self) -> int:
        """The number of jobs that ran on both sides."""
        return sum(one.metric is None and one.outcome not in ("added", "missing") for one in self.differences)

    @property
    def regressions(self) -> list[Difference]:
        return [one for one in self.differences if one.outcome == "regression"]

    @property
    def failures(self) -> list[Difference]:
        """The differences that give status 3: regressions, and drift if that was asked for."""
        failing = ("regression", "drift") if self.fail_on_drift else ("regression",)
        return [one for one in self.differences if one.outcome in failing]


class PlannedJob(Record):
    device: str  # A pool's job has `pool:NAME` here.
    job: str
    params: dict[str, Any]


class SpeedUp(Record):
    ratio: float
    low: float  # This and `high` bound its 95% confidence interval.
    high: float
    pairs: int


class TuningData(Record):
    """Which samples were used for what. A row is a sample's position in the data, from 0."""

    path: str
    scored: int
    calibration_rows: list[int]
    calibration_files: list[str] = []  # Each of those rows has one, unless the data is an .npz.
    held_out: bool  # No calibration sample was scored.


class Tuning(Record):
    """The answer for one device. Each set of parameters is that of one of the device's results."""

    best: dict[str, Any] | None = None  # It is None if no candidate ran within the limit.
    front: list[dict[str, Any]] = []
    baseline: dict[str, Any]
    ties: list[dict[str, Any]] = []  # These could not be told from the best, which is simpler.
    speed_up: SpeedUp | None = None  # It is None if the baseline is the best, or did not run.
    max_drop: float
    data: TuningData | None = None
    budget_s: float
    spent_s: float
    cut_short: bool = False  # The budget ended a stage early.


class Run(RunInfo):
    schema_version: int = Field(SCHEMA, alias="schema")
    results: list[Result]
    # It is set on a run that has just been made with a baseline, and is not stored.
    comparison: Comparison | None = Field(None, exclude=True)
    # On a baseline, these are the ids of the reruns whose results are folded in.
    reruns: list[str] = Field([], exclude=True)
    # A run that has not finished has no result yet for these.
    not_run: list[PlannedJob] = Field([], exclude=True)
    # A run of `orch tune` has this, with an entry for each device whose search has ended.
    tuning: dict[str, Tuning] | None = Field(None, exclude=True)

    def rows(self) -> list[dict[str, Any]]:
        """One flat dictionary for each result, as `pandas.DataFrame` takes them. All have the same keys."""
        return rows_for(self)


class Point(Record):
    run_id: str
    started_at: str
    avg_ms: float | None = None
    value: float | None = None  # A metric has this in place of `avg_ms`.

    @property
    def level(self) -> float:
        return self.avg_ms or self.value or 0


class StepChange(Record):
    """A lasting change in a job's time or metric. `run_id` is the first run at the new level."""

    run_id: str
    before_ms: float | None = None
    after_ms: float | None = None
    # A metric has these in place of the times.
    before_value: float | None = None
    after_value: float | None = None

    @property
    def levels(self) -> tuple[float, float]:
        return self.before_ms or self.before_value or 0, self.after_ms or self.after_value or 0


class History(Record):
    device: str
    job: str
    params: dict[str, Any]
    points: list[Point]  # The oldest comes first.
    steps: list[StepChange]
    metric: str | None = None  # It is None for latency, and for a command's time.
    unit: str | None = "ms"
    better: Better = "lower"


class Check(Record):
    """One line of `orch doctor`."""

    name: str
    status: Literal["ok", "warning", "failed"]
    detail: str
    fix: str = ""


class Executed(Record):
    """What `orch exec` got from one device. With an `error`, the command did not run to its end."""

    device: str
    exit_status: int | None = None
    stdout: str = ""
    stderr: str = ""
    error: Failure | None = None


class Cleaned(Record):
    """One place, with the bytes freed there or the reason why it was left alone."""

    kind: Literal["host-cache", "device", "run", "kept-files"]
    name: str
    bytes: int = 0
    error: Failure | None = None
