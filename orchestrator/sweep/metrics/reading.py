"""Bringing back the files that a job's metrics name, and reading one sample of each metric from a launch."""

from __future__ import annotations

import json
import shutil
from collections.abc import Mapping
from pathlib import Path
from shlex import quote

from orchestrator.devices.artifacts import MAX_JSON_BYTES, LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.errors import JobError
from orchestrator.spec.metrics import MetricSpec, files_of
from orchestrator.sweep.metrics.finding import NoNumber, in_json, in_text


def ask_for_files(bundle: Bundle, metrics: Mapping[str, MetricSpec]) -> None:
    """Each launch starts without them, or one that wrote nothing would repeat the numbers of the launch before."""
    files = files_of(metrics)
    bundle.collect += [name for name in files if name not in bundle.collect]
    if files:  # A folder in `files` may hold a copy too, left by a try on the host.
        bundle.setup = [f"rm -f {' '.join(quote(f'./{name}') for name in files)}", *bundle.setup]


def read_metrics(metrics: Mapping[str, MetricSpec], launch: LaunchFiles) -> dict[str, float]:
    samples = {}
    for name, metric in metrics.items():
        try:
            samples[name] = _sample(name, metric, launch)
        except NoNumber as reason:
            problem = f"the metric '{name}' cannot be read from {metric.file or 'the log'}: {reason}"
            fix = f"Compare its keys under 'metrics' with what the job wrote, in {launch.folder}."
            raise JobError("incomplete-output", problem, fix) from None
    return samples


def _sample(name: str, metric: MetricSpec, launch: LaunchFiles) -> float:
    texts = [_text_of(_own_copy(metric.file, launch))] if metric.file else [launch.stdout, launch.stderr]
    if not metric.regex:
        return in_json(texts[0], metric.path or name)
    for text in texts:
        if (found := in_text(text, metric.regex)) is not None:
            return found
    raise NoNumber(f"nothing matches '{metric.regex}'")


def _own_copy(name: str, launch: LaunchFiles) -> Path:
    """The next launch's file replaces the collected one, and a resumed run reads every launch again."""
    collected = launch.folder.parent / name
    copy = launch.folder / "metrics" / name
    if copy.is_file():
        return copy
    if name in launch.unmatched or not collected.is_file():
        raise NoNumber("the launch wrote no such file")
    if collected.stat().st_size > MAX_JSON_BYTES:
        raise NoNumber(f"the file is larger than {MAX_JSON_BYTES >> 20} MB")
    copy.parent.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copyfile(collected, launch.folder / ".metric.part")).rename(copy)


def _text_of(path: Path) -> str:
    content = path.read_bytes()
    return content.decode(json.detect_encoding(content), errors="replace")
