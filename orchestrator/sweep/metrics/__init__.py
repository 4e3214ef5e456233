"""A job's own metrics, from the files and logs of each launch."""
