# MobileNetV1 through AscendCL, for inventory/ascend.yaml. List more chips to compare them.
jobs:
  mobilenet:
    runtime: ascend
    model: builtin:mobilenet_v1
    matrix: {device_id: [0]}
