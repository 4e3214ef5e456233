"""`orchestrator.connect`."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import adbutils
import fabric
import pytest

import orchestrator
from orchestrator.sweep.device import lease_keeper
from orchestrator.transports.adb import server
from tests.faults.support import beat_in, leases_on
from tests.lab import keys
from tests.support import eventually

QUIET = {"hide": True, "in_stream": False}


def connect(device, **keys):
    return orchestrator.connect("it", inventory={"devices": {"it": {**device.entry, **keys}}})


def test_ssh_gives_a_fabric_connection_that_ends_with_the_lease(openssh):
    with connect(openssh) as connection:
        assert isinstance(connection, fabric.Connection)
        connection.put(io.BytesIO(b"hello"), "greeting")
        assert (connection.run("cat greeting", **QUIET).stdout, connection.user) == ("hello", "lab")
        assert len(leases_on(openssh)) == 1
    assert (leases_on(openssh), connection.is_connected) == ([], False)
    with pytest.raises(orchestrator.OrchError, match="given back"):
        connection.run("true", **QUIET)


def test_fabrics_sudo_has_the_password_and_does_not_log_it(board, caplog):
    with caplog.at_level("DEBUG"), connect(board) as connection:
        assert connection.sudo("id -u", **QUIET).stdout == "0\n"
    assert ("'password'" in caplog.text, "s3cret" in caplog.text) == (True, False)


def test_a_changed_host_key_is_refused_at_first_and_when_fabric_connects_again(dropbear, lab):
    with connect(dropbear) as connection:
        connection.close()
        assert connection.run("echo again", **QUIET).stdout == "again\n"
        connection.close()
        Path(dropbear.entry["known_hosts"]).write_text(
            f"[127.0.0.1]:{dropbear.port} {keys.public_line(lab.client_key)}"
        )
        with pytest.raises(orchestrator.OrchError) as again:
            connection.run("true", **QUIET)
    with pytest.raises(orchestrator.OrchError) as at_first, connect(dropbear):
        pass
    assert again.value.code == at_first.value.code == "host-key-changed"


@pytest.mark.parametrize("through_a_pc", [False, True])
def test_adb_gives_an_adb_device(android, start_device, monkeypatch, through_a_pc):
    route = {}
    if through_a_pc:
        pc = start_device("openssh").entry
        route = {"via": pc["url"], "identity_file": pc["identity_file"]}
        monkeypatch.setattr(server, "DEFAULT_PORT", int(os.environ["ANDROID_ADB_SERVER_PORT"]))
        monkeypatch.setenv("ADB_SERVER_SOCKET", "no server on this machine")
    with connect(android, **route) as phone:
        assert isinstance(phone, adbutils.AdbDevice)
        phone.sync.push(b"hello", "/data/local/tmp/greeting")
        assert (phone.shell("cat /data/local/tmp/greeting"), len(leases_on(android))) == ("hello", 1)
    assert leases_on(android) == []
    with pytest.raises(orchestrator.OrchError, match="given back"):
        phone.shell("true")


def test_the_lease_is_renewed_taken_again_if_a_reboot_ends_it_and_freed_after_an_error(dropbear, monkeypatch):
    monkeypatch.setattr(lease_keeper, "RENEW_S", 0.2)
    with pytest.raises(ZeroDivisionError), connect(dropbear):
        (entry,) = leases_on(dropbear)
        first = beat_in(entry)
        eventually(lambda: beat_in(entry) != first)
        dropbear.stop()
        shutil.rmtree(entry)
        dropbear.reboot()
        eventually((entry / "beat").exists)
        raise ZeroDivisionError
    assert leases_on(dropbear) == []


@pytest.mark.parametrize(
    ("selector", "complaint"),
    [("here", "this machine"), ("far", "worker 'rack'"), ("*", "selects 2 devices"), ("fra", "Did you mean 'far'")],
)
def test_what_cannot_be_connected_to_is_refused(selector, complaint):
    lab = {"devices": {"here": "local://", "far": {"url": "ssh://127.0.0.1:9", "worker": "rack"}}}
    with pytest.raises(orchestrator.OrchError, match=complaint), orchestrator.connect(selector, inventory=lab):
        pass


def test_a_sweep_over_ssh_does_not_import_fabric(project, dropbear):
    project.describe({"job": {"command": "true"}}, dropbear)
    program = (
        "import orchestrator as o, sys; o.run(); o.execute('true'); print({'fabric', 'paramiko'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=project.folder, text=True) == "{'paramiko'}\n"
