# MobileNetV1 on the CPU of a device that has no `accelerator:`, such as the one in inventory/phone.yaml.
jobs:
  mobilenet:
    runtime: paddle-lite
    model: ~/PaddleLite-generic-demo/image_classification_demo/assets/models/mobilenet_v1_fp32_224
    matrix: {threads: [1, 2, 4]}
