"""The main cases. Each yields rows: what was measured, the figures, the ratio, and its target."""

import json
import statistics
import sys
from contextlib import closing

from benchmarks.orchestration import peers
from benchmarks.orchestration.rig import Board, against
from tests.lab import adb
from tests.lab.bad_link import BadLink

FEW_JOBS, MANY_JOBS = 5, 45


def eight_boards(rig):
    boards = rig.boards(8)
    commands = orch_and_rsync(rig, boards, rig.bundle())
    yield from against("8 ssh devices, cold", rig.race(commands, lambda: rig.wipe(boards)), {"rsync": 0.7})
    yield from against("8 ssh devices, warm", rig.race(commands), {"rsync": 0.6})


def per_job(rig):
    """Each side is the slope between a short series and a long one, which leaves out starting and connecting."""
    (board,), bundle = rig.boards(1), rig.bundle(seconds=0)
    rig.time(peers.rsync(board, bundle))
    with peers.open_connection(board, rig.folder) as ssh:
        commands = {}
        for count in (FEW_JOBS, MANY_JOBS):
            commands["orch", count] = rig.orch_run({"board": board.entry}, bundle, count)
            commands["ssh", count] = peers.listings(ssh, count)
        timings = rig.race(commands)
    ours, theirs = (slope_ms(timings[side, FEW_JOBS], timings[side, MANY_JOBS]) for side in ("orch", "ssh"))
    case = "Time added to a warm job of 210 files, against one command on an open ssh connection that lists them"
    yield case, f"{ours:.1f} ms / {theirs:.1f} ms", ours / theirs, 2.5


def model_sweep(rig):
    """With no warm-up, the results hold the time of every inference. A launch that was repeated counts as well."""
    (board,) = rig.boards(1)
    devices = {"board": {**board.entry, "python": sys.executable}}
    job = {"model": "builtin:mobilenet_v1", "launches": 3, "warmup": 0, "repeats": 60, "options": {"threads": 1}}
    jobs = {f"job{number}": job for number in range(8)}
    rig.time(rig.orch_jobs(devices, {"job": {**job, "launches": 1}}))
    command, rounds = f"{rig.orch_jobs(devices, jobs)} --json >sweep.json", []
    for _ in range(rig.few):
        seconds = rig.time(command).seconds
        results = json.loads((rig.folder / "sweep.json").read_text())["results"]
        launches = [launch for result in results for launch in result["launches"] + result["discarded_launches"]]
        own = sum(launch["latency_ms"]["init"] + sum(launch["samples_ms"]) for launch in launches) / 1000
        rounds.append((seconds / own, seconds, own, sum(launch["wall_ms"] for launch in launches) / 1000))
    ratio, seconds, own, whole = statistics.median_high(rounds)
    case = "A warm sweep of 8 MobileNetV1 jobs, against their loading and inference time"
    yield case, f"{seconds:.2f} s / {own:.2f} s; their processes took {whole:.2f} s", ratio, 1.2


def phone(rig):
    """One round is enough, since it is itself the sum of 100 jobs."""
    device, bundle, packages = rig.lab.start("android"), rig.bundle(), rig.lab.packages
    settings = " ".join(f"{name}={value}" for name, value in packages.env.items())
    client = f"env {settings} {packages.program('adb')} -H 127.0.0.1 -P {adb.SERVER_PORT} -s 127.0.0.1:{device.port}"

    def commands(jobs):
        return {
            "orch": rig.orch_run({"phone": device.entry}, bundle, jobs),
            "an adb loop": peers.adb_loop(client, bundle, jobs),
        }

    for command in commands(1).values():
        rig.time(command)
    timings = rig.race(commands(100), lambda: None, rounds=1)
    yield from against("1 adb device, 100 warm jobs", timings, {"an adb loop": 1})


def farm(rig):
    boards, bundle = rig.boards(64), rig.bundle(seconds=2)
    devices = {board.name: board.entry for board in boards}
    rig.time(rig.orch_run(devices, bundle))
    ours = rig.race({"orch": rig.orch_run(devices, bundle, 5)}, lambda: None, rig.few)["orch"]
    own = rig.time(peers.jobs_alone(bundle, 5)).seconds
    figures = f"{ours.seconds:.2f} s / {own:.2f} s, in {ours.memory_mb:.0f} MB of the host's memory"
    yield "64 devices, 5 warm jobs of 2 s, against the jobs' own time", figures, ours.seconds / own, 1.4
    rig.wipe(boards)


def compressible(rig):
    device = rig.lab.start("openssh")
    with closing(BadLink(device, rig.folder, rate=5 * 10**6)) as link:
        board, bundle = Board("board", link.port, device.home, link.entry), rig.compressible_bundle()
        commands = {
            "orch": rig.orch_run({"board": board.entry}, bundle),
            "`rsync -z`": peers.rsync(board, bundle, "-z"),
        }
        timings = rig.race(commands, lambda: rig.wipe([board]), rig.few)
    yield from against("A compressible 100 MB on a 5 MB/s link", timings, {"`rsync -z`": 1})


def orch_and_rsync(rig, boards, bundle):
    return {
        "orch": rig.orch_run({board.name: board.entry for board in boards}, bundle),
        "rsync": peers.in_parallel(peers.rsync, boards, bundle),
    }


def slope_ms(few, many):
    return (many.seconds - few.seconds) / (MANY_JOBS - FEW_JOBS) * 1000


# The farm is last, since its 64 daemons stay up.
MAIN_CASES = {case.__name__: case for case in (eight_boards, per_job, model_sweep, phone, compressible, farm)}
