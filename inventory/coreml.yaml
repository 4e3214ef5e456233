# A Mac whose Python has coremltools. Change the address; on the Mac itself, write local:// and leave 'python' out.
# See docs/runtimes/coreml.md.
playbook: ../playbooks/coreml.yaml
devices:
  mac: {url: "ssh://USER@MAC", python: ~/venvs/coreml/bin/python}
