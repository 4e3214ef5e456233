"""The Python agent as one zip application, with a plug-in's engine inside if the job has one."""

from __future__ import annotations

import py_compile
import sys
import tempfile
import zipfile
from functools import cache
from importlib import resources
from pathlib import Path, PurePosixPath

from orchestrator.host.cache import cached, key_of
from orchestrator.models.toolchains.worker_code import imports_of, packages_of, worker_files
from orchestrator.registry import MissingPlugin

_MAIN = "import sys\nfrom device_agents.agent import main\nsys.exit(main())\n"
_FOR_ENGINES = "orchestrator.plugin.engine"


def agent_archive(engine: str) -> Path:
    """It has the same bytes for the same sources and version of Python."""
    module, _, class_name = engine.partition(":")
    sources = _agent_sources() | (_engine_sources(module) if class_name else {})

    def write(folder: Path) -> None:
        # It is not compressed, because a small Python may lack zlib.
        with zipfile.ZipFile(folder / "agent.pyz", "w") as archive:
            for name, text in sources.items():
                archive.writestr(zipfile.ZipInfo(name), text)
            for name, text in _agent_sources().items():
                archive.writestr(zipfile.ZipInfo(f"{name}c"), _bytecode(name, text))

    return cached("agent", key_of(sources, sys.implementation.cache_tag), write) / "agent.pyz"


def _bytecode(name: str, text: str) -> bytes:
    """It spares a device with the host's version of Python from compiling at each launch. Others use the source."""
    with tempfile.TemporaryDirectory() as folder:
        source, compiled = Path(folder, "source"), Path(folder, "compiled")
        source.write_text(text, encoding="utf-8")
        mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
        py_compile.compile(str(source), str(compiled), f"agent.pyz/{name}", True, optimize=0, invalidation_mode=mode)
        return compiled.read_bytes()


@cache
def _agent_sources() -> dict[str, str]:
    package = Path(str(resources.files("device_agents")))
    modules = {path.relative_to(package.parent).as_posix(): path for path in sorted(package.rglob("*.py"))}
    return {"__main__.py": _MAIN, **{name: path.read_text(encoding="utf-8") for name, path in modules.items()}}


@cache
def _engine_sources(module: str) -> dict[str, str]:
    """An engine travels as a worker does: with the modules that it imports, and with no `__init__.py` of the host's."""
    try:
        files = {
            file.relative_to(package.parent).as_posix(): file
            for package in packages_of(module)
            for file in worker_files(module)
            if file.is_relative_to(package)
        }
    except SyntaxError as error:
        raise MissingPlugin(f"the engine {module} is not valid Python: {error}", "Mend the plug-in.") from error
    if f"{module.replace('.', '/')}.py" not in files:
        fix = 'Name it as "package.module:Class", where the module is a .py file in the plug-in\'s package.'
        raise MissingPlugin(f"the source of the engine {module} was not found", fix)
    for name, file in files.items():
        for imported in imports_of(file, ".".join(PurePosixPath(name).parent.parts)):
            if imported.partition(".")[0] == "orchestrator" and not _is_for_engines(imported):
                problem = f"the engine's {name} imports {imported}, which a device does not have"
                raise MissingPlugin(problem, f"Of orch, it may import only {_FOR_ENGINES}.")
    folders = (folder for name in files for folder in list(PurePosixPath(name).parents)[:-1])
    sources = {name: file.read_text(encoding="utf-8") for name, file in files.items()}
    return {f"{folder}/__init__.py": "" for folder in folders} | sources


def _is_for_engines(imported: str) -> bool:
    """`from orchestrator.plugin import engine` names the package too."""
    return imported == "orchestrator.plugin" or f"{imported}.".startswith(f"{_FOR_ENGINES}.")
