"""The cases that run only when they are asked for. Their rows are as in cases.py, but some have no target."""

import json
import shutil
import sqlite3
import statistics
import subprocess
import sys
from contextlib import closing

from benchmarks.orchestration import peers
from benchmarks.orchestration.cases import FEW_JOBS, MANY_JOBS, orch_and_rsync, slope_ms
from benchmarks.orchestration.cut_link import cut_link
from benchmarks.orchestration.rig import ORCH, against
from benchmarks.pairs import paired
from tests.support import doubling_model

COPIED_COLUMNS = {
    "runs": "NULL, ?, state, started_at, finished_at, inventory, playbook, planned",
    "results": "?, position, device, job, params, status, avg_ms, document",
}


def slower_peers(rig):
    boards, bundle = rig.boards(8), rig.bundle()
    shutil.make_archive(bundle, "tar", bundle.parent, bundle.name)
    slower = {
        "orch": orch_and_rsync(rig, boards, bundle)["orch"],
        "the shell recipe": peers.in_parallel(peers.shell_recipe, boards, bundle),
        "Ansible": peers.ansible(rig.ansible, boards, bundle, rig.folder),
    }
    yield from against("8 ssh devices, cold", rig.race(slower, lambda: rig.wipe(boards), rig.few), {})


def slow_link(rig):
    board = rig.behind_slow_link(rig.boards(1)[0], 20)
    commands = orch_and_rsync(rig, [board], rig.bundle())
    cold, warm = rig.race(commands, lambda: rig.wipe([board])), rig.race(commands)
    # The recipe starts with rm -rf, so it is the same cold and warm.
    recipe = rig.race({"the shell recipe": peers.shell_recipe(board, rig.bundle())}, lambda: None, rig.few)
    for name, timings in {"cold": cold, "warm": warm}.items():
        yield from against(f"1 ssh device, 20 ms link, {name}", timings | recipe, {"rsync": 1, "the shell recipe": 0.2})


def round_trips(rig):
    """How much the time added to a job rises over a slow link."""
    board, bundle = rig.boards(1)[0], rig.bundle(seconds=0)

    def added_ms(entry, changing):
        counts = (FEW_JOBS, MANY_JOBS)
        commands = {jobs: rig.orch_run({"board": entry}, bundle, jobs, changing=changing) for jobs in counts}
        return slope_ms(*rig.race(commands).values())

    for job, changing in (("warm job", False), ("warm job with other files than the last", True)):
        near, far = (added_ms(each.entry, changing) for each in (board, rig.behind_slow_link(board, 20)))
        yield f"Round trips per {job}, against 3", f"({far:.0f} - {near:.0f} ms) / 20 ms", (far - near) / 20 / 3, 1


def scale(rig):
    (board,) = rig.boards(1)
    bundles = {
        "1 GB": rig.bundle(megabytes=1000),
        "100 MB": rig.bundle(),
        "10,000 files": rig.bundle(large=0, small=10_000),
        "1,000 files": rig.bundle(large=0, small=1000),
    }
    commands = {name: rig.orch_run({"board": board.entry}, bundle) for name, bundle in bundles.items()}
    timings = rig.race(commands, lambda: rig.wipe([board]), rig.few)
    for large, small in (("1 GB", "100 MB"), ("10,000 files", "1,000 files")):
        yield from against(f"Cold, {large}", {"orch": timings[large], small: timings[small]}, {small: 12})
    large, small = timings["1 GB"].memory_mb, timings["100 MB"].memory_mb
    yield "The host's memory, 1 GB against 100 MB", f"{large:.0f} MB / {small:.0f} MB", large / small, 1.1


def start_up(rig):
    commands = {"orch": f"{ORCH} --help", "`import typer`": f"{sys.executable} -c 'import typer'"}
    yield from against("`orch --help`", rig.race(commands, rounds=3 * rig.rounds), {"`import typer`": 4})


