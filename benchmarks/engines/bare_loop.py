"""`bare_loop.py RUNTIME MODEL WARMUP REPEATS` prints the median milliseconds of MobileNetV1 on one thread.

Each loop is what its runtime's manual would have you write. It uses none of orch's code.
"""

import statistics
import sys
import time

import numpy as np

IMAGE = np.random.RandomState(0).rand(1, 3, 224, 224).astype("float32")


def onnxruntime_call(model):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    feed = {session.get_inputs()[0].name: IMAGE}
    return lambda: session.run(None, feed)


def litert_call(model):
    from ai_edge_litert.interpreter import Interpreter

    interpreter = Interpreter(model, num_threads=1)
    interpreter.allocate_tensors()
    interpreter.set_tensor(interpreter.get_input_details()[0]["index"], IMAGE.transpose(0, 2, 3, 1).copy())
    return interpreter.invoke


def ncnn_call(model):
    import ncnn

    net = ncnn.Net()
    net.opt.num_threads = 1
    net.opt.use_fp16_packed = net.opt.use_fp16_storage = net.opt.use_fp16_arithmetic = False
    if net.load_param(model) or net.load_model(model.removesuffix(".param") + ".bin"):
        sys.exit(f"ncnn cannot load {model}")
    (source,), (result,) = net.input_names(), net.output_names()
    image, scores = ncnn.Mat(IMAGE[0]).clone(), ncnn.Mat()

    def call():
        extractor = net.create_extractor()
        extractor.input(source, image)
        if extractor.extract(result, scores):
            sys.exit("ncnn computed nothing")

    return call


def main(runtime, model, warmup, repeats):
    call = {"onnxruntime": onnxruntime_call, "litert": litert_call, "ncnn": ncnn_call}[runtime](model)
    times = []
    for _ in range(int(warmup) + int(repeats)):
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
    print(statistics.median(times[int(warmup) :]) * 1000)


if __name__ == "__main__":
    main(*sys.argv[1:])
