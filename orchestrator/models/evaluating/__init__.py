"""Accuracy over a data set: reading the data, cutting it into chunks, and scoring the answers."""
