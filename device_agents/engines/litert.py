"""LiteRT, from `ai-edge-litert`: its interpreter for the CPU and delegates, and its compiled model for a GPU."""

from __future__ import annotations

import os
from collections import Counter
from typing import Any

import ai_edge_litert
import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType, load_delegate

from device_agents.engines import Engine, failing_as, load_tensor, save_array
from device_agents.engines.litert_profile import profile

CANNOT_LOAD = "LiteRT cannot load the model"
LOAD_FIX = (
    "Check the model and its inputs' shapes. It may use only this LiteRT's built-in operators, or its delegate's."
)


class LiteRT(Engine):
    def versions(self) -> dict[str, str]:
        return {"litert": ai_edge_litert.__version__, "numpy": np.__version__}

    def arrays(self) -> list[Any]:
        return [load_tensor(tensor) for tensor in self.job["inputs"]]


class Interpreted(LiteRT):
    """A signature's public runner copies every tensor in each call, so the wrapper beneath it is used."""

    def load(self) -> None:
        delegates = [self.open_delegate(self.job["delegate"])] if self.job["delegate"] else []
        kernels = OpResolverType.AUTO if self.options["xnnpack"] else OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        with failing_as("bad-model", CANNOT_LOAD, LOAD_FIX):
            self.interpreter = Interpreter(
                self.job["model"],
                experimental_delegates=delegates,
                num_threads=self.options["threads"],
                experimental_op_resolver_type=kernels,
            )
            self.wrapper = self.interpreter._interpreter
            self.graph = self.job["graph"]
            self.inputs, self.outputs = self.slots()
            for slot, tensor in zip(self.inputs, self.job["inputs"]):
                self.wrapper.ResizeInputTensor(slot, np.array(tensor["shape"], "int32"), False, self.graph)
            # XNNPACK takes its share when the tensors are allocated, so the nodes that come later are its own.
            self.first_of_xnnpack = self.wrapper.NumNodes()
            self.wrapper.AllocateTensors(self.graph)

    def open_delegate(self, name: str) -> Any:
        fix = "Check 'delegate_options', and that the library is in the kit and was built for this device."
        with failing_as("missing-library", f"cannot load the delegate {name}", fix):
            path = os.path.abspath(name) if os.path.exists(name) else name
            return load_delegate(path, self.options["delegate_options"])

    def slots(self) -> tuple[list[int], list[int]]:
        if self.graph == 0:
            return list(self.wrapper.InputIndices()), list(self.wrapper.OutputIndices())
        slots = self.wrapper.GetSignatureDefs()[self.job["signature"]]
        inputs = [slots["inputs"][name] for name in self.job["signature_inputs"]]
        return inputs, [slots["outputs"][name] for name in self.job["signature_outputs"]]

    def feed(self) -> None:
        with failing_as("crashed", "cannot feed the inputs", "Upgrade LiteRT on the device if it lacks a dtype."):
            for slot, array in zip(self.inputs, self.arrays()):
                self.wrapper.SetTensor(slot, array, self.graph)

    def run(self) -> None:
        self.wrapper.Invoke(self.graph)

    def save_outputs(self) -> list[dict[str, Any]]:
        if self.job["stateful"]:  # The host checks a first inference, and each one changes the next.
            del self.wrapper, self.interpreter
            self.load()
            self.feed()
            self.timed_run()
        arrays = [self.wrapper.GetTensor(slot, self.graph) for slot in self.outputs]
        return [save_array(index, self.job["output_names"][index], array) for index, array in enumerate(arrays)]

    def details(self) -> dict[str, Any]:
        details = self.partition() if self.graph == 0 else {}
        if self.job["profile_runs"] and os.environ.get("ORCH_LAUNCH", "1") == "1":
            del self.wrapper, self.interpreter
            with failing_as("unsupported-option", "cannot profile", "Use ai-edge-litert 2.4, or remove 'profile'."):
                details["profile"] = profile(self.job, self.arrays())
        return details

    def partition(self) -> dict[str, Any]:
        """Replaced nodes stay listed, so the ones that run are found by walking back from the outputs."""
        wrapper = self.wrapper
        makers = {slot: node for node in range(wrapper.NumNodes()) for slot in wrapper.NodeOutputs(node)}
        running: set[int] = set()
        wanted = list(self.outputs)
        while wanted:
            node = makers.get(wanted.pop())
            if node is not None and node not in running:
                running.add(node)
                wanted.extend(wrapper.NodeInputs(node))
        delegated = {node for node in running if wrapper.NodeName(node) == "DELEGATE"}
        of_xnnpack = {node for node in delegated if node >= self.first_of_xnnpack}
        return {
            "delegate_parts": len(delegated - of_xnnpack),
            "xnnpack_parts": len(of_xnnpack),
            "cpu_operators": Counter(wrapper.NodeName(node) for node in running - delegated),
        }


class Compiled(LiteRT):
    def __init__(self, job: dict[str, Any]) -> None:
        super().__init__(job)
        from ai_edge_litert import compiled_model  # It needs packages that a provisioned Python lacks.

        self.api = compiled_model

    def load(self) -> None:
        api = self.api
        cpu = api.CpuOptions(self.options["threads"], None if self.options["xnnpack"] else api.CpuKernelMode.BUILTIN)
        gpu = api.GpuOptions(enforce_f32=self.options["gpu_precision"] == "fp32")
        options = api.Options(api.HardwareAccelerator.GPU | api.HardwareAccelerator.CPU, cpu, gpu)
        with failing_as("bad-model", CANNOT_LOAD, LOAD_FIX):
            self.model = api.CompiledModel.from_file(self.job["model"], options=options)
            self.index = self.model.get_signature_index(self.job["signature"]) if self.job["signature"] else 0
            self.names = self.model.get_signature_by_index(self.index)
            declared = self.model.get_input_tensor_details(self.names["key"])
            for name, tensor in zip(self.job["signature_inputs"], self.job["inputs"]):
                if list(declared[name]["shape"]) != tensor["shape"]:
                    self.model.resize_input_tensor_by_name(self.names["key"], name, tensor["shape"])

    def feed(self) -> None:
        with failing_as("crashed", "cannot feed the inputs", "Give the model fixed shapes, and plain dtypes."):
            self.inputs = self.model.create_input_buffers(self.index)
            self.outputs = self.model.create_output_buffers(self.index)
            self.forms = [buffer.get_tensor_details() for buffer in self.outputs]
            self.counts = [int(np.prod(form["shape"])) for form in self.forms]
            for name, array in zip(self.job["signature_inputs"], self.arrays()):
                self.inputs[self.names["inputs"].index(name)].write(array)

    def run(self) -> None:
        """The call only queues the work. Reading the outputs waits for it."""
        self.model.run_by_index(self.index, self.inputs, self.outputs)
        self.results = [
            buffer.read(count, form["dtype"]) for buffer, count, form in zip(self.outputs, self.counts, self.forms)
        ]

    def save_outputs(self) -> list[dict[str, Any]]:
        if self.job["stateful"]:
            return []
        order = [self.names["outputs"].index(name) for name in self.job["signature_outputs"]]
        arrays = [self.results[position].reshape(self.forms[position]["shape"]) for position in order]
        return [save_array(index, self.job["output_names"][index], array) for index, array in enumerate(arrays)]


def create(job: dict[str, Any]) -> Engine:
    return Compiled(job) if job["options"]["gpu"] else Interpreted(job)
