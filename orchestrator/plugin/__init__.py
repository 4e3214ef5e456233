"""What a plug-in's code on the host may use. docs/reference/plugin-api.md lists the members that are public.

Code that runs elsewhere cannot import this module: an engine uses `orchestrator.plugin.engine`, and a worker uses
`orchestrator.plugin.worker`.
"""

from orchestrator.devices.artifacts import LaunchFiles
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.provision.choice import Wanted
from orchestrator.devices.provision.packages import NUMPY, DevicePackages
from orchestrator.errors import InputError, JobError, NotApplicable
from orchestrator.lazy import Array, np
from orchestrator.models.building.conversions import converted
from orchestrator.models.building.steps import Step
from orchestrator.models.data.inputs import Input
from orchestrator.models.data.tensors import summarise
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.formats import Format, ModelFile, Reader
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.models.toolchains.tools import Tool
from orchestrator.registry import Backend
from orchestrator.results.types import Layer, Placement, PlacementEvidence
from orchestrator.runtimes.agent import engine_bundle, read_engine_report
from orchestrator.runtimes.base import Binding, Job, Measurement, Question, Runtime, RuntimeOptions, Target
from orchestrator.runtimes.candidates import Candidate, ModelOnDevice
from orchestrator.runtimes.failures import Sign, first_sign
from orchestrator.spec.fields import Positive, Problem, Text, host_path, must_exist, one_of
from orchestrator.spec.inventory import Device
from orchestrator.spec.playbook import JobSpec
from orchestrator.spec.steps import Calibrated, Names, StepOptions

__all__ = [
    "NUMPY",
    "Array",
    "Backend",
    "Binding",
    "Bundle",
    "Calibrated",
    "Candidate",
    "Content",
    "Device",
    "DevicePackages",
    "Format",
    "Input",
    "InputError",
    "Job",
    "JobError",
    "JobSpec",
    "Kind",
    "LaunchFiles",
    "Layer",
    "Malformed",
    "Measurement",
    "Model",
    "ModelFile",
    "ModelOnDevice",
    "Names",
    "NotApplicable",
    "Placement",
    "PlacementEvidence",
    "Positive",
    "Problem",
    "Question",
    "Reader",
    "Runtime",
    "RuntimeOptions",
    "Sign",
    "Step",
    "StepOptions",
    "Target",
    "TensorInfo",
    "Text",
    "Tool",
    "Toolchain",
    "Wanted",
    "converted",
    "engine_bundle",
    "first_sign",
    "host_path",
    "must_exist",
    "np",
    "one_of",
    "read_engine_report",
    "summarise",
]
