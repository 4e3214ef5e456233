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
    assert sorted(path.name for path in Path(result.artifacts).glob("[!.]*")) == ["a b.json", "d", "launch-1", "x1.png"]
    assert Path(result.artifacts, "d/e").read_text() == "3\n"


def test_a_missing_file_to_collect_fails_the_job(project):
    result = project.result({"command": "true", "collect": "out.json"})
    assert (result.error.code, result.error.message) == ("incomplete-output", "the job left no 'out.json' to collect")


def test_a_command_runs_once_unless_asked_and_claims_no_latency(project):
    project.write("net.tflite", "weights")
    once = project.ok({"command": "cat $ORCH_MODEL", "model": "net.tflite"})
    assert (len(once.launches), once.latency_ms.avg, stdout_of(once)) == (1, None, "weights")
    assert stdout_of(project.ok({"command": "echo $ORCH_LAUNCH", "launches": 2}), launch=2) == "2\n"


def test_a_collected_file_cannot_pass_for_the_exit_status(project):
    result = project.result({"command": "mkdir launch-1; echo 0 >launch-1/status; exit 3", "collect": "*"})
    assert result.error.code == "crashed"


def test_a_file_that_could_not_be_collected_is_named(project, any_device):
    result = project.ok({"command": "mkdir d; echo >d/locked; chmod 0 d/locked", "collect": "d"}, any_device)
    assert "locked" in " ".join(result.warnings)


def test_files_with_the_same_content_stay_apart(project):
    for name in ("a", "b"):
        project.write(f"d/{name}", "same")
    assert stdout_of(project.ok({"files": "d", "command": "chmod +w d/a; echo changed >d/a; cat d/b"})) == "same"


def test_a_library_that_the_program_did_without_is_not_blamed(project):
    command = """echo 'library "libOpenCL.so" not found, using the CPU' >&2; echo bad input >&2; exit 3"""
    assert project.result({"command": command}).error.message == "the command exited with status 3: bad input"
