"""Functions that run in the toolchain's Python."""
