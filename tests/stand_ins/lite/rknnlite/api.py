"""Stands in for RKNNLite, from its source: it logs failures, and takes only NHWC.

It computes the ONNX model named by SOURCE, after the mean and std in the .rknn file. TOOLKIT is its generation, FAIL
names a call that fails, and LOG is what it then says. SAY is logged when a core mask is set, and an inference lasts
DELAY_S. Each call is noted in `calls`.
"""

import ast
import os
import re
import time
from pathlib import Path

import numpy as np
import onnxruntime

OLD = os.environ.get("TOOLKIT") == "1"


def fails(call, detail=""):
    with open("calls", "a") as file:
        print(f"{call} {detail}".strip(), file=file)
    if os.environ.get("FAIL") == call:
        print(os.environ.get("LOG", ""))
        return True
    return False


def compute(source, images, mean, std):
    session = onnxruntime.InferenceSession(source)
    (declared,) = session.get_inputs()
    normalised = ((images - np.array(mean)) / np.array(std)).astype("uint8" if "uint8" in declared.type else "float32")
    if declared.shape[1] == 3:
        normalised = normalised.transpose(0, 3, 1, 2)
    each = [session.run(None, {declared.name: one[None]}) for one in normalised]
    return [np.concatenate(outputs) for outputs in zip(*each, strict=True)]


class RKNNLite:
    def __init__(self, verbose=False):
        self.logs_layers = verbose  # The real one overwrites RKNN_LOG_LEVEL.

    def load_rknn(self, path):
        data = Path(path).read_bytes()
        found = (re.search(rb"['\"]%b['\"]: (\[.*?\])" % key, data) for key in (b"mean", b"std"))
        self.mean, self.std = (ast.literal_eval(one[1].decode()) for one in found)
        return -fails("load_rknn")

    def init_runtime(self, target=None, **settings):
        if target or (OLD and settings) or settings.keys() - {"core_mask"}:
            raise TypeError(f"the board's RKNNLite was given {target or settings}")
        if settings:
            print(os.environ.get("SAY", ""))
        return -fails("init_runtime", settings.get("core_mask", ""))

    def inference(self, inputs, data_type=None, data_format=None, inputs_pass_through=None):
        (images,) = inputs
        if OLD:  # it reads the bytes as the type that it is told
            images = np.frombuffer(images.tobytes(), data_type or "uint8")[: images.size].reshape(images.shape)
        if fails("inference", images.dtype) or images.shape[3] != 3:
            return None
        time.sleep(float(os.environ.get("DELAY_S", "0")))
        if self.logs_layers:
            print(Path(__file__).parents[2].joinpath("rknn_layers.txt").read_text())
        return compute(os.environ["SOURCE"], images, self.mean, self.std)

    def get_sdk_version(self):
        return "RKNN VERSION:\n  API: 2.3.2 (stand-in)\n  DRV: 0.9.6"

    def release(self):
        fails("release")
