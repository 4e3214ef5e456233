"""`libascendcl.so` through ctypes: its signatures, its errors, and the release of all that it hands out."""

from __future__ import annotations

import ctypes
import sys
from ctypes import c_char_p, c_int, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

from device_agents.engines import EngineError

LIBRARY = "libascendcl.so"

# The arguments of the functions that return a status. Left undeclared, a pointer would be cut to 32 bits.
_COMMANDS: dict[str, list[Any]] = {
    "aclInit": [c_char_p],
    "aclFinalize": [],
    "aclrtGetVersion": [c_void_p, c_void_p, c_void_p],
    "aclrtGetDeviceCount": [c_void_p],
    "aclrtGetRunMode": [c_void_p],
    "aclrtSetDevice": [c_int],
    "aclrtResetDevice": [c_int],
    "aclrtCreateContext": [c_void_p, c_int],
    "aclrtDestroyContext": [c_void_p],
    "aclrtCreateStream": [c_void_p],
    "aclrtDestroyStream": [c_void_p],
    "aclrtMalloc": [c_void_p, c_size_t, c_int],
    "aclrtFree": [c_void_p],
    "aclrtMallocHost": [c_void_p, c_size_t],
    "aclrtFreeHost": [c_void_p],
    "aclrtMemcpy": [c_void_p, c_size_t, c_void_p, c_size_t, c_int],
    "aclmdlLoadFromFile": [c_char_p, c_void_p],
    "aclmdlUnload": [c_uint32],
    "aclmdlGetDesc": [c_void_p, c_uint32],
    "aclmdlDestroyDesc": [c_void_p],
    "aclmdlGetInputDims": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetOutputDims": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetInputDimsV2": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetCurOutputDims": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetAippType": [c_uint32, c_size_t, c_void_p, c_void_p],
    "aclmdlGetDynamicBatch": [c_void_p, c_void_p],
    "aclmdlGetDynamicHW": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetInputDynamicGearCount": [c_void_p, c_size_t, c_void_p],
    "aclmdlGetInputDynamicDims": [c_void_p, c_size_t, c_void_p, c_size_t],
    "aclmdlSetDynamicBatchSize": [c_uint32, c_void_p, c_size_t, c_uint64],
    "aclmdlSetDynamicHWSize": [c_uint32, c_void_p, c_size_t, c_uint64, c_uint64],
    "aclmdlSetInputDynamicDims": [c_uint32, c_void_p, c_size_t, c_void_p],
    "aclmdlSetDatasetTensorDesc": [c_void_p, c_void_p, c_size_t],
    "aclGetTensorDescDimV2": [c_void_p, c_size_t, c_void_p],
    "aclmdlAddDatasetBuffer": [c_void_p, c_void_p],
    "aclmdlDestroyDataset": [c_void_p],
    "aclDestroyDataBuffer": [c_void_p],
    "aclmdlExecute": [c_uint32, c_void_p, c_void_p],
}
# The result and the arguments of the others.
_QUERIES: dict[str, tuple[Any, list[Any]]] = {
    "aclmdlCreateDesc": (c_void_p, []),
    "aclmdlCreateDataset": (c_void_p, []),
    "aclCreateDataBuffer": (c_void_p, [c_void_p, c_size_t]),
    "aclmdlGetNumInputs": (c_size_t, [c_void_p]),
    "aclmdlGetNumOutputs": (c_size_t, [c_void_p]),
    "aclmdlGetInputSizeByIndex": (c_size_t, [c_void_p, c_size_t]),
    "aclmdlGetOutputSizeByIndex": (c_size_t, [c_void_p, c_size_t]),
    "aclmdlGetInputDataType": (c_int, [c_void_p, c_size_t]),
    "aclmdlGetOutputDataType": (c_int, [c_void_p, c_size_t]),
    "aclGetDataBufferAddr": (c_void_p, [c_void_p]),
    "aclCreateTensorDesc": (c_void_p, [c_int, c_int, c_void_p, c_int]),
    "aclDestroyTensorDesc": (None, [c_void_p]),
    "aclmdlGetDatasetTensorDesc": (c_void_p, [c_void_p, c_size_t]),
    "aclGetTensorDescNumDims": (c_size_t, [c_void_p]),
}

