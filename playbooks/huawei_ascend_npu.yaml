# MobileNetV1 for inventory/huawei_ascend_npu.yaml. This NPU runs float models.
jobs:
  mobilenet:
    runtime: paddle-lite
    model: ~/PaddleLite-generic-demo/image_classification_demo/assets/models/mobilenet_v1_fp32_224
