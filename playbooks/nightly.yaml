# A nightly sweep: orch run playbooks/nightly.yaml --inventory lab.yaml --baseline RUN
defaults:
  launches: 10  # enough to catch a 10% slowdown among 200 jobs; see docs/how-to/regressions.md
  thermal: {wait: 5m}
jobs:
  mobilenet:
    model: builtin:mobilenet_v1
    matrix: {threads: [1, 2, 4]}
