# The built-in smoke test, which `orch run` uses when no playbook is named.
jobs:
  mobilenet:
    model: builtin:mobilenet_v1
  shell:  # proves launch and collect on devices that have no Python too
    command: uname -a > uname.txt
    collect: [uname.txt]
