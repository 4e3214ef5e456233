"""One module for each way of running a job. None of them does device I/O."""

from __future__ import annotations

from typing import Any

from orchestrator.runtimes.ascend import Ascend
from orchestrator.runtimes.base import Runtime
from orchestrator.runtimes.command import Command
from orchestrator.runtimes.coreml import CoreML
from orchestrator.runtimes.ort import OnnxRuntime
from orchestrator.runtimes.paddle_lite import PaddleLite
from orchestrator.runtimes.rknn import Rknn

RUNTIMES: dict[str, Runtime[Any]] = {
    runtime.name: runtime for runtime in (OnnxRuntime(), PaddleLite(), Rknn(), Ascend(), CoreML(), Command())
}
