# A Linux board whose Python has numpy and onnxruntime. Login uses your ssh agent, keys and ~/.ssh/config.
playbook: ../playbooks/smoke.yaml
devices:
  board:
    url: ssh://pi@board.example
    python: ~/venv/bin/python  # on the board; leave it out to use python3
