"""Made-up results to report on."""

from statistics import fmean

from orchestrator.reports.report import Report
from orchestrator.results.comparison import compare_runs
from orchestrator.results.metrics import metric_of
from orchestrator.results.statistics import combine
from orchestrator.results.types import Failure, Latency, Launch, Result, Run, Verdict

GOOD = {"placement": "cpu", "accuracy": "match", "thermal": "cool", "stability": "stable", "load": "quiet"}
MARKUP = (
    '</script><img src=x onerror="document.title=1">]]>&amp; {{7*7}} | \\| `a` **b** _c_ [d](e) ~~f~~ <!-- '
    "http://127.0.0.1/"
)
CONTROLS = "\x00\x1b[2J\x9b\ufffe"


def timed(device="phone", job="net", ms=10.0, *, samples=True, verdict=None, **fields):
    launches = []
    for number, drift in enumerate([0.999, 1, 1.001], 1):
        times = [ms * drift * factor for factor in (0.9, 1, 1, 1.1)]
        latency = Latency(min=min(times), avg=fmean(times), max=max(times))
        launches.append(Launch(number=number, latency_ms=latency, samples_ms=times if samples else []))
    fields |= {"launches": launches, "latency_ms": combine(launches), "verdict": Verdict(**GOOD | (verdict or {}))}
    return Result(device=device, job=job, runtime="onnxruntime", **fields)


def failed(device="phone", job="broken", *, folder=None, log=None, status="failed", message="it died", fix="Mend it."):
    if log:
        (folder / "launch-1").mkdir(parents=True)
        (folder / "launch-1/stderr.log").write_text(log, encoding="utf-8")
    error = Failure(code="crashed" if status == "failed" else "not-applicable", message=message, fix=fix)
    return Result(device=device, job=job, runtime="command", status=status, error=error, artifacts=str(folder or ""))


def hostile(folder, text):
    """A failure with `text` wherever a user or a device has a say."""
    return failed(text, text, folder=folder, log=f"```\n{text}", message=text, fix=text)


def run_of(results, run_id="new", **fields):
    fields = {"state": "finished", "planned": len(results), **fields}
    return Run(run_id=run_id, started_at="2026-01-02T03:04:05Z", results=results, **fields)


def report_of(*results, base=None, histories=(), **fields):
    run = run_of(results, **fields)
    return Report(run, base and compare_runs(run_of(base, "base"), run), histories)


def measured(samples=(42, 43, 41), *, better="higher", unit="t/s", name="rate", job="llm", runtime="command", **fields):
    """A job that takes a steady second, and has one metric."""
    launches = [
        Launch(number=number, wall_ms=1000, latency_ms=Latency(avg=1000), metrics={name: sample})
        for number, sample in enumerate(samples, 1)
    ]
    metrics = {name: metric_of(list(map(float, samples)), unit, better)}
    return Result(device="phone", job=job, runtime=runtime, launches=launches, metrics=metrics, **fields)
