"""What to send to a device: a job's files, its variables and its command."""
