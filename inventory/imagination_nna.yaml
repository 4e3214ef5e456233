# A Linux board with a Unisoc T7510.
# Change the address, and the folders if yours are elsewhere. See docs/reference/accelerators.md.
playbook: ../playbooks/imagination_nna.yaml
kits:
  paddle:
    root: [~/Paddle-Lite, ~/PaddleLite-generic-demo]
devices:
  roc1: {url: "ssh://img@roc1.example", accelerator: imagination_nna, kit: paddle}
