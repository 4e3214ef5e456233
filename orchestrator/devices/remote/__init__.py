"""What orch keeps on a device and does there: the cache, the lease, launches and sensors."""
