"""LiteRT's own `benchmark_model`, from a kit. It is how a phone's GPU and NPU are reached."""
