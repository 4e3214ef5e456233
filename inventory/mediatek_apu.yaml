# An Android device with an MT8168 or MT8175.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/mediatek_apu.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  mt8168: {url: "adb://SERIAL", accelerator: mediatek_apu, kit: paddle}
