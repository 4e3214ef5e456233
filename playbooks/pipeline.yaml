# One ONNX model in three precisions, and through Paddle to Paddle Lite: orch run playbooks/pipeline.yaml
# The last job installs the paddle and paddlelite toolchains (0.8 GB). docs/how-to/models.md starts from PyTorch.
defaults:
  model: builtin:mobilenet_v1
  options: {threads: 1}
jobs:
  float: {prepare: [simplify]}
  fp16: {prepare: [simplify, fp16]}
  int8: {prepare: [simplify, {quantize: dynamic}]}
  paddle-lite: {prepare: [paddle-opt]}
