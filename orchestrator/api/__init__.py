"""The public functions. The commands of the same purpose parse their flags, call these, and print."""
