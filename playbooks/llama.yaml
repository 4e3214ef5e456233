# Tokens a second, from llama.cpp's llama-bench: orch run playbooks/llama.yaml --inventory lab.yaml
# The device needs llama-bench on its PATH, or in its kit with the libraries that it loads. See docs/how-to/metrics.md.
jobs:
  llama:
    runtime: command
    model: ~/models/model.gguf
    options: {prompt: 128, generate: 32}  # Both count tokens.
    matrix: {threads: [2, 4]}
    launches: 6
    repeats: 2
    command: >-
      PATH="$PWD:$PATH" llama-bench --model "$ORCH_MODEL" --threads "$ORCH_OPT_THREADS"
      --n-prompt "$ORCH_OPT_PROMPT" --n-gen "$ORCH_OPT_GENERATE" --repetitions "$ORCH_REPEATS"
      --output json >llama-bench.json
    metrics:  # The file has the prompt's test first, and then that of generation.
      generate_tokens_per_s: {file: llama-bench.json, path: 1.avg_ts, unit: t/s, better: higher}
      prompt_tokens_per_s: {file: llama-bench.json, path: 0.avg_ts, unit: t/s, better: higher}
