# A quick check that needs no download: MobileNetV1 on the CPU of every device that has Python.
jobs:
  mobilenet:
    model: builtin:mobilenet_v1
    matrix: {threads: [1, 2]}
