"""The `ncnn` runtime: its Python package, in the agent."""

from __future__ import annotations

from functools import partial

from orchestrator.backends.ncnn.runtime.feeding import batch_axes, check_inputs
from orchestrator.backends.ncnn.runtime.options import Options
from orchestrator.backends.ncnn.runtime.reading import read_launch
from orchestrator.plugin import Binding, Device, InputError, Job, Runtime, Target, Wanted, engine_bundle

_OTHERWISE = "Or name a Python that has ncnn in the device's 'python'."
_NO_GPU = "What orch can bring runs on the CPU only, so 'gpu' needs a Python on the device that has ncnn."


class Ncnn(Runtime[Options]):
    name = "ncnn"
    options_type = Options
    formats = ("ncnn",)

    def check(self, job: Job[Options], device: Device) -> None:
        if job.options.power_mode and job.spec.cores:
            raise InputError("'power_mode' binds ncnn's threads anew, which would undo 'cores'", "Keep one of them.")
        if job.model.format == "ncnn":
            check_inputs(job.model, job.inputs)

    def bind(self, job: Job[Options], target: Target, answer: str | None) -> Binding:
        python = environment = None
        if _uses_the_toolchain(target.device, job.options):
            python = str(target.toolchain("ncnn"))
        else:
            environment = target.provision(Wanted(self.name, _OTHERWISE, beyond_it=_NO_GPU if job.options.gpu else ""))
        job = target.prepare(job, None)
        outputs = [one.name for one in job.model.outputs or []]
        axes = batch_axes(job.model, job.inputs)
        bundle = engine_bundle(job, target, "ncnn", python, environment, outputs=outputs, batch_axes=axes)
        return Binding(job, bundle, partial(read_launch, job))


def _uses_the_toolchain(device: Device, options: Options) -> bool:
    """The host has it anyway for the check of the outputs, and unlike an environment it can reach the GPU."""
    spec = device.spec
    is_bare = spec.url.scheme == "local" and not spec.python and not spec.portable_python
    return is_bare and (spec.provision == "auto" or (spec.provision == "always" and options.gpu))
