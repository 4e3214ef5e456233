"""A run reaches its devices as soon as its plan is checked, and imports only what it uses."""

import subprocess
import sys
import threading

import pytest

import orchestrator
from orchestrator.devices.remote.link import Link
from orchestrator.sweep.scheduling import running
from tests.support import eventually

JOBS = {"a": {"command": "true"}}


@pytest.fixture
def links(monkeypatch):
    """What has happened to links so far."""
    events = []
    open_link, close = Link.__init__, Link.close
    monkeypatch.setattr(Link, "__init__", lambda *given: (open_link(*given), events.append("opened"))[0])
    monkeypatch.setattr(Link, "close", lambda self: (close(self), events.append("closed")))
    return events


def test_the_handshake_comes_before_the_runners_and_is_not_repeated(project, openssh, links, monkeypatch):
    make_runners = running._local_runners

    def once_connected(*given):
        eventually(lambda: links)
        return make_runners(*given)

    monkeypatch.setattr(running, "_local_runners", once_connected)
    project.ok(JOBS["a"], openssh)
    assert links == ["opened", "closed"]


def test_an_interrupt_does_not_wait_for_a_handshake_and_still_hangs_up(project, openssh, links, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    answers, open_link = threading.Event(), Link.__init__
    monkeypatch.setattr(Link, "__init__", lambda *given: (answers.wait(60), open_link(*given))[1])
    monkeypatch.setattr(running, "_local_runners", interrupt)
    with pytest.raises(KeyboardInterrupt):
        project.run(JOBS, openssh)
    assert not links
    answers.set()
    eventually(lambda: links == ["opened", "closed"])


def test_a_bad_playbook_reaches_no_device(project, openssh, links):
    with pytest.raises(orchestrator.InputError, match="absent"):
        project.run({"a": {"command": "true", "files": ["absent"]}}, openssh)
    assert not links


def test_a_command_over_ssh_imports_no_library_that_it_does_not_use(project, openssh):
    project.describe(JOBS, openssh)
    code = """
import sys
from orchestrator.cli.main import main

try:
    main()
finally:
    print(*sys.modules)
    import invoke, paramiko
    print(invoke.run.__module__, paramiko.config.invoke.run is invoke.run)
"""
    argv = [sys.executable, "-c", code, "run", "--inventory", "lab.yaml"]
    *_, imported, afterwards = subprocess.check_output(argv, cwd=project.folder, text=True).splitlines()
    assert "paramiko" in imported.split()
    assert not {"invoke", "asyncio", "elftools", "charset_normalizer", "rich.progress", "numpy"} & {*imported.split()}
    assert afterwards == "invoke True"
