# A board with an RK1808, RK1806, RV1109 or RV1126. verisilicon_timvx is its successor.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/rockchip_npu.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  rk1808: {url: "adb://SERIAL", accelerator: rockchip_npu, kit: paddle}