def large_store(rig):
    """One real run of 100 results, copied until the store has the size."""
    rig.wipe([])
    rig.time(rig.orch_run({"here": "local://"}, rig.bundle(0, 0, seconds=0), 100))
    for name, runs in (("small", 10), ("large", 1000)):
        (rig.folder / name).mkdir()
        with closing(sqlite3.connect(shutil.copy(rig.folder / "store/orch.db", rig.folder / name))) as db, db:
            (real,) = db.execute("SELECT run_id FROM runs").fetchone()
            for number in range(1, runs):
                for table, columns in COPIED_COLUMNS.items():
                    copy = f"INSERT INTO {table} SELECT {columns} FROM {table} WHERE run_id = ?"
                    db.execute(copy, (f"copy-{number}-", real))
    for command in ("show latest", "compare copy-5- latest"):
        timings = rig.race({"orch": f"{ORCH} {command} --store large", "1,000": f"{ORCH} {command} --store small"})
        yield from against(f"`orch {command.split()[0]}` with 100,000 results", timings, {"1,000": 2})


def large_run(rig):
    """One real result of a model job, copied until its run has 5,000."""
    rig.wipe([])
    rig.time(f"{ORCH} bench {doubling_model(rig.folder / 'tiny.onnx')} --device local://")
    columns = "run_id, ?, device, job, params, status, avg_ms, document"
    with closing(sqlite3.connect(rig.folder / "store/orch.db")) as db, db:
        copy = f"INSERT INTO results SELECT {columns} FROM results WHERE position = 0"
        db.executemany(copy, [(position,) for position in range(1, 5000)])
    (timing,) = rig.race({"orch": f"{ORCH} show"}).values()
    yield "`orch show` on a run of 5,000 results, against 2 s", f"{timing.seconds:.2f} s", timing.seconds / 2, 1


def provisioned(rig):
    """One board, with a provisioned ONNX Runtime and with the same version that pip put in the host's Python."""
    from orchestrator.backends.onnx.builtin import mobilenet_v1

    (board,) = rig.boards(1)
    rig.wipe([board])
    shutil.copytree(rig.environments, rig.folder / "cache/environments")
    for name, keys in {"brought": {"provision": "always"}, "own": {"python": sys.executable}}.items():
        (rig.folder / name).write_text(json.dumps({"devices": {"board": {**board.entry, **keys}}}, default=str))

    def result(inventory, *flags):
        command = [ORCH, "bench", "-i", rig.folder / inventory, "--launches=1", "--threads=1", "--json", *flags]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)["results"][0]

    def in_turns(count, *flags):
        orders = [("brought", "own"), ("own", "brought")] * (count // 2)
        return [{name: result(name, *flags) for name in order} for order in orders]

    tiny = doubling_model(rig.folder / "tiny.onnx")
    first = result("brought", tiny)
    assert first["versions"]["onnxruntime"] == result("own", tiny)["versions"]["onnxruntime"], "update the pin"
    size = int(subprocess.check_output(["du", "-sk", board.home / ".orch/cache"]).split()[0]) * 1024 / 1e6
    yield "A provisioned runtime on the device, against 130 MB", f"{size:.0f} MB", size / 130, 1

    pairs = in_turns(4 * rig.rounds, tiny)
    pushed = sum(pair["brought"]["bytes_pushed"] for pair in pairs)
    added = 1000 * statistics.median(pair["brought"]["duration_s"] - pair["own"]["duration_s"] for pair in pairs)
    yield "Bytes that warm provisioned jobs push", str(pushed), pushed, 0
    yield "Time that it adds to a warm job, against 50 ms", f"{added:.0f} ms", added / 50, 1

    pairs = in_turns(12 * rig.rounds, mobilenet_v1(), "--repeats=30", "--no-check")
    brought, own = ([pair[name]["latency_ms"]["avg"] for pair in pairs] for name in ("brought", "own"))
    yield "Its latency, against the same version from pip", *paired(brought, own), 1.02


OTHER_CASES = {
    case.__name__: case
    for case in (
        slower_peers,
        slow_link,
        cut_link,
        round_trips,
        scale,
        start_up,
        large_store,
        large_run,
        provisioned,
    )
}
