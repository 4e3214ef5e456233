"""What orch knows of a device, and the files and processes that it keeps there."""
