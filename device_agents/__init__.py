"""All that runs on a device: POSIX sh, and Python 3.7+ that needs only the standard library and its engine."""
