# An A311D or C308X under Linux, or an S905D3 under Android. verisilicon_timvx is its successor.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/amlogic_npu.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  a311d: {url: "ssh://root@a311d.example", accelerator: amlogic_npu, kit: paddle}
  s905d3: {url: "adb://SERIAL", accelerator: amlogic_npu, kit: paddle}
