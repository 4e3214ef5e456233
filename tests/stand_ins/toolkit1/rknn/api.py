"""Stands in for toolkit 1, from its guides and examples. Its file records the settings that it was given."""

import json
import shutil
import struct
from pathlib import Path

import numpy as np
from rknnlite.api import compute


class RKNN:
    def __init__(self, verbose=False):
        pass

    def config(self, target_platform, mean_values=None, std_values=None, batch_size=100, epochs=-1, **more):
        assert more.keys() <= {"reorder_channel", "quantized_dtype", "quantized_algorithm"}
        self.mean, self.std = (mean_values or [[0]])[0], (std_values or [[1]])[0]
        self.settings = {"target_platform": target_platform, "batch_size": batch_size, "epochs": epochs, **more}

    def load_onnx(self, model):
        self.source = shutil.copy(model, "loaded.onnx")
        return 0

    def build(self, do_quantization=True, dataset="dataset.txt", rknn_batch_size=-1):
        if do_quantization and any(np.isnan(np.load(name)).any() for name in Path(dataset).read_text().split()):
            print("E The dataset holds NaN")
            return -1
        self.kind = "VSI_NN_QNT_TYPE_AFFINE_ASYMMETRIC" if do_quantization else "VSI_NN_QNT_TYPE_NONE"
        return 0

    def export_rknn(self, export_path):
        tensors = [{"dtype": {"qnt_type": self.kind}}]
        text = json.dumps({**self.settings, "mean": self.mean, "std": self.std, "norm_tensor": tensors}).encode()
        Path(export_path).write_bytes(struct.pack("<8sQQQ", b"RKNN", 2, 0, len(text)) + text)
        return 0

    def init_runtime(self):
        return 0

    def inference(self, inputs, data_type="uint8"):
        return compute(self.source, inputs[0].astype(data_type), self.mean, self.std)
