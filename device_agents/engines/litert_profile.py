"""Each operator's time on the CPU. LiteRT's Python interface has no profiler, so this uses the C one beside it."""

from __future__ import annotations

import ctypes
import os
from collections import defaultdict
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from typing import Any

import ai_edge_litert

CPU = 1
WRITE = 1
# These are the kinds of event for an operator of LiteRT's own, and for one inside a delegate.
OPERATOR, IN_DELEGATE = 2, (4, 8)
ROOM = 256  # It is more than a `LiteRtRankedTensorType` takes.


class Event(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("kind", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("node", c_uint64),
        ("graph", c_uint64),
        ("source", c_int),
    )


class Layout(ctypes.Structure):
    _fields_ = (("rank_and_flags", c_int), ("dimensions", c_int * 8), ("strides", c_int * 8))


class Library:
    """Nothing is released, since the process ends next."""

    def __init__(self) -> None:
        self.c = ctypes.CDLL(os.path.join(os.path.dirname(ai_edge_litert.__file__), "libLiteRt.so"))

    def call(self, name: str, *arguments: Any) -> None:
        status = getattr(self.c, "LiteRt" + name)(*arguments)
        if status:
            raise RuntimeError(f"LiteRt{name} returned {status}")

    def get(self, name: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self.call(name, *arguments, byref(handle))
        return handle


def profile(job: dict[str, Any], arrays: list[Any]) -> list[dict[str, Any]]:
    if not ai_edge_litert.__version__.startswith("2.4."):  # Arguments and the names of options change among releases.
        raise RuntimeError(f"orch does not know the C interface of LiteRT {ai_edge_litert.__version__}")
    library = Library()
    environment = library.get("CreateEnvironment", 0, None)
    model = library.get("CreateModelFromFile", environment, os.fsencode(job["model"]))
    compiled = library.get("CreateCompiledModel", environment, model, options_for(library, job["options"]))
    run = prepare_run(library, environment, model, compiled, job, arrays)
    profiler = library.get("CompiledModelGetProfiler", compiled)
    library.call("RunCompiledModel", *run)  # The first run is left out, because it is cold.
    totals: dict[tuple[str, int, bool], float] = defaultdict(float)
    for _ in range(job["profile_runs"]):
        library.call("ResetProfiler", profiler)
        library.call("StartProfiler", profiler)
        library.call("RunCompiledModel", *run)
        library.call("StopProfiler", profiler)
        for event in events_of(library, profiler):
            if event.kind in (OPERATOR, *IN_DELEGATE):
                totals[event.tag.decode(), event.node, event.kind != OPERATOR] += event.elapsed_us / 1000
    return [
        {
            "operator": tag,
            "name": str(node),
            "place": "XNNPACK" if inside else "CPU",
            "avg_ms": ms / job["profile_runs"],
        }
        for (tag, node, inside), ms in totals.items()
        if "Delegate" not in tag  # Its time is that of the operators inside it.
    ]


def options_for(library: Library, options: dict[str, Any]) -> c_void_p:
    made = library.get("CreateOptions")
    library.call("SetOptionsHardwareAccelerators", made, CPU)
    cpu = f"num_threads = {options['threads']}\n" + ("" if options["xnnpack"] else 'kernel_mode = "builtin"\n')
    libc = ctypes.CDLL(None)
    libc.strdup.restype = c_void_p
    for name, text in (("runtime_options_string", "enable_profiling = true\n"), ("cpu_options", cpu)):
        payload = c_void_p(libc.strdup(text.encode()))
        library.call("AddOpaqueOptions", made, library.get("CreateOpaqueOptions", name.encode(), payload, libc.free))
    return made


def prepare_run(
    library: Library, environment: c_void_p, model: c_void_p, compiled: c_void_p, job: dict[str, Any], arrays: list[Any]
) -> list[Any]:
    """The arguments of `LiteRtRunCompiledModel`."""
    index = c_size_t(0)
    signature = library.get("GetModelSignature", model, index)
    while job["signature"] and text_of(library.get("GetSignatureKey", signature)) != job["signature"]:
        index = c_size_t(index.value + 1)
        signature = library.get("GetModelSignature", model, index)
    by_name = dict(zip(job["signature_inputs"], arrays))
    positions = [c_size_t(position) for position in range(len(arrays))]
    arrays = [by_name[text_of(library.get("GetSignatureInputName", signature, one))] for one in positions]
    for position, array in zip(positions, arrays):
        sizes = (c_int * array.ndim)(*array.shape)
        if array.ndim:
            library.call(
                "CompiledModelResizeInputTensorNonStrict", compiled, index, position, sizes, c_size_t(array.ndim)
            )

    def buffer(side: str, position: c_size_t, layout: Any) -> c_void_p:
        form = ctypes.create_string_buffer(ROOM)
        library.call("GetRankedTensorType", library.get(f"GetSignature{side}TensorByIndex", signature, position), form)
        ctypes.memmove(ctypes.addressof(form) + ctypes.sizeof(c_int), byref(layout), ctypes.sizeof(layout))
        needs = library.get(f"GetCompiledModel{side}BufferRequirements", compiled, index, position)
        return library.get("CreateManagedTensorBufferFromRequirements", environment, form, needs)

    inputs = []
    for position, array in zip(positions, arrays):
        layout = Layout()
        library.call("GetCompiledModelInputTensorLayout", compiled, index, position, byref(layout))
        inputs.append(buffer("Input", position, layout))
        address = c_void_p()
        library.call("LockTensorBuffer", inputs[-1], byref(address), WRITE)
        ctypes.memmove(address, array.tobytes(), array.nbytes)
        library.call("UnlockTensorBuffer", inputs[-1])
    layouts = (Layout * len(job["output_names"]))()
    library.call("GetCompiledModelOutputTensorLayouts", compiled, index, c_size_t(len(layouts)), layouts, True)
    outputs = [buffer("Output", c_size_t(position), layout) for position, layout in enumerate(layouts)]
    return [compiled, index, *counted(inputs), *counted(outputs)]


def counted(handles: list[c_void_p]) -> tuple[c_size_t, Any]:
    return c_size_t(len(handles)), (c_void_p * len(handles))(*handles)


def text_of(address: c_void_p) -> str:
    return ctypes.string_at(address).decode()


def events_of(library: Library, profiler: c_void_p) -> list[Event]:
    count = c_int()
    library.call("GetNumProfilerEvents", profiler, byref(count))
    events = (Event * count.value)()
    library.call("GetProfilerEvents", profiler, count, events)
    return list(events)
