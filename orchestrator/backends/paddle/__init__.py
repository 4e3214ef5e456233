"""Baidu's Paddle and Paddle Lite, with the NPUs that NNAdapter drives."""

from __future__ import annotations

from orchestrator.backends.paddle import kits, nnadapter
from orchestrator.backends.paddle.formats.inference import PADDLE_FORMAT
from orchestrator.backends.paddle.formats.nb import NB_FORMAT
from orchestrator.backends.paddle.pasted import job_keys
from orchestrator.backends.paddle.steps import OPT_TARGETS, STEPS
from orchestrator.backends.paddle.support import support_on
from orchestrator.devices.bundle.kits import KitLayout
from orchestrator.models.examine import OperatorSupport
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend
from orchestrator.runtimes.command_line import CommandLine

_TOOLCHAINS = [
    Toolchain(
        "paddlelite",
        "Paddle Lite's opt and its x86 runtime",
        "3.10",
        ("paddlelite==2.13rc0", "numpy==1.26.4"),  # Under numpy 2 the wheel silently computes wrong results.
        "0.2 GB",
        hosts=("Linux x86_64", "Darwin x86_64"),
    ),
    Toolchain(
        "paddle",
        "Paddle to ONNX and back",
        "3.11",
        # Paddle 3 saves a format that Paddle Lite cannot read, and paddle2onnx 2 installs packages while it runs.
        (
            *("paddlepaddle==2.6.2", "paddle2onnx==1.3.1", "x2paddle==1.6.0", "onnx==1.17.0", "numpy==1.26.4"),
            *("packaging==26.4", "requests==2.34.2", "setuptools==84.2.1", "six==1.17.0"),
        ),
        "0.6 GB",
    ),
]

BACKEND = Backend(
    formats=[PADDLE_FORMAT, NB_FORMAT],
    steps=STEPS,
    toolchains=_TOOLCHAINS,
    accelerators=nnadapter.ROWS,
    runtimes={"paddle-lite": "orchestrator.backends.paddle.runtime:PaddleLite"},
    candidates="orchestrator.backends.paddle.candidates:candidates",
    kit_layout=KitLayout(kits.BINARY, kits.recognises, kits.pick),
    operator_support=OperatorSupport(OPT_TARGETS, support_on),
    command_line=CommandLine("benchmark_bin", "paddle-lite", job_keys, takes_bare_flags=True),
    device_modules=["paddlelite"],
    library_sources={
        "libc++_shared.so": "It is in the Android NDK, and in PaddleLite-generic-demo.",
        "libmklml_intel.so": "It is in the build's third_party/install/mklml/lib.",
        "libiomp5.so": "It is in the build's third_party/install/mklml/lib.",
        "libnnadapter.so": "Paddle Lite builds it with --with_nnadapter=ON.",
    },
)
