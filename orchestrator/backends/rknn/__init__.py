"""Rockchip's NPUs, through either generation of its RKNN toolkit."""

from __future__ import annotations

from orchestrator.backends.rknn.chips import CHIP_ALIASES, CHIP_NAMES, TOOLKIT_1, TOOLKIT_2
from orchestrator.backends.rknn.format import FORMAT
from orchestrator.backends.rknn.step import STEP, refer_to_a_build
from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.provision.packages import NUMPY, DevicePackages
from orchestrator.models.examine import OperatorSupport
from orchestrator.models.toolchains.environments import Toolchain
from orchestrator.registry import Backend

_TOOLCHAINS = [
    Toolchain(
        "rknn",
        "ONNX to RKNN, with rknn-toolkit2",
        "3.11",
        (
            *("rknn-toolkit2==2.5.0", "torch==2.13.0", "numpy==1.26.4", "protobuf==4.25.4", "onnx==1.18.0"),
            *("onnxruntime==1.26.0", "setuptools==80.10.2", "psutil==7.2.2", "ruamel.yaml==0.19.1", "scipy==1.17.1"),
            *("tqdm==4.70.2", "fast-histogram==0.14", "opencv-python-headless==4.11.0.86"),
        ),
        "1.3 GB, or 6 GB with CUDA",
        hosts=("Linux x86_64", "Linux aarch64"),
        # The toolkit asks for an old torch, and for an OpenCV that needs a display's libraries.
        alone=("rknn-toolkit2==2.5.0",),
    ),
    Toolchain("rknn1", "ONNX to RKNN for the RK3399Pro, RK180x, RV1109 and RV1126, with toolkit 1", "3.8", (), "-"),
]
_ACCELERATORS = [
    Accelerator(
        TOOLKIT_2.accelerator,
        chips=(*TOOLKIT_2.chips, *CHIP_ALIASES),
        platforms=("linux/arm64", "linux/armhf", "android/arm64-v8a", "android/armeabi-v7a"),
        ddk=("librknnrt.so or librknnmrt.so",),
        families=CHIP_ALIASES,
    ),
    Accelerator(
        TOOLKIT_1.accelerator,
        chips=TOOLKIT_1.chips,
        platforms=("linux/arm64", "linux/armhf"),
        toolchains={"rknn": TOOLKIT_1.toolchain},
    ),
]
_PACKAGES = DevicePackages(
    module="rknnlite",
    platforms={"linux-aarch64": 76},
    wheels=("rknn-toolkit-lite2==2.5.0", NUMPY, "psutil==7.2.2", "ruamel.yaml==0.19.1"),
    wheels_mb=17,
    device_libraries=("/usr/lib/librknnrt.so",),  # RKNNLite ignores LD_LIBRARY_PATH.
)

BACKEND = Backend(
    formats=[FORMAT],
    steps=[STEP],
    toolchains=_TOOLCHAINS,
    accelerators=_ACCELERATORS,
    runtimes={"rknn": "orchestrator.backends.rknn.runtime:Rknn"},
    candidates="orchestrator.backends.rknn.candidates:candidates",
    operator_support=OperatorSupport(CHIP_NAMES, refer_to_a_build),
    device_packages={"rknn": _PACKAGES},
)
