"""Bringing a runtime to a device that lacks it, in an environment that needs nothing from the device but its kernel."""
