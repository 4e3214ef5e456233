"""The `orch` command. Each subcommand imports what it needs when it runs, which keeps `--help` quick."""

from __future__ import annotations

import atexit
import copy
import gc
import os
import sys
from contextlib import suppress
from typing import Annotated

import typer

from orchestrator.cli import (
    baseline,
    bench,
    clean,
    compare,
    devices,
    diverge,
    doctor,
    execute,
    history,
    init,
    model,
    provision,
    replay,
    report,
    run,
    runs,
    schema,
    show,
    toolchain,
    tune,
)
from orchestrator.cli.common import BAD_INPUT, JOB_FAILED, StoreFlag, VerboseFlag, print_json
from orchestrator.cli.signals import interrupt_on_signals
from orchestrator.cli.streams import flush_stdout, forgive_stderr
from orchestrator.errors import InputError, OrchError
from orchestrator.reports.words import printable

app = typer.Typer(
    name="orch",
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
_SETTING_UP = (init.init, devices.devices, doctor.doctor, provision.provision, schema.schema)
_HISTORY = (runs.runs, show.show, compare.compare, history.history, report.report, clean.clean)
_MEASURING = (run.run, bench.bench, tune.tune)
for command in (*_MEASURING, *_SETTING_UP, *_HISTORY, replay.replay, replay.shell, diverge.diverge):
    app.command()(command)
# Whatever follows the command's first word is the command's, even if it looks like one of orch's options.
app.command("exec", context_settings={"allow_interspersed_args": False})(execute.execute)
app.add_typer(baseline.app)
app.add_typer(model.app)
app.add_typer(toolchain.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"orch {version('orch')}")
        raise typer.Exit


@app.callback()
def _orch(
    store: StoreFlag = None,
    _verbose: VerboseFlag = False,
    _version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Benchmark neural networks on phones and NPU boards, and know whether to believe the number."""
    if store:
        os.environ["ORCH_STORE"] = str(store)


def main() -> None:
    forgive_stderr()
    # Imports make many objects and no garbage, and the last collection at exit only delays it.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    with interrupt_on_signals():
        _run_command()


def _app_for(arguments: list[str]) -> typer.Typer:
    """Typer works out the flags of every command that it has, so it is given only the one that is asked for."""
    for one in app.registered_commands:
        if one.callback and arguments[:1] == [one.name or one.callback.__name__]:
            narrowed = copy.copy(app)
            narrowed.registered_commands = [one]
            narrowed.registered_groups = []
            return narrowed
    return app


def _run_command() -> None:
    try:
        try:
            _app_for(sys.argv[1:])(prog_name="orch")
        finally:
            flush_stdout()
    except OrchError as error:
        _fail(error)
    except OSError as error:
        _fail(OrchError(str(error), "Check that file's permissions, and the disk's free space."))
    except UnicodeEncodeError as error:
        fix = "Rename the file or folder in UTF-8." if error.encoding == "utf-8" else "Export PYTHONUTF8=1."
        _fail(OrchError(f"a name cannot be written in {error.encoding}", fix))


def _fail(error: OrchError) -> None:
    # A converter may find the input at fault only once it runs.
    bad_input = isinstance(error, InputError) or getattr(error, "refused", False)
    print(printable(f"error: {error}"), file=sys.stderr)
    if "--json" in sys.argv:
        code = "bad-input" if bad_input else getattr(error, "code", "host-error")
        with suppress(OSError):  # Stdout may be the very thing that failed.
            print_json({"error": {"code": code, "message": error.message, "fix": error.fix}})
        with suppress(OSError):
            flush_stdout()
    sys.exit(BAD_INPUT if bad_input else JOB_FAILED)
