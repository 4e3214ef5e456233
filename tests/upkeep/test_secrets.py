"""`secret_env`: a job gets the value, and nothing that is kept or that others can read does."""

import gzip
import hashlib
import json
import os
import stat
import subprocess
from pathlib import Path

import pytest

import orchestrator
from orchestrator.devices.artifacts import unpack
from tests.debug.test_debugging import reproduce_with_adb
from tests.faults.support import HOLD, let_go, noted, started
from tests.support import doubling_model, stdout_of, workdir_of
from tests.upkeep.test_clocks import only_for_root

CORE = "hf_9fKq2LxZ"
SECRET = f"{CORE} 'quoted' \"$HOME\" é\n{CORE}-second-line\n"
# A here-document keeps the value off the command line, even in a shell whose printf is a program.
SHOW = "cat <<END\n$TOKEN\nEND\n"
PROVE = "md5sum <<END\n$TOKEN\nEND\n"
PROOF = hashlib.md5(f"{SECRET}\n".encode()).hexdigest()


@pytest.fixture(autouse=True)
def _token(monkeypatch):
    monkeypatch.setenv("TOKEN", SECRET)


def secret(command, **more):
    return {"command": command, "secret_env": ["TOKEN"], **more}


def holding_it(*folders):
    files = (path for folder in folders for path in Path(folder).rglob("*") if path.is_file())
    return [path for path in files if CORE.encode() in content_of(path)]


def content_of(path):
    """The store compresses results and packs logs, which would hide a secret from a plain search."""
    if path.name == "launches.tar.gz":
        return gzip.decompress(path.read_bytes())
    if path.read_bytes().startswith(b"SQLite"):
        runs = orchestrator.list_runs(store=path.parent)
        loaded = (orchestrator.load_run(run.run_id, store=path.parent).model_dump_json() for run in runs)
        return path.read_bytes() + "".join(loaded).encode()
    return path.read_bytes()


def is_open_to_others(path, top):
    folders = [folder for folder in path.parents if folder.is_relative_to(top) and folder != top]
    return path.stat().st_mode & 0o044 and all(folder.stat().st_mode & 0o011 for folder in folders)


@pytest.mark.parametrize("kind", ["android", "openssh", "android-6", "rv1106"])
def test_a_job_gets_its_secret_and_nobody_else_does(project, start_device, start_dialect, kind, caplog):
    device = start_device(kind) if kind in ("android", "openssh") else start_dialect(kind)
    look = "cat /proc/[0-9]*/cmdline >../../command-lines; ls -lnd . .orch/secrets >../../modes"
    job = secret(
        f"{PROVE}({SHOW}) >out.txt\n{look}; cat out.txt; sed 's/^/bad /' out.txt >&2; exit 3",
        collect=["out.txt", ".orch/s*"],
    )
    project.describe({"job": job}, device)
    (result,) = orchestrator.run(inventory=project.folder / "lab.yaml", verbose=True).results
    assert stdout_of(result).split() == [PROOF, "-", "***"]
    assert Path(result.artifacts, "out.txt").read_text() == "***\n"
    assert "bad ***" in result.error.message
    assert [line[:10] for line in (workdir_of(device) / "modes").read_text().splitlines()] == [
        "drwx------",
        "-rw-------",
    ]
    assert b"supervisor.sh" in (workdir_of(device) / "command-lines").read_bytes()
    assert holding_it(os.environ["ORCH_STORE"], os.environ["ORCH_CACHE"], device.home) == []
    assert ("supervisor.sh" in caplog.text, CORE in caplog.text) == (True, False)
    if kind == "android-6":
        (spool,) = device.home.rglob("spool")
        assert stat.S_IMODE(spool.stat().st_mode) == 0o700


@pytest.mark.slow
def test_on_this_machine_only_the_job_that_names_a_secret_inherits_it(project):
    devices = {"here": {"url": "local://", "env": {"TOKEN": "the device's"}}, "bare": {"url": "local://"}}
    jobs = {"with": secret(PROVE, devices="here"), "without": {"command": 'echo "[$TOKEN]"', "devices": "bare"}}
    assert [stdout_of(result).split()[0] for result in project.run(jobs, devices)] == [PROOF, "[]"]


@pytest.mark.slow
def test_a_build_that_prints_a_secret_leaves_it_out_of_the_store(project):
    project.write(
        "edit.py", "import os\ndef edit(model):\n    print(os.environ['TOKEN'])\n    raise OSError(os.environ['TOKEN'])"
    )
    model = doubling_model(project.folder / "m.onnx")
    result = project.result({"model": model, "prepare": [{"python": "edit.py:edit"}], "secret_env": "TOKEN"})
    assert (result.error.code, "***" in result.error.message) == ("build-failed", True)
    assert "***" in Path(result.artifacts, "python.log").read_text()
    assert holding_it(os.environ["ORCH_STORE"]) == []


def test_sudo_never_sees_a_secret(project, board):
    only_for_root(board)
    assert PROOF in stdout_of(project.ok(secret(PROVE, lock_clocks=True), board))
    (log,) = board.home.parents[1].glob("tmp/sudo.log")
    assert ("clocks" in log.read_text(), holding_it(log.parent)) == (True, [])


