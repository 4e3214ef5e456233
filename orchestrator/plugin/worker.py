"""What a plug-in's worker may use. It runs in a toolchain, on Python 3.8 or later."""

from orchestrator.models.toolchains.workers.protocol import Refusal, Report, Request, Tensor

__all__ = ["Refusal", "Report", "Request", "Tensor"]
