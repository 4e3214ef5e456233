"""Running vendors' tools, each in a Python environment of its own."""
