"""What a run produces. These classes are the JSON schema: add fields, but never rename or remove one."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from orchestrator.errors import JobError

SCHEMA = 1

Placement = Literal["cpu", "accelerator", "partial", "fallback", "unknown"]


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


class PlacementEvidence(Record):
    reasons: list[str] = []
    cpu_operators: dict[str, int] = {}


class AccuracyEvidence(Record):
    reason: str | None = None  # why it is unchecked, or how it differs
    reference: str | None = None
    precision: str | None = None
    cosine: float | None = None
    least_cosine: float | None = None
    max_error: float | None = None
    top_k: float | None = None


class Evidence(Record):
    placement: PlacementEvidence = Field(default_factory=PlacementEvidence)
    accuracy: AccuracyEvidence = Field(default_factory=AccuracyEvidence)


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


class Launch(Record):
    """One process on the device."""

    exit_status: int | None = None
    wall_ms: float | None = None
    latency_ms: Latency = Field(default_factory=Latency)
    samples_ms: list[float] = []
    peak_memory_mb: float | None = None
    details: dict[str, Any] = {}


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
    memory_mb: int | None = None
    python: str | None = None
    root: bool = False
    accelerators: list[str] = []
    workdir: str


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
    throughput_per_s: float | None = None
    peak_memory_mb: float | None = None
    warnings: list[str] = []
    evidence: Evidence = Field(default_factory=Evidence)
    launches: list[Launch] = []
    profile: list[Layer] = []
    layer_values: list[LayerValues] = []
    details: dict[str, Any] = {}
    build: list[BuildStep] = []
    settings: dict[str, Any] = {}
    facts: Facts | None = None
    versions: dict[str, str] = {}
    files: dict[str, str] = {}
    started_at: str = ""
    duration_s: float | None = None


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


class Run(RunInfo):
    schema_version: int = Field(SCHEMA, alias="schema")
    results: list[Result]


class DeviceStatus(Record):
    """A device as `orch devices` found it: its facts, or why it could not be reached."""

    name: str
    url: str
    tags: list[str] = []
    facts: Facts | None = None
    error: Failure | None = None
