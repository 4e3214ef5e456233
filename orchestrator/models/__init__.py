"""Models on the host: reading them, building them and making their inputs."""
