"""Whether to believe a number."""
