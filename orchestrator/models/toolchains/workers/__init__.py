"""What every worker shares. It runs in a toolchain's Python, and imports nothing from the rest of orch."""
