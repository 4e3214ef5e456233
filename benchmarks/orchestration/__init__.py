"""How long orch takes against its peers, on the test lab's real daemons: `make bench`."""
