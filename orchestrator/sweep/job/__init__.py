"""One job on one device, in three steps that can be called apart: stage, launch and judge."""
