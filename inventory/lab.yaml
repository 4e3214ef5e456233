# Works as it is, on this machine. The other files here show how to add phones and boards.
playbook: ../playbooks/smoke.yaml
devices:
  this-machine: {url: "local://"}
