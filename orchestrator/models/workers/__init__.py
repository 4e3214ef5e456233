"""Functions that drive vendors' tools. They run in a toolchain's Python, and import nothing from the rest of orch."""
