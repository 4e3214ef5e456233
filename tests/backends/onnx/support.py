import onnxruntime


def as_ort(model):
    """The model as ONNX Runtime itself saves it."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(model.with_suffix(".ort"))
    onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return model.with_suffix(".ort")
