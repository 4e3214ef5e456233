"""Environments that the product's own command fetches, before the tests lose their network."""

import os
import shutil
import sys
from pathlib import Path

from orchestrator import registry
from orchestrator.host.cache import key_of
from tests.lab.host import CACHE, cached, output_of

SOURCE = Path(__file__).parents[2] / "orchestrator/devices/provision"
FLAGS = [[], ["--platform", "linux-armv7"], ["--runtime", "rknn"]]


def fetch():
    return cached(f"environments-{_key('onnxruntime', 'rknn')}", _provision) / "environments"


def fetch_for_the_phone(runtime):
    """One more runtime's, for x86-64 alone. It has its own folder, so that adding one rebuilds no other."""
    flags = ["--runtime", runtime, "--platform", "linux-x86_64"]
    return cached(f"{runtime}-environment-{_key(runtime)}", lambda folder: _run(flags, folder)) / "environments"


def _key(*runtimes):
    """Environments are built again whenever the code that builds them changes."""
    code = [path.read_text() for path in sorted(SOURCE.glob("*.py")) if path.stem not in ("choice", "fitness")]
    pins = [(one.wheels, one.debian, one.unused) for one in map(registry.device_packages().get, runtimes)]
    return key_of(code, pins)[:8]


def _provision(folder):
    older = sorted((one for one in CACHE.glob("environments-*") if one.is_dir()), key=lambda one: one.stat().st_mtime)
    for one in older[:-3]:
        shutil.rmtree(one, ignore_errors=True)
    for flags in FLAGS:
        _run(flags, folder)


def _run(flags, cache):
    output_of(sys.executable, "-m", "orchestrator", "provision", *flags, env={**os.environ, "ORCH_CACHE": str(cache)})
