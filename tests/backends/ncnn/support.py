"""Small ncnn models, written as its converters write them."""

import struct

import numpy as np

QUICK = {"launches": 1, "warmup": 1, "repeats": 2}
SIZED_INPUT = "Input data 0 1 data 0=4 1=2 2=3"
# Each of the two output channels is the sum of the three input channels, times 1 or 2.
CONVOLUTION = "Convolution conv 1 1 data sums 0=2 1=1 6=6"
KERNEL = [1, 1, 1, 2, 2, 2]
FP32_WEIGHTS = struct.pack("<I", 0) + np.float32(KERNEL).tobytes()
FP16_WEIGHTS = struct.pack("<I", 0x01306B47) + np.float16(KERNEL).tobytes()


def pair(folder, *layers, weights=FP32_WEIGHTS):
    layers = layers or (SIZED_INPUT, CONVOLUTION)
    blobs = sum(int(layer.split()[3]) for layer in layers)
    (folder / "net.param").write_text("\n".join(["7767517", f"{len(layers)} {blobs}", *layers, ""]))
    (folder / "net.bin").write_bytes(weights)
    return folder / "net.param"
