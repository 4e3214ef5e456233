"""Reading the results store. A run is given by its id, a unique prefix of it, its name, `latest`, or the `Run`."""

from __future__ import annotations

from pathlib import Path

from orchestrator.api.baselines import against_given, against_own
from orchestrator.api.values import AnyRun, PathLike, count, loaded, run_id, share
from orchestrator.errors import InputError
from orchestrator.results.baselines import nothing_compared
from orchestrator.results.comparison import THRESHOLD, compare_runs
from orchestrator.results.history import LAST_RUNS, histories
from orchestrator.results.store import Store
from orchestrator.results.types import Comparison, History, Run, RunSummary


def list_runs(*, limit: int | None = None, store: PathLike | None = None) -> list[RunSummary]:
    """The stored runs, newest first."""
    with Store(store) as opened:
        return opened.runs(None if limit is None else count(limit, "limit"))


def load_run(run: AnyRun = "latest", *, store: PathLike | None = None) -> Run:
    """A stored run, by its id, a unique prefix of it, its name, or `latest`."""
    with Store(store) as opened:
        return opened.load(run_id(run))


def compare(
    base: AnyRun,
    new: AnyRun = "latest",
    *,
    threshold: float | str = THRESHOLD,
    fail_on_drift: bool = False,
    store: PathLike | None = None,
) -> Comparison:
    """Compare two runs. `threshold` is a share, such as 0.05, or text, such as "5%".

    If no job ran in both, it raises `InputError`.
    """
    least_change = share(threshold)
    with Store(store) as opened:
        found = loaded(opened, new)
        # A playbook's first run has no other to be compared with, so it stands as its own baseline.
        comparison = against_given(opened, found, base, least_change) or compare_runs(found, found, least_change)
    if not comparison.compared:
        raise nothing_compared(comparison)
    comparison.fail_on_drift = fail_on_drift
    return comparison


def history(
    run: AnyRun = "latest",
    *,
    last: int = LAST_RUNS,
    threshold: float | str = THRESHOLD,
    store: PathLike | None = None,
) -> list[History]:
    """Each of the run's jobs with its timings in the `last` runs up to it, and the runs at which they changed."""
    with Store(store) as opened:
        return histories(opened, loaded(opened, run), share(threshold), count(last, "last"))


def report(
    run: AnyRun = "latest",
    *,
    format: str | None = None,
    output: PathLike | None = None,
    baseline: AnyRun | None = None,
    threshold: float | str | None = None,
    store: PathLike | None = None,
) -> str:
    """A run as `html`, `csv`, `junit` or `md`. It is also written to `output`, whose extension may give the format.

    Without a `baseline`, every format but `csv` uses the baseline and the threshold that the run was made with.
    """
    from orchestrator.reports.formats import RENDERERS, choose_format
    from orchestrator.reports.report import Report

    path = None if output is None else Path(output)
    chosen = choose_format(format, path)
    least_change = None if threshold is None else share(threshold)
    with Store(store) as opened:
        found = loaded(opened, run)
        if baseline is not None:
            comparison = against_given(opened, found, baseline, least_change)
        else:  # Programs read a CSV's columns, so these change only on request.
            comparison = None if chosen == "csv" else against_own(opened, found, least_change)
        least_step = THRESHOLD if least_change is None else least_change
        trends = histories(opened, found, least_step) if chosen == "html" else []
    document = RENDERERS[chosen](Report(found, comparison, trends))
    if path:
        _save(document, path)
    return document


def _save(document: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(document.encode())
    except OSError as error:
        fix = "Give --output a file in a folder that you can write to."
        raise InputError(f"cannot write the report to {path}: {error.strerror}", fix) from error
