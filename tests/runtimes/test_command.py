from pathlib import Path

from tests.support import stdout_of


def test_the_jobs_folder_leads_the_library_path_and_the_devices_own_value_stays(project, monkeypatch):
    monkeypatch.setenv("LD_LIBRARY_PATH", "/own/lib")
    job = {"command": 'pwd; echo "$LD_LIBRARY_PATH"', "env": {"LD_LIBRARY_PATH": "/extra:$LD_LIBRARY_PATH"}}
    folder, search_path = stdout_of(project.ok(job, {"d": {"url": "local://", "workdir": "my work"}})).splitlines()
    assert Path(folder).is_relative_to(project.folder / "my work")
    assert search_path == f"{folder}:/extra:/own/lib"


def test_variables_and_options_stay_text(project, any_device):
    text = "a 'b' \"c\" $HOME `id` \\ ; 中"
    job = {
        "command": 'printf "%s|" "$A" "$B" "$ORCH_OPT_BATCH_SIZE"',
        "env": {"A": text},
        "matrix": {"batch-size": [text]},
    }
    devices = {"d": {**any_device.entry, "kit": "k"}}
    result = project.ok(job, devices, kits={"k": {"env": {"A": "overridden", "B": 0}}})
    assert stdout_of(result) == f"{text}|0|{text}|"


def test_files_are_collected_by_name_glob_and_folder(project, any_device):
    command = "mkdir d; echo 1 >'a b.json'; echo 2 >x1.png; echo 3 >d/e; echo 4 >left"
    result = project.ok({"command": command, "collect": ["a b.json", "*.png", "d/"]}, any_device)
    assert sorted(path.name for path in Path(result.artifacts).iterdir()) == ["a b.json", "d", "launch-1", "x1.png"]
    assert Path(result.artifacts, "d/e").read_text() == "3\n"


def test_a_missing_file_to_collect_fails_the_job(project):
    result = project.result({"command": "true", "collect": "out.json"})
    assert (result.error.code, result.error.message) == ("incomplete-output", "the job left no 'out.json' to collect")


def test_a_command_runs_once_unless_asked_and_claims_no_latency(project):
    project.write("net.tflite", "weights")
    once = project.ok({"command": "cat $ORCH_MODEL", "model": "net.tflite"})
    assert (len(once.launches), once.latency_ms.avg, stdout_of(once)) == (1, None, "weights")
    assert stdout_of(project.ok({"command": "echo $ORCH_LAUNCH", "launches": 2}), launch=2) == "2\n"
