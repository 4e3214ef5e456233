# A board with an A311D, S905D3, C308X, RK1808, RV1109, RV1126 or i.MX 8M Plus.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/verisilicon_timvx.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  vim3: {url: "ssh://khadas@vim3.example", accelerator: verisilicon_timvx, kit: paddle}
