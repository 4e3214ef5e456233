"""What orch keeps and does on the host itself: its cache, files' hashes and threads."""