def test_a_replay_and_an_export_take_it_from_the_environment_again(project, lab, android, monkeypatch):
    monkeypatch.setenv("TOKEN", "the-first-value")
    project.ok(secret(PROVE + SHOW), android)
    monkeypatch.delenv("TOKEN")
    refused = project.orch("replay")
    assert (refused.returncode, "TOKEN, which 'secret_env' names, is not set" in refused.stderr) == (2, True)
    monkeypatch.setenv("TOKEN", SECRET)
    assert project.orch("replay").stdout.split() == [PROOF, "-", "***"]

    assert (
        "export these first: TOKEN" in project.orch("replay", "--export", "job.tar.gz", "--env", f"TOKEN={CORE}").stdout
    )
    assert PROOF in reproduce_with_adb(project, lab, android).stdout
    assert holding_it(project.folder / "orch-job", android.home) == []
    reproduce = ["sh", project.folder / "orch-job/reproduce.sh"]
    assert PROOF in subprocess.run(reproduce, capture_output=True, text=True).stdout
    monkeypatch.delenv("TOKEN")
    refused = subprocess.run(reproduce, capture_output=True, text=True)
    assert (refused.returncode != 0, "TOKEN: is a secret that this job needs" in refused.stderr) == (True, True)


@pytest.mark.parametrize(("later", "starts"), [(SECRET, 1), ("another-value", 2)], ids=["same", "changed"])
def test_a_resumed_run_adopts_a_job_only_if_it_can_mask_its_secret(
    project, dropbear, sweep, monkeypatch, later, starts
):
    project.describe({"job": {**noted("job", f"{SHOW}{HOLD}"), "secret_env": "TOKEN"}}, dropbear)
    sweep().until(lambda: started(dropbear)).kill()
    assert holding_it(dropbear.home)
    assert [path for path in holding_it(dropbear.home) if is_open_to_others(path, dropbear.home)] == []
    monkeypatch.setenv("TOKEN", later)
    run = sweep("--resume", "latest")
    run.until(lambda: "launch 1/1" in run.said and len(started(dropbear)) == starts)
    let_go(dropbear)
    (result,) = run.results()
    assert Path(result["artifacts"], "launch-1/stdout.log").read_text() == "***\n"
    assert (len(started(dropbear)), holding_it(os.environ["ORCH_STORE"], dropbear.home)) == (starts, [])


def plan(jobs, lab=None, **keywords):
    inventory = {"devices": lab or {"here": "local://"}}
    return orchestrator.run({"jobs": jobs}, inventory=inventory, dry_run=True, **keywords)


@pytest.mark.parametrize(
    ("value", "problem"), [(None, "is not set"), ("", "is empty"), ("abc", "is too short"), ("123456", "is too short")]
)
def test_a_secret_that_is_unfit_is_refused_only_for_a_job_that_will_run(monkeypatch, value, problem):
    monkeypatch.delenv("TOKEN") if value is None else monkeypatch.setenv("TOKEN", value)
    jobs = {"plain": {"command": "true"}, "job": secret("true", devices="b")}
    devices = {"a": "local://", "b": "local://"}
    with pytest.raises(orchestrator.InputError, match=f"TOKEN, which 'secret_env' names, {problem}"):
        plan(jobs, devices)
    assert len(plan(jobs, devices, devices="a")) == 1


@pytest.mark.parametrize("written", [{"TOKEN": CORE}, [f"TOKEN={CORE}"], [{"TOKEN": CORE}], "$TOKEN"])
def test_a_value_written_in_place_of_a_name_is_refused_without_being_repeated(written):
    with pytest.raises(orchestrator.InputError, match="only the names of variables") as caught:
        plan({"job": {"command": "true", "secret_env": written}})
    assert CORE not in str(caught.value)


def test_a_name_cannot_be_both_plain_and_secret():
    with pytest.raises(orchestrator.InputError, match="TOKEN is also in 'secret_env'"):
        plan({"job": secret("true", env={"TOKEN": "x"})})


def test_each_plain_variable_that_looks_like_a_secret_gets_one_warning():
    secrets = ["HF_TOKEN", "db_password", "AWS_SECRET_ACCESS_KEY", "API_KEY_2", "SECRET_KEY_BASE"]
    harmless = ["TOKENIZERS_PARALLELISM", "MAX_TOKENS", "NUM_PASSES", "BYPASS", "PASSWORD_FILE", "MONKEY"]
    job = {"command": "true", "env": dict.fromkeys(secrets + harmless, CORE), "matrix": {"n": [1, 2]}}
    events = []
    plan(
        {"job": job}, {"here": {"url": "local://", "env": {"PROXY": f"http://me:{CORE}@proxy"}}}, progress=events.append
    )
    named = [event.text.partition(" looks like a secret")[0].split()[-1] for event in events]
    assert (named, CORE in json.dumps(list(map(str, events)))) == ([*secrets, "PROXY"], False)


@pytest.mark.slow
def test_files_that_are_still_arriving_are_nowhere_that_a_killed_run_would_leave_them(
    project, monkeypatch, tmp_path_factory
):
    seen = []
    monkeypatch.setattr("tempfile.tempdir", str(temporary := tmp_path_factory.mktemp("tmp")))

    def look_then_unpack(*arguments, **keywords):
        seen.append(holding_it(os.environ["ORCH_STORE"], temporary))
        unpack(*arguments, **keywords)

    monkeypatch.setattr("orchestrator.devices.remote.job_folder.unpack", look_then_unpack)
    project.ok(secret(SHOW))
    assert seen == [[]]
