# An Android phone's CPU. `orch devices` lists the serials of attached phones.
playbook: ../playbooks/paddle_cpu.yaml
kits:
  paddle: ~/Paddle-Lite  # built with: lite/tools/build_android.sh --with_benchmark=ON full_publish
devices:
  phone: {url: "adb://SERIAL", kit: paddle}
