"""From a path to a `Model`, without running any of the model's own code."""
