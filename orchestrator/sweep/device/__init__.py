"""A device's state during a sweep."""
