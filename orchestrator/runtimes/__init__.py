"""What a runtime is, and the parts that runtimes share. The runtimes themselves are in the backends."""
