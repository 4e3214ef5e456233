"""A loaded `.om` model: what it takes and gives, and how it is told the shapes of one inference."""

from __future__ import annotations

import os
from ctypes import byref, c_int, c_int64, c_size_t, c_uint32

from device_agents.engines import EngineError
from device_agents.engines.ascend_gears import Gear, read_gears
from device_agents.engines.ascend_library import Library
from device_agents.engines.ascend_tensors import Tensor, describe, read_dims

GEAR_INPUT = "ascend_mbatch_shape_data"  # atc adds this input to a model that has gears.
NO_AIPP, STATIC_AIPP = 0, 1  # The other values of aclmdlInputAippType belong to dynamic AIPP.
ANY_FORMAT = 2  # This is ACL_FORMAT_ND.


class Model:
    def __init__(self, acl: Library, path: str) -> None:
        self._acl = acl
        self.id = c_uint32()
        acl.call("aclmdlLoadFromFile", os.fsencode(path), byref(self.id))
        acl.on_release("aclmdlUnload", self.id)
        self._description = acl.query("aclmdlCreateDesc")
        acl.on_release("aclmdlDestroyDesc", self._description)
        acl.call("aclmdlGetDesc", self._description, self.id)

    def describe(self) -> None:
        self.all_inputs = describe(self._acl, self._description, "Input")
        self._gear_input = next((one.position for one in self.all_inputs if one.name == GEAR_INPUT), None)
        self.inputs = [self._with_aipp(one) for one in self.all_inputs if one.name != GEAR_INPUT]
        self.outputs = describe(self._acl, self._description, "Output")
        self.gears = [] if self._gear_input is None else read_gears(self._acl, self._description, self.inputs)
        self.has_ranges = not self.gears and any(one.is_dynamic for one in self.inputs + self.outputs)

    def _with_aipp(self, tensor: Tensor) -> Tensor:
        aipp = c_int()
        self._acl.call("aclmdlGetAippType", self.id, tensor.position, byref(aipp), byref(c_size_t()))
        if aipp.value == NO_AIPP:
            return tensor
        if aipp.value != STATIC_AIPP:
            problem = f"input '{tensor.name}' has dynamic AIPP, whose crop, size and colours only its application knows"
            raise EngineError("bad-model", problem, "Build the model with 'aipp_mode: static', or without AIPP.")
        shape = read_dims(self._acl, "aclmdlGetInputDimsV2", self._description, tensor.position).shape
        return tensor._replace(shape=shape, has_aipp=True, is_packed=shape != tensor.shape)

    def select(self, gear: Gear, dataset: int) -> None:
        self._acl.call(gear.function, self.id, dataset, self._gear_input, *gear.arguments)

    def set_shapes(self, tensors: list[Tensor], dataset: int) -> None:
        for tensor in tensors:
            dims = (c_int64 * len(tensor.shape))(*tensor.shape)
            description = self._acl.query("aclCreateTensorDesc", tensor.kind, len(dims), dims, ANY_FORMAT)
            self._acl.on_release("aclDestroyTensorDesc", description)
            self._acl.call("aclmdlSetDatasetTensorDesc", dataset, description, tensor.position)

    def outputs_as_run(self, dataset: int) -> list[Tensor]:
        return [one._replace(shape=self._shape_as_run(one, dataset)) for one in self.outputs]

    def _shape_as_run(self, output: Tensor, dataset: int) -> list[int]:
        if self.gears:
            return read_dims(self._acl, "aclmdlGetCurOutputDims", self._description, output.position).shape
        if not self.has_ranges:
            return output.shape
        description = self._acl.query("aclmdlGetDatasetTensorDesc", dataset, output.position)
        lengths = [c_int64() for _ in range(self._acl.query("aclGetTensorDescNumDims", description))]
        for axis, length in enumerate(lengths):
            self._acl.call("aclGetTensorDescDimV2", description, axis, byref(length))
        return [length.value for length in lengths]
