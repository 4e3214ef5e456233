"""From one model to another, by a route of cached steps."""
