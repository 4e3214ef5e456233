"""The tensors that a model is given."""
