"""What a job needs before its samples can be scored. All that can be wrong with them shows here, before any push."""

from __future__ import annotations

from typing import Any

from orchestrator.host.cores import CORES
from orchestrator.models.building.matching import ModelWithInputs
from orchestrator.models.evaluating.metrics import Scorer
from orchestrator.runtimes.base import Binding, Job
from orchestrator.runtimes.samples import require_engine
from orchestrator.sweep.context import Context
from orchestrator.sweep.planning.fixed_files import unchanged
from orchestrator.sweep.planning.plan import Task


def scorer_for(task: Task, binding: Binding, context: Context) -> Scorer | None:
    job = binding.job
    if job.spec.evaluate is None:
        return None
    origin = origin_of(task, job)
    require_engine(binding, task.runtime.name, origin.required_inputs())
    with CORES.working():
        scorer = Scorer(job.spec.evaluate, context.samples(task, origin, context), context.toolchains)
    with unchanged(*([task.evaluation.fixed_script] if task.evaluation else [])):
        scorer.score_the_reference()
    return scorer


def origin_of(task: Task, built: Job[Any]) -> ModelWithInputs:
    """The model that the samples are made for."""
    return built.build.origin if built.build else ModelWithInputs(built.model, task.job.inputs)
