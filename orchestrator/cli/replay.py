"""`orch replay` and `orch shell`, which take the same arguments."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from orchestrator.cli.common import JOB_FAILED, OK, InventoryFlag, StoreFlag, VerboseFlag, WaitFlag
from orchestrator.cli.job_flags import options_from

if TYPE_CHECKING:
    from orchestrator.debug.replay import StoredJob
    from orchestrator.results.store import Store

RunArgument = Annotated[str, typer.Argument(help="A run's id, a unique prefix of it, its name, or `latest`.")]
JobArgument = Annotated[
    str | None,
    typer.Argument(help="A job, such as `net` or `'net threads=2'`. Default: the only one, or the only failure."),
]
DeviceFlag = Annotated[
    str | None, typer.Option("--device", "-d", metavar="NAME_OR_URL", help="Where to run it. Default: where it ran.")
]
FromFlag = Annotated[
    str | None, typer.Option("--from", metavar="NAME", help="Whose result to take, if not --device's.")
]
FileFlag = Annotated[list[Path] | None, typer.Option("--file", help="Add or replace a file, to try a fix.")]
EnvFlag = Annotated[list[str] | None, typer.Option("--env", metavar="NAME=VALUE", help="Set a variable, to try a fix.")]


def replay(
    run: RunArgument = "latest",
    job: JobArgument = None,
    device: DeviceFlag = None,
    origin: FromFlag = None,
    file: FileFlag = None,
    env: EnvFlag = None,
    export: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Run nothing; write a .tar.gz that reproduces the job without orch."),
    ] = None,
    inventory: InventoryFlag = None,
    wait: WaitFlag = "1h",
    store: StoreFlag = None,
    _verbose: VerboseFlag = False,
) -> None:
    """Run a stored job again, with exactly its files and settings, and watch its output.

    Example: orch replay latest mobilenet --device mate30
    """
    from orchestrator.api.values import seconds
    from orchestrator.debug import export as exporting
    from orchestrator.debug import replay as replaying
    from orchestrator.reports.terminal.progress import notices
    from orchestrator.results.store import Store

    with Store(store) as opened:
        stored = _load(opened, run, job, origin, device, file, env)
        if export:
            withheld = exporting.export(stored, export)
            where, how = ("", " adb") if stored.recipe.device["url"].startswith("adb:") else (" on the device", "")
            print(f"wrote {export}; unpack it{where} and run: sh {exporting.FOLDER}/reproduce.sh{how}")
            if needed := stored.recipe.bundle.secret_env:
                print(f"it holds no secret_env value, so export these first: {', '.join(needed)}")
            if withheld:
                print(f"left out as possible secrets: {', '.join(withheld)}")
            return
        target = stored.device(device, inventory)
        observer = notices()
        observer.notice(target.name, f"replaying {stored.result.job} of run {stored.run.run_id}")
        status = replaying.replay(stored, target, opened, observer, seconds(wait), _show)
    observer.notice(target.name, f"it exited with status {status}")
    raise typer.Exit(JOB_FAILED if status else OK)


def shell(
    run: RunArgument = "latest",
    job: JobArgument = None,
    device: DeviceFlag = None,
    origin: FromFlag = None,
    file: FileFlag = None,
    env: EnvFlag = None,
    inventory: InventoryFlag = None,
    wait: WaitFlag = "1h",
    store: StoreFlag = None,
    _verbose: VerboseFlag = False,
) -> None:
    """Open a terminal in a stored job's folder on its device, with its files and variables in place.

    Example: orch shell latest mobilenet
    """
    from orchestrator.api.values import seconds
    from orchestrator.debug.replay import open_shell
    from orchestrator.reports.terminal.progress import notices
    from orchestrator.results.store import Store

    with Store(store) as opened:
        stored = _load(opened, run, job, origin, device, file, env)
        open_shell(stored, stored.device(device, inventory), opened, notices(), seconds(wait))


def _load(
    store: Store,
    run: str,
    job: str | None,
    origin: str | None,
    device: str | None,
    files: list[Path] | None,
    env: list[str] | None,
) -> StoredJob:
    from orchestrator.debug.choosing import choose_result
    from orchestrator.debug.replay import StoredJob

    found = store.load(run)
    return StoredJob.load(store, found, choose_result(found, job, origin, device), files or [], options_from(env))


def _show(output: bytes) -> None:
    sys.stdout.buffer.write(output)
    sys.stdout.buffer.flush()
