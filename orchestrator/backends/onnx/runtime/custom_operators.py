"""Libraries of custom operators. The host needs them too, to run a model as the reference."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from orchestrator.backends.onnx.runtime.options import Options
from orchestrator.devices.bundle.files import File, Symlink, Tree
from orchestrator.errors import JobError
from orchestrator.models.model import Model
from orchestrator.runtimes.base import Job


def with_libraries(job: Job[Options], folder: Tree) -> Job[Options]:
    """The job, with models that the host will load with its libraries. `folder` is what the device will get."""
    libraries = [_source_of(name, folder) for name in job.options.library_names]
    if not libraries:
        return job

    def loaded(model: Model) -> Model:
        return replace(model, loading={"libraries": libraries}) if model.format in ("onnx", "ort") else model

    return replace(job, source=loaded(job.model), reference=job.reference and loaded(job.reference))


def _source_of(name: str, folder: Tree) -> Path:
    entry = folder.get(name)
    while isinstance(entry, Symlink):
        entry = folder.get(entry.target.removeprefix("./"))
    if not isinstance(entry, File):
        problem = f"the custom operators' library {name} is neither beside the playbook nor in the device's kit"
        raise JobError("missing-library", problem, "Correct its path in 'custom_op_libraries', or add it to the kit.")
    return entry.source
