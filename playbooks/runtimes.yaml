# MobileNetV1 on four runtimes, each in fp32 on one thread, with its outputs checked against the same source model.
# The first run installs the converters, which take about 3 GB. docs/runtimes/README.md says how to read and vary it.
jobs:
  mobilenet:
    model: builtin:mobilenet_v1
    matrix: {runtime: [onnxruntime, litert, ncnn, paddle-lite]}
