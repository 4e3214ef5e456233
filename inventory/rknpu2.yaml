# A board with an RK3562, RK3566, RK3568, RK3576 or RK3588, and rknn-toolkit-lite2 in its Python.
# Change the address. See docs/runtimes/rknn.md.
playbook: ../playbooks/rknpu2.yaml
devices:
  rk3588: {url: "ssh://root@BOARD", accelerator: rknpu2}
