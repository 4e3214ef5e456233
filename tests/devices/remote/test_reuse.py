"""A job takes over the folders of the job before it, and never sees what that job did to them."""

import re

import pytest

from orchestrator.devices.remote import cache
from tests.support import stdout_of

LOOK = "ls -AR bundle; ls -A; ls -ld bundle/sub | grep -o '^..........'; cat bundle/*.* bundle/sub/*"
CHANGES = {
    "echo 1 >new; echo 1 >bundle/new; echo 1 >bundle/sub/.new; echo 1 >bundle/empty.txt": True,
    "rm bundle/run.sh; echo EXIT >bundle/run.sh; touch -r bundle/a.txt bundle/run.sh; : >.orch/cache.sh": True,
    "mkdir bundle/new": False,
    "rm bundle/a.txt": False,
    "rm bundle/a.txt; echo A >bundle/a.txt": False,
    "ln -sf sub/b.txt bundle/a.txt": False,
    "chmod +w bundle/a.txt; echo A >bundle/a.txt": False,
    "chmod 555 bundle/sub": False,
    "mv bundle ../../moved; ln -s ../../moved bundle": False,
    "rm .orch/seal": False,
}


@pytest.fixture(autouse=True)
def bundle(project, monkeypatch):
    monkeypatch.setattr(cache, "FEWEST_REUSED", 2)
    for name, text in {"a.txt": "a\n", "sub/b.txt": "b\n", "run.sh": "exit\n", "empty.txt": ""}.items():
        project.write(f"bundle/{name}", text)


def run(project, device, caplog, commands):
    """What each job printed, and the status of each command that tried to follow a job."""
    caplog.clear()
    jobs = {f"job{index}": {"files": "bundle", "command": command} for index, command in enumerate(commands)}
    with caplog.at_level("DEBUG", "orch.commands"):
        results = project.run(jobs, device)
    assert [result.error for result in results] == [None] * len(commands)
    return list(map(stdout_of, results)), re.findall(r"status (\d+): [^\n]*cache.sh unchanged", caplog.text)


@pytest.mark.parametrize("kind", ["openssh", "android"])
def test_no_change_reaches_the_next_job(project, start_device, kind, caplog):
    device = start_device(kind)
    for change, is_swept_away in CHANGES.items():
        (before, after), statuses = run(project, device, caplog, [f"{LOOK}; {change}", LOOK])
        assert (after, statuses) == (before, ["0" if is_swept_away else "77"]), change
    assert before.endswith("a\nexit\nb\n")


def test_the_folder_itself_is_handed_on(project, android, caplog):
    # A new folder may get the old one's inode, but not its date.
    date = "find bundle/sub -maxdepth 0 -printf %T@"
    printed, _ = run(project, android, caplog, ["touch -t 201001010000 bundle/sub; " + date, date, date])
    assert len(set(printed)) == 1


def test_a_job_that_comes_late_takes_the_folder_over_but_not_the_reading(project, android, caplog, monkeypatch):
    monkeypatch.setattr("orchestrator.devices.remote.workspace.FRESH_S", 0)
    _, statuses = run(project, android, caplog, ["true"] * 2)
    assert statuses == ["0"]
    assert re.search(r"sh -s full\n[^\n]*cache.sh unchanged", caplog.text)


def test_jobs_that_keep_changing_a_folder_get_a_new_one_in_one_command(project, android, caplog):
    _, statuses = run(project, android, caplog, ["mkdir bundle/new"] * 5)
    assert statuses == ["77", "0", "0"]
