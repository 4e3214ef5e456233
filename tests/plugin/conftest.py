import importlib
import sys

import pytest

from orchestrator import registry
from orchestrator.models.toolchains import worker_code
from orchestrator.runtimes import agent_code
from tests.plugin.support import install


def forget_plugins():
    importlib.invalidate_caches()
    for module in (registry, worker_code, agent_code):
        for value in vars(module).values():
            if hasattr(value, "cache_clear"):
                value.cache_clear()


@pytest.fixture
def plug_in(tmp_path, monkeypatch):
    """`plug_in(name, **modules)` installs one for this process alone, so that no device's Python has it."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.syspath_prepend(site)

    def add(name, **modules):
        install(site, name, **modules)
        forget_plugins()

    yield add
    sys.path.remove(str(site))
    for name in [name for name in sys.modules if (site / name.partition(".")[0]).is_dir()]:
        del sys.modules[name]
    forget_plugins()
