"""Bad input, and files that arrive damaged."""

import io
import shutil
import socket
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

import orchestrator
from orchestrator.errors import InputError, JobError
from orchestrator.farm import cluster, outbox, transfer

JOBS = {"job": {"command": "true"}}


@pytest.mark.slow
def test_a_workers_device_is_never_mistaken_for_this_machine(project):
    project.describe(JOBS, {"far": {"url": "local://", "worker": "north"}})
    done = project.orch("run")
    assert (done.returncode, "--scheduler" in done.stderr) == (2, True)
    assert "north" in orchestrator.list_devices(project.folder / "lab.yaml")[0].error.message


def test_without_dask_the_extra_is_named(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    project.describe(JOBS)
    with pytest.raises(InputError, match="'farm' extra"):
        orchestrator.run(inventory=project.folder / "lab.yaml", scheduler="tcp://127.0.0.1:1")


def test_a_scheduler_that_is_down_is_bad_input_and_an_open_link_is_warned_of(project, monkeypatch, caplog):
    monkeypatch.setattr(cluster, "CONNECT_S", 0.2)
    monkeypatch.setattr(cluster, "_is_loopback", lambda _host: False)
    project.describe(JOBS)
    with socket.socket() as holder, pytest.raises(InputError, match="cannot reach the scheduler"):
        holder.bind(("127.0.0.1", 0))
        orchestrator.run(inventory=project.folder / "lab.yaml", scheduler=f"127.0.0.1:{holder.getsockname()[1]}")
    assert "no TLS" in caplog.text
    assert orchestrator.list_runs() == []


def test_only_plain_tcp_to_another_machine_is_exposed():
    addresses = ["tcp://lab:1", "lab:1", "tls://lab:1", "tcp://localhost:1", "tcp://127.0.0.2:1", "tcp://[::1]:1"]
    assert list(filter(cluster.is_exposed, addresses)) == addresses[:2]


@pytest.mark.parametrize("address", ["", "lab", "http://lab:1", "tcp://lab:port", "tcp://[:1"])
def test_a_malformed_address_is_refused(address):
    with pytest.raises(InputError, match="tls://HOST:PORT"):
        cluster.is_exposed(address)


def test_a_file_that_changes_on_its_way_is_not_kept(project):
    offered, file = transfer.OfferedFiles(), project.write("weights", f"first {project.folder}")
    packed = offered.pack(file)
    file.write_text("second")
    with pytest.raises(JobError, match="changed while"):
        transfer.unpack(packed, offered.read)
    file.write_text(f"first {project.folder}")
    copy = transfer.unpack(packed, offered.read)
    assert copy != file
    assert copy.read_text() == file.read_text()
    assert transfer.with_senders_paths(f"see {copy}.") == f"see {file}."


def test_artefacts_stay_inside_their_folder(tmp_path):
    archive, link = io.BytesIO(), tarfile.TarInfo("link")
    link.type, link.linkname = tarfile.SYMTYPE, ".."
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for member in (link, *map(tarfile.TarInfo, ["link/kept", "../up", str(tmp_path / "absolute")])):
            tar.addfile(member)
    outbox.extract(archive, tmp_path / "in")
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [tmp_path / "in/link/kept"]


@pytest.mark.parametrize("edited", ["orchestrator/errors.py", "device_agents/agent.py", "device_agents/supervisor.sh"])
@pytest.mark.slow
def test_a_pc_whose_host_code_or_device_code_differs_has_another_edition(project, edited):
    for package in ("orchestrator", "device_agents"):
        shutil.copytree(Path(__file__).parents[2] / package, project.folder / package)
    ask = [sys.executable, "-c", "from orchestrator.farm import wire; print(wire.edition())"]
    before = subprocess.check_output(ask, cwd=project.folder)
    project.write(edited, (project.folder / edited).read_text() + "# An edit.\n")
    assert subprocess.check_output(ask, cwd=project.folder) != before
