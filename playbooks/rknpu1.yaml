# MobileNetV1 for inventory/rknpu1.yaml, built for each board's chip.
jobs:
  mobilenet:
    runtime: rknn
    model: builtin:mobilenet_v1
