"""These run in the tensorflow toolchain."""
