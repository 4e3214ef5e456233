"""A small image model, a synthetic `.rknn` file for it, and lab devices that pass for Rockchip boards."""

import json
import struct
from pathlib import Path

import numpy as np
from onnx import helper

from tests.lab.host import put
from tests.support import save_onnx

STAND_INS = Path(__file__).parents[2] / "stand_ins"
SHAPE = (1, 3, 4, 2)
PIXELS = np.arange(24, dtype="uint8").reshape(1, 4, 2, 3)
GAINS = np.array([1, -2, 3], "float32").reshape(1, 3, 1, 1)
ANSWER = PIXELS.transpose(0, 3, 1, 2) * GAINS


def source_model(folder, opset=12):
    """Each channel has its own gain, so that a wrong layout shows."""
    nodes = [helper.make_node("Mul", ["x", "gains"], ["y"])]
    ends = {"x": ("FLOAT", SHAPE)}, {"y": ("FLOAT", SHAPE)}
    return save_onnx(folder / "net.onnx", nodes, *ends, {"gains": GAINS}, opset)


def rknn_bytes(chip="rk3588", method="", shapes=(SHAPE,), *, early=False):
    """It is int8 with a `method`, and dynamic with several `shapes`. An `early` one has no notes on its input."""
    end = {"idx": 0, "shape": list(shapes[0]), "layout": "nchw", "dtype": "float32"}
    attrs = {"x": {**end, "is_output": False, "mean": [0], "std": [1]}, "y": {**end, "is_output": True}}
    dynamic = {name: list(map(list, shapes)) for name in "xy" if len(shapes) > 1}
    notes = {"attrs": {"y": attrs["y"]}} if early else {"attrs": attrs, "dynamic_shapes": dynamic}
    dtype = {"qnt_method": method, "vx_type": "int8" if method else ""}
    tensors = [{"tensor_id": n, "url": name, "size": shapes[0], "dtype": dtype} for n, name in enumerate("yx")]
    links = [{"left": side, "left_tensor_id": 0, "right_tensor_id": n} for n, side in enumerate(["output", "input"])]
    description = {"target_platform": [chip], "norm_tensor": tensors, "graph": links}
    graph, text = repr(notes).encode() + b"\0", json.dumps(description).encode()
    return struct.pack("<8sQQ40x", b"RKNN", 6, len(graph)) + graph + struct.pack("<Q", len(text)) + text


def as_board(device, chip, **env):
    """The inventory entry of a lab device that now has this chip, and the stand-in for RKNNLite."""
    put(device.sys / "firmware/devicetree/base/compatible", f"lab,board\0rockchip,{chip}\0")
    return {**device.entry, "env": {"PYTHONPATH": str(STAND_INS / "lite"), **env}}


def calls(result):
    return Path(result.artifacts, "calls").read_text().splitlines()
