"""Each engine's latency in orch, against a bare loop."""
