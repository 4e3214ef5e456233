"""One long sweep under faults, and an audit of what it left."""
