"""The NPUs that Paddle Lite drives through NNAdapter, which loads one HAL library for each."""

from __future__ import annotations

from orchestrator import registry
from orchestrator.devices.accelerators import Accelerator

NNADAPTER = "libnnadapter.so"
# The context property that chooses among several NPUs of one kind.
DEVICE_IDS_PROPERTIES = {"huawei_ascend_npu": "HUAWEI_ASCEND_NPU_SELECTED_DEVICE_IDS"}

_VIVANTE = "GAL VSC OpenVX OpenVXU OpenCL NNArchPerf NNGPUBinary NNVXCBinary Ovx12VXCBinary"
_GALCORE_VERSION = "dmesg | grep 'Galcore version' || cat /sys/module/galcore/version"
_AMLOGIC = ("a311d", "s905d3", "c308x")
_AMLOGIC_FAMILIES = {"g12b": "a311d", "sm1": "s905d3"}
_ROCKCHIP = ("rk1808", "rv1109", "rv1126")


def nnadapter_devices() -> list[str]:
    """The rows of other backends count too, if they have a HAL."""
    return [name for name, row in registry.accelerators().items() if NNADAPTER in row.loads]


def _libraries(names: str) -> tuple[str, ...]:
    return tuple(f"lib{name}.so" for name in names.split())


ROWS = [
    Accelerator(
        "huawei_kirin_npu",
        chips=("kirin810", "kirin820", "kirin985", "kirin990", "kirin9000", "kirin9000e"),
        platforms=("android/arm64-v8a", "android/armeabi-v7a"),
        loads=(NNADAPTER, "libhuawei_kirin_npu.so"),
        ddk=_libraries("hiai hiai_ir hiai_ir_build hcl"),
        needs_root=True,
    ),
    Accelerator(
        "verisilicon_timvx",
        chips=(*_AMLOGIC, *_ROCKCHIP, "imx8mp"),
        platforms=("linux/arm64", "linux/armhf", "android/armeabi-v7a"),
        loads=(NNADAPTER, "libverisilicon_timvx.so"),
        ddk=_libraries(f"tim-vx ArchModelSw CLC {_VIVANTE}"),
        env={"VIV_VX_ENABLE_GRAPH_TRANSFORM": "-pcq:1", "VIV_VX_SET_PER_CHANNEL_ENTROPY": "100"},
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys(_AMLOGIC, "6.4.4.3")
        | dict.fromkeys(_ROCKCHIP, "6.4.6.5")
        | {"imx8mp": "6.4.3.p1"},
        driver_version_command=_GALCORE_VERSION,
        families=_AMLOGIC_FAMILIES,
    ),
    Accelerator(
        "rockchip_npu",
        chips=(*_ROCKCHIP, "rk1806"),
        platforms=("linux/arm64", "linux/armhf"),
        loads=(NNADAPTER, "librockchip_npu.so"),
        ddk=(*_libraries("rknpu_ddk rknn_runtime GAL OpenVX VSC"), "libgomp.so.1"),
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys((*_ROCKCHIP, "rk1806"), "6.4.0"),
        driver_version_command=_GALCORE_VERSION,
    ),
    Accelerator(
        "amlogic_npu",
        chips=_AMLOGIC,
        platforms=("linux/arm64", "android/armeabi-v7a"),
        loads=(NNADAPTER, "libamlogic_npu.so"),
        ddk=_libraries(f"amlnpu_ddk nnrt nnsdk_lite ovxlib archmodelSw {_VIVANTE}"),
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys(_AMLOGIC, "6.4.4.3"),
        driver_version_command=_GALCORE_VERSION,
        families=_AMLOGIC_FAMILIES,
    ),
    Accelerator(
        "imagination_nna",
        chips=("t7510",),
        platforms=("linux/arm64",),
        loads=(NNADAPTER, "libimagination_nna.so"),
        ddk=_libraries("imgdnn nnasession crypto"),
        int8_only=True,
    ),
    Accelerator(
        "mediatek_apu",
        chips=("mt8168", "mt8175"),
        platforms=("android/armeabi-v7a", "android/arm64-v8a"),
        loads=(NNADAPTER, "libmediatek_apu.so"),
        ddk=("libneuron_adapter.so or libneuron_adapter_mgvi.so",),
        int8_only=True,
    ),
]
