"""Small `.tflite` files, written field by field so that tests need no converter."""

import flatbuffers
import numpy as np

TYPES = {"float32": 0, "int32": 2, "uint8": 3, "int8": 9}
ADD, CUSTOM, MUL, CUMSUM, L2_POOL, RANK = 0, 32, 18, 128, 12, 110


def _write(builder, value):
    """A dict is a table by field number, an array or a list a vector, and a numpy scalar a field of its type."""
    if isinstance(value, str):
        return builder.CreateString(value)
    if isinstance(value, np.ndarray):
        builder.Prep(16, value.nbytes)
        return builder.CreateNumpyVector(value)
    if isinstance(value, list):
        items = [_write(builder, item) for item in value]
        builder.StartVector(4, len(items), 4)
        for item in reversed(items):
            builder.PrependUOffsetTRelative(item)
        return builder.EndVector()
    offsets = {number: _write(builder, one) for number, one in value.items() if not isinstance(one, np.generic)}
    builder.StartObject(max(value, default=0) + 1)
    for number, one in value.items():
        if number in offsets:
            builder.PrependUOffsetTRelativeSlot(number, offsets[number], 0)
        else:
            getattr(builder, f"Prepend{one.dtype.name.capitalize()}Slot")(number, one.item(), 0)
    return builder.EndObject()


def tensor(name, shape, dtype="float32", data=None, scale=None, zero_point=0):
    fields = {0: np.int32([size or 1 for size in shape]), 1: np.int8(TYPES[dtype]), 3: name}
    fields[7] = np.int32([size or -1 for size in shape])
    if scale:
        fields[4] = {2: np.float32([scale]), 3: np.int64([zero_point])}
    return fields, None if data is None else np.full(shape, data, dtype).ravel().view("uint8")


def save_tflite(path, *graphs, signatures=()):
    """A graph is its tensors, inputs, outputs and nodes; a node is its operator, inputs and outputs.

    A signature is its key, its graph, and the tensors of its inputs and of its outputs by name.
    """
    operators = list(dict.fromkeys(node[0] for graph in graphs for node in graph[3]))
    codes = [
        {0: np.int8(CUSTOM), 1: one, 3: np.int32(CUSTOM)}
        if isinstance(one, str)
        else {0: np.int8(min(one, 127)), 3: np.int32(one)}
        for one in operators
    ]
    buffers, tables = [{}], []
    for tensors, inputs, outputs, nodes in graphs:
        for fields, data in tensors:
            if data is not None:
                fields[2] = np.uint32(len(buffers))
                buffers.append({0: data})
        steps = [{0: np.uint32(operators.index(one)), 1: np.int32(ins), 2: np.int32(outs)} for one, ins, outs in nodes]
        tables.append({0: [fields for fields, _ in tensors], 1: np.int32(inputs), 2: np.int32(outputs), 3: steps})

    def named(slots):
        return [{0: name, 1: np.uint32(slot)} for name, slot in slots.items()]

    offered = [{0: named(ins), 1: named(outs), 2: key, 4: np.uint32(graph)} for key, graph, ins, outs in signatures]
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, {0: np.uint32(3), 1: codes, 2: tables, 4: buffers, 7: offered}), b"TFL3")
    path.write_bytes(builder.Output())
    return path


def scaling(factor, shape=(1, 4)):
    return [tensor("x:0", shape), tensor("k", [4], data=factor), tensor("y:0", shape)], [0], [2], [(MUL, [0, 1], [2])]


def doubling(path, shape=(1, 4)):
    return save_tflite(path, scaling(2, shape))


def two_signatures(path):
    signatures = [(key, graph, {"value": 0}, {"product": 2}) for graph, key in enumerate(["double", "triple"])]
    return save_tflite(path, scaling(2), scaling(3, (None, 4)), signatures=signatures)


def quantized_doubling(path):
    x = tensor("x", [1, 4], "int8", scale=0.01, zero_point=-100)
    y = tensor("y", [1, 4], "int8", scale=0.04, zero_point=-20)
    return save_tflite(path, ([x, y], [0], [1], [(ADD, [0, 0], [1])]))


def two_steps(path, second=MUL):
    """x + x, then that squared, or its rank, which no delegate takes."""
    last = tensor("z", [], "int32") if second == RANK else tensor("z", [1, 4])
    nodes = [(ADD, [0, 0], [1]), (second, [1] if second == RANK else [1, 1], [2])]
    return save_tflite(path, ([tensor("x", [1, 4]), tensor("y", [1, 4]), last], [0], [2], nodes))
