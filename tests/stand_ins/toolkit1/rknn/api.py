"""Stands in for toolkit 1.7.5, from its guides and examples. Its file records the settings that it was given."""

import json
import struct
from pathlib import Path

import numpy as np
import onnx


class RKNN:
    def __init__(self, verbose=False):
        pass

    def config(self, target_platform, mean_values=None, std_values=None, batch_size=100, epochs=-1, **more):
        assert more.keys() <= {"reorder_channel", "quantized_dtype", "quantized_algorithm", "optimization_level"}
        self.mean, self.std = (mean_values or [[0]])[0], (std_values or [[1]])[0]
        self.settings = {"target_platform": target_platform, "batch_size": batch_size, "epochs": epochs, **more}

    def load_onnx(self, model):
        source = onnx.load(model)
        if source.opset_import[0].version > 12 or source.ir_version > 6:
            print("E Unsupport onnx opset or IR version, need <= 12!")
            return -1
        self.size = [dim.dim_value for dim in reversed(source.graph.input[0].type.tensor_type.shape.dim)]
        return 0

    def build(self, do_quantization=True, dataset="dataset.txt", rknn_batch_size=-1):
        samples = [np.load(name) for name in Path(dataset).read_text().split()] if do_quantization else []
        assert all(sample.shape[-1] == self.size[2] for sample in samples), "the samples are not NHWC"
        if any(np.isnan(sample).any() for sample in samples):
            print("E The dataset holds NaN")
            return -1
        kind, storage = ("AFFINE_ASYMMETRIC", "UINT8") if do_quantization else ("NONE", "FLOAT16")
        self.dtype = {"qnt_type": f"VSI_NN_QNT_TYPE_{kind}", "vx_type": f"VSI_NN_TYPE_{storage}"}
        return 0

    def export_rknn(self, export_path):
        tensors = [{"tensor_id": 0, "size": self.size, "dtype": self.dtype}]
        graph = [{"left": "input", "left_tensor_id": 0, "right": "norm_tensor", "right_tensor_id": 0}]
        parts = {"mean": self.mean, "std": self.std, "norm_tensor": tensors, "graph": graph}
        text = json.dumps({**self.settings, **parts, "ori_network_platform": "onnx"}).encode()
        Path(export_path).write_bytes(struct.pack("<8sQQQ", b"RKNN", 2, 0, len(text)) + text)
        return 0

    def init_runtime(self):
        print("E There is no simulator, so a target is needed")
        return -1
