"""The lab itself, checked with the stock adb client and plain paramiko, so that no fault of orch's can hide one."""

import errno
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import paramiko
import pytest

from tests.lab import network


def login(device, **credentials):
    client = paramiko.SSHClient()
    client.load_host_keys(device.entry["known_hosts"])
    credentials = credentials or {"key_filename": device.entry["identity_file"]}
    client.connect("127.0.0.1", device.port, "lab", look_for_keys=False, allow_agent=False, **credentials)
    return client


@pytest.fixture
def shell(lab):
    def run(device, command, **credentials):
        if device.kind == "android":
            serial = f"127.0.0.1:{device.port}"
            return lab.adb("-s", serial, "wait-for-device", "shell", command, check=False)
        with login(device, **credentials) as client:
            return client.exec_command(command)[1].read().decode()

    return run


def eventually(condition):
    deadline = time.monotonic() + 10
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


def test_tests_have_only_loopback_and_a_home_of_their_own(lab, tmp_path_factory):
    assert network.is_confined()
    assert Path("/proc/thread-self/net/route").read_text().splitlines()[1:] == []
    assert Path.home().is_relative_to(tmp_path_factory.getbasetemp())
    assert "SSH_AUTH_SOCK" not in os.environ


def test_home_and_sys_are_shared_with_the_host(any_device, shell):
    (any_device.sys / "class/thermal/thermal_zone0/temp").write_text("77000\n")
    storage = "/data/local/tmp" if any_device.kind == "android" else "$HOME"
    shell(any_device, f"cat /sys/class/thermal/thermal_zone0/temp > {storage}/seen")
    assert (any_device.home / "seen").read_text() == "77000\n"


def test_android_reports_its_properties(start_device, shell):
    phone = start_device("android", props={"ro.soc.model": "SM8550 a=b"})
    assert shell(phone, "getprop ro.soc.model; getprop ro.unset; getprop ro.product.brand") == "SM8550 a=b\n\nLab\n"
    assert "[ro.product.model]: [LabPhone]" in shell(phone, "getprop").splitlines()


@pytest.mark.parametrize("kind", ["android", "dropbear"])
def test_extra_files_belong_to_one_device(start_device, shell, tmp_path, kind):
    (tmp_path / "libx.so").write_text("library ")
    files = {"/usr/lib/libx.so": tmp_path / "libx.so", "/dev/galcore": b"node ", "/bin/uname": b"#!/bin/sh\necho Odd"}
    command = "cat /usr/lib/libx.so /dev/galcore 2>/dev/null; /bin/uname"
    assert shell(start_device(kind, files=files), command) == "library node Odd\n"
    assert shell(start_device(kind), command) == "Linux\n"


def test_dropbear_checks_its_password(start_device, shell):
    board = start_device("dropbear", password="open sesame")
    assert shell(board, "id -un", password="open sesame") == "lab\n"
    with pytest.raises(paramiko.AuthenticationException):
        login(board, password="wrong")


@pytest.mark.parametrize("kind", ["openssh", "dropbear"])
def test_rsa_host_key(start_device, kind):
    with login(start_device(kind, host_key="rsa")) as client:
        assert client.get_transport().get_remote_server_key().get_name() == "ssh-rsa"


def test_a_daemon_that_cannot_start_shows_its_log(start_device):
    with pytest.raises(RuntimeError, match="Bad configuration option"):
        start_device("openssh", daemon_args=["-o", "Nonsense=yes"])


def test_vsock_is_refused(openssh, shell):
    script = f"import socket; socket.socket({socket.AF_VSOCK:d})"
    assert f"[Errno {errno.EAFNOSUPPORT}]" in shell(openssh, f"{openssh.entry['python']} -c '{script}' 2>&1")


def test_python37_runs_on_the_openssh_device(openssh, python37, shell):
    script = "import numpy, onnxruntime, sys; print(sys.version_info[:2])"
    assert shell(openssh, f"{python37} -c '{script}' 2>&1") == "(3, 7)\n"


def test_a_frozen_device_answers_once_thawed(any_device, shell):
    any_device.freeze()
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(shell, any_device, "echo awake")
        time.sleep(0.5)
        answered_while_frozen = answer.done()
        any_device.thaw()
        assert (answered_while_frozen, answer.result()) == (False, "awake\n")


def test_cut_links_spares_the_daemon_and_detached_jobs(any_device, shell):
    # Full paths, or toybox and busybox run the applet in place and the command line stays the caller's.
    command = "setsid /bin/sleep 91 >/dev/null 2>&1 </dev/null & /bin/sleep 20; echo finished"
    with ThreadPoolExecutor() as pool:
        answer = pool.submit(shell, any_device, command)
        assert eventually(lambda: {"/bin/sleep 91", "/bin/sleep 20"} <= set(any_device.processes()))
        any_device.cut_links()
        assert answer.result(timeout=10) == ""
    assert shell(any_device, "echo back") == "back\n"
    assert "/bin/sleep 91" in any_device.processes()


def test_stop_ends_every_process_and_frees_the_port(any_device, start_device, shell):
    pids = any_device.sandbox.daemon_pids()
    any_device.freeze()
    any_device.stop()
    assert pids
    assert [pid for pid in pids if Path(f"/proc/{pid}").exists()] == []
    assert shell(start_device(any_device.kind, port=any_device.port), "echo again") == "again\n"
