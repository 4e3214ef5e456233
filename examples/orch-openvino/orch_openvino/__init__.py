"""Adds `runtime: openvino` to orch. Every run imports this record, so it imports nothing heavy."""

from orchestrator.plugin import NUMPY, Backend, DevicePackages

_PACKAGES = DevicePackages(
    module="openvino",
    platforms={"linux-x86_64": 224},
    wheels=("openvino==2026.5.1", NUMPY),
    wheels_mb=75,
    # The drivers of a GPU or an NPU need the device's own C library, and the tools only convert models.
    unused=("openvino/libs/*_gpu_plugin.so", "openvino/libs/*_npu_plugin.so", "openvino/tools", "openvino/include"),
)

BACKEND = Backend(runtimes={"openvino": "orch_openvino.runtime:OpenVino"}, device_packages={"openvino": _PACKAGES})
