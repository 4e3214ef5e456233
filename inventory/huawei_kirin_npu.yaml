# A phone with a Kirin 810, 820, 985, 990 or 9000. Its NPU needs root: run `adb root` first.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/huawei_kirin_npu.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  kirin-phone: {url: "adb://SERIAL", accelerator: huawei_kirin_npu, kit: paddle}
