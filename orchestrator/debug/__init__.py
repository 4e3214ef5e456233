"""Looking after devices: describing, diagnosing and cleaning them, and replaying a stored job."""
