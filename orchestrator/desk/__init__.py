"""One device on a desk: describing it, diagnosing it, and replaying a stored job on it."""
