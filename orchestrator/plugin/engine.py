"""What a plug-in's engine may use. It travels to the device with the engine, and runs on Python 3.7 or later."""

from device_agents.engines import Engine, EngineError, failing_as, load_tensor, save_array, save_tensor

__all__ = ["Engine", "EngineError", "failing_as", "load_tensor", "save_array", "save_tensor"]
