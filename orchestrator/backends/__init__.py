"""One package for each vendor. The rest of orch finds them only through `orchestrator.registry`."""