# These codes mean that something else in the process made the call first.
_TOLERATED = {("aclInit", 100002), ("aclFinalize", 100037)}
_NAMES = {
    100000: "INVALID_PARAM", 100001: "UNINITIALIZE", 100002: "REPEAT_INITIALIZE", 100003: "INVALID_FILE",
    100005: "INVALID_FILE_SIZE", 100006: "PARSE_FILE", 100009: "INVALID_DUMP_CONFIG",
    100010: "INVALID_PROFILING_CONFIG", 100011: "INVALID_MODEL_ID", 100012: "DESERIALIZE_MODEL", 100013: "PARSE_MODEL",
    100014: "READ_MODEL_FAILURE", 100015: "MODEL_SIZE_INVALID", 100017: "MODEL_INPUT_NOT_MATCH",
    100018: "MODEL_OUTPUT_NOT_MATCH", 100037: "REPEAT_FINALIZE", 107000: "RT_PARAM_INVALID",
    107001: "RT_INVALID_DEVICEID", 107002: "RT_CONTEXT_NULL", 145000: "GE_PARAM_INVALID",
    145002: "GE_EXEC_MODEL_PATH_INVALID", 145006: "GE_EXEC_MODEL_DATA_SIZE_INVALID", 200000: "BAD_ALLOC",
    200002: "INVALID_DEVICE", 207001: "RT_MEMORY_ALLOCATION", 207004: "RT_NO_DEVICE", 207006: "RT_NO_PERMISSION",
    245000: "GE_MEMORY_ALLOCATION", 500000: "INTERNAL_ERROR", 500001: "FAILURE", 500002: "GE_FAILURE",
    500003: "RT_FAILURE", 500004: "DRV_FAILURE", 507000: "RT_INTERNAL_ERROR", 507011: "RT_MODEL_EXECUTE",
    507014: "RT_AICORE_TIMEOUT", 507015: "RT_AICORE_EXCEPTION", 507018: "RT_AICPU_EXCEPTION",
    507033: "RT_DEV_SETUP_ERROR", 507899: "RT_DRV_INTERNAL_ERROR",
}  # fmt: skip
_OUT_OF_MEMORY = (200000, 207001, 245000)


class AclError(EngineError):
    """A call that failed."""


class Library:
    def __init__(self) -> None:
        self._releases: list[tuple[str, tuple[Any, ...]]] = []
        self._functions: dict[str, Any] = {}
        try:
            # It is loaded globally, because CANN's plugins look its symbols up.
            self._dll = ctypes.CDLL(LIBRARY, ctypes.RTLD_GLOBAL)
        except OSError as error:
            fix = "Install CANN on the device, or add its lib64 folder to LD_LIBRARY_PATH in the device's env."
            raise EngineError("missing-library", f"cannot load {LIBRARY}: {error}", fix) from error

    def function(self, name: str) -> Any:
        """It is looked up on first use, so that an old CANN still runs the models that need none of the newer ones."""
        if name not in self._functions:
            if not hasattr(self._dll, name):
                raise EngineError("missing-library", f"{LIBRARY} has no {name}", "Upgrade CANN on the device.")
            function = self._functions[name] = getattr(self._dll, name)
            function.restype, function.argtypes = _QUERIES.get(name) or (c_int, _COMMANDS[name])
        return self._functions[name]

    def call(self, name: str, *arguments: Any) -> None:
        status = self.function(name)(*arguments)
        if status and (name, status) not in _TOLERATED:
            known = f"ACL_ERROR_{_NAMES[status]}" if status in _NAMES else "error"
            raise self._error(f"{name} failed with {known} ({status})", out_of_memory=status in _OUT_OF_MEMORY)

    def query(self, name: str, *arguments: Any) -> int:
        value: int | None = self.function(name)(*arguments)
        if value is None:
            raise self._error(f"{name} returned NULL", out_of_memory=True)
        return value

    def text(self, name: str) -> str:
        """What a function without arguments says. Empty if this release of CANN lacks it."""
        function = getattr(self._dll, name, None)
        if function is None:
            return ""
        function.restype = c_char_p
        return " ".join((function() or b"").decode(errors="replace").split())

    def on_release(self, name: str, *arguments: Any) -> None:
        self._releases.append((name, arguments))

    def release(self) -> None:
        """Last in, first out. A failure is only logged, so that it hides neither the timings nor an earlier error."""
        while self._releases:
            name, arguments = self._releases.pop()
            try:
                self.call(name, *arguments)
            except EngineError as error:
                print(f"while releasing the NPU: {error.message}", file=sys.stderr)

    def _error(self, problem: str, *, out_of_memory: bool) -> EngineError:
        recent = self.text("aclGetRecentErrMsg")[:600]
        message = f"{problem}: {recent}" if recent else problem
        if out_of_memory:
            return EngineError("crashed", message, "Memory ran out. Choose another 'device_id', or a smaller batch.")
        return AclError("crashed", message, "See CANN's logs, in ~/ascend/log on the device.")
