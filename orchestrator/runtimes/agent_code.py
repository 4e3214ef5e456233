"""The Python agent as one zip application, with a plug-in's engine inside if the job has one."""

from __future__ import annotations

import zipfile
from functools import cache
from importlib import resources
from pathlib import Path, PurePosixPath

from orchestrator.host.cache import cached, key_of
from orchestrator.models.toolchains.worker_code import packages_of, worker_files
from orchestrator.registry import MissingPlugin

_MAIN = "import sys\nfrom device_agents.agent import main\nsys.exit(main())\n"


def agent_archive(engine: str) -> Path:
    """It has the same bytes for the same sources."""
    module, _, class_name = engine.partition(":")
    sources = _agent_sources() | (_engine_sources(module) if class_name else {})

    def write(folder: Path) -> None:
        # It is not compressed, because a small Python may lack zlib.
        with zipfile.ZipFile(folder / "agent.pyz", "w") as archive:
            for name, text in sources.items():
                archive.writestr(zipfile.ZipInfo(name), text)

    return cached("agent", key_of(sources), write) / "agent.pyz"


@cache
def _agent_sources() -> dict[str, str]:
    package = Path(str(resources.files("device_agents")))
    modules = {path.relative_to(package.parent).as_posix(): path for path in sorted(package.rglob("*.py"))}
    return {"__main__.py": _MAIN, **{name: path.read_text(encoding="utf-8") for name, path in modules.items()}}


@cache
def _engine_sources(module: str) -> dict[str, str]:
    """An engine travels as a worker does: with the modules that it imports, and with no `__init__.py` of the host's."""
    sources = {
        file.relative_to(package.parent).as_posix(): file.read_text(encoding="utf-8")
        for package in packages_of(module)
        for file in worker_files(module)
        if file.is_relative_to(package)
    }
    if f"{module.replace('.', '/')}.py" not in sources:
        fix = 'Name it as "package.module:Class", where the module is a .py file in the plug-in\'s package.'
        raise MissingPlugin(f"the source of the engine {module} was not found", fix)
    folders = (folder for name in sources for folder in list(PurePosixPath(name).parents)[:-1])
    return {f"{folder}/__init__.py": "" for folder in folders} | sources
