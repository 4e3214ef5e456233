"""Installs the toolchains that tests use, in a folder that outlives them: `python -m tests.models.environments`."""

import os
from pathlib import Path

from orchestrator import registry
from tests.lab.host import CACHE

FOLDER = Path(os.environ.get("ORCH_TOOLCHAINS") or CACHE / "toolchains").expanduser().absolute()

if __name__ == "__main__":
    from orchestrator.models.toolchains.environments import Toolchains

    os.environ["ORCH_TOOLCHAINS"] = str(FOLDER)
    for name, environment in registry.toolchains().items():
        if environment.requirements:
            Toolchains({}, print).python(name)
