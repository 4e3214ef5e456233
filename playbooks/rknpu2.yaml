# MobileNetV1 for inventory/rknpu2.yaml, built for each board's chip. A mask is skipped on a chip with too few cores.
jobs:
  mobilenet:
    runtime: rknn
    model: builtin:mobilenet_v1
    matrix: {core_mask: [1, 3, 7]}
