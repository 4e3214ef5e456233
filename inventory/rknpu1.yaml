# A board with an RK3399Pro, RK1808, RV1109 or RV1126, and rknn-toolkit-lite in its Python.
# Change the address, and name a Python on the host that has rknn-toolkit 1.7. See docs/runtimes/rknn.md.
playbook: ../playbooks/rknpu1.yaml
toolchains: {rknn1: ~/venvs/rknn-toolkit}
devices:
  rk3399pro: {url: "ssh://root@BOARD", accelerator: rknpu1}
