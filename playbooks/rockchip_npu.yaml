# MobileNetV1 for inventory/rockchip_npu.yaml. This NPU runs only fully quantized models.
jobs:
  mobilenet:
    runtime: paddle-lite
    model: ~/PaddleLite-generic-demo/image_classification_demo/assets/models/mobilenet_v1_int8_224_per_layer
