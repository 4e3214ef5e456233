"""Whether two models, or a model and a device, give the same outputs."""
