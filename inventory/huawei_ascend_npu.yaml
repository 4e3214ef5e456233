# An x86 or ARM host with Ascend 310, 310P or 910 cards, and CANN installed.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/huawei_ascend_npu.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  atlas: {url: "ssh://HwHiAiUser@atlas.example", accelerator: huawei_ascend_npu, kit: paddle}
