# A host with Ascend cards, or a developer board, with CANN and Python 3.7 or later. It needs no kit.
# Change the address. See docs/runtimes/ascend.md.
playbook: ../playbooks/ascend.yaml
devices:
  atlas: {url: "ssh://HwHiAiUser@atlas.example"}
