"""The config file, jump hosts, login shells and failures to connect."""

import shlex
import socket
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from orchestrator.transports.base import Completed
from orchestrator.transports.ssh import chain as link

RELAY = """
import os, select, socket, sys
peer = socket.create_connection((sys.argv[1], int(sys.argv[2])))
ends = {0: peer.fileno(), peer.fileno(): 1}
while data := os.read(source := select.select(list(ends), [], [])[0][0], 4096):
    os.write(ends[source], data)
"""


@pytest.fixture
def configure(ssh_folder, lab):
    common = f"Host *\n  HostName 127.0.0.1\n  User lab\n  IdentityFile {lab.client_key}\n"
    return lambda text: (ssh_folder / "config").write_text(f"{text}\n{common}")


def is_busybox(transport):
    return transport.run("[ -e /bin/dropbear ] && [ ! -e /usr/bin/env ]", timeout=10).status == 0


def test_an_alias_takes_its_settings_from_the_config_and_its_includes(dropbear, reach, configure, ssh_folder):
    (ssh_folder / "boards.conf").write_text(f"Host board\n  Port {dropbear.port} # rack 2\nHost other\n  Port 1\n")
    configure("Include *.conf\nUserKnownHostsFile ~/lab_hosts ~/more_hosts")
    assert is_busybox(reach("ssh://board"))
    assert f"[127.0.0.1]:{dropbear.port} " in (ssh_folder.parent / "lab_hosts").read_text()


@pytest.mark.parametrize("has_client", [True, False])
def test_a_match_for_another_host_does_not_send_the_job_there(
    has_client, openssh, dropbear, project, configure, remove_ssh_client
):
    configure(f"Match OriginalHost other\n  Port {openssh.port}\nHost board\n  Port {dropbear.port}")
    if not has_client:
        remove_ssh_client()
    project.ok({"command": "touch ~/ran"}, {"board": {"url": "ssh://board"}})
    assert [(device.home / "ran").exists() for device in (openssh, dropbear)] == [False, True]


def test_ssh_config_replaces_the_users_file_for_the_board_and_its_jump_host(openssh, dropbear, project, configure, lab):
    configure("Port 1")
    project.write(
        "my lab/ssh",
        f"Host gate\n Port {openssh.port}\nHost board\n Port {dropbear.port}\n ProxyJump gate\n"
        f"Host *\n HostName 127.0.0.1\n User lab\n IdentityFile {lab.client_key}\n",
    )
    project.ok({"command": "test -e /bin/dropbear"}, {"board": {"url": "ssh://board", "ssh_config": "my lab/ssh"}})


def test_proxy_command_none_connects_directly(dropbear, reach, configure):
    configure(f"Host board\n  Port {dropbear.port}\n  ProxyCommand none\nHost *\n  ProxyJump gate:1")
    assert is_busybox(reach("ssh://board"))


def test_paths_may_hold_spaces_and_tokens(dropbear, reach, lab, ssh_folder):
    (folder := ssh_folder.parent / "my keys").mkdir()
    (folder / f"lab-{dropbear.port}").write_bytes(lab.client_key.read_bytes())
    (ssh_folder / "config").write_text('IdentityFile "%d/my keys/%r-%p"\nUserKnownHostsFile "~/my keys/hosts of %h"')
    assert is_busybox(reach(dropbear.url))
    assert f":{dropbear.port} " in (folder / "hosts of 127.0.0.1").read_text()


def test_default_keys_that_do_not_exist_are_not_blamed(dropbear, reach, fails, ssh_folder):
    (ssh_folder / "config").write_text("User lab")
    with fails("unauthorized", "refused the login"):
        reach(dropbear.url)


def test_the_url_outranks_the_config(dropbear, reach, configure):
    configure("Host board\n  Port 1\n  User nobody")
    assert is_busybox(reach(f"ssh://lab@board:{dropbear.port}"))


def test_via_jumps_and_checks_the_key_of_each_hop(openssh, dropbear, reach, notices):
    assert is_busybox(reach(dropbear, via=openssh.url))
    assert [f":{device.port} " in notice for device, notice in zip([openssh, dropbear], notices, strict=True)] == [1, 1]


def test_proxy_jump_follows_a_chain(openssh, dropbear, reach, configure, notices):
    configure(
        f"Host gate\n  Port {openssh.port}\n  HostKeyAlias gate\n"
        f"Host board\n  Port {dropbear.port}\n  ProxyJump gate,lab@127.0.0.1:{openssh.port}"
    )
    assert is_busybox(reach("ssh://board"))
    assert len(notices) == 3


def test_a_proxy_command_carries_the_connection(dropbear, reach, configure, tmp_path):
    (tmp_path / "relay.py").write_text(RELAY)
    configure(f"ProxyCommand {shlex.join([sys.executable, str(tmp_path / 'relay.py')])} %h %p")
    assert is_busybox(reach(f"ssh://board:{dropbear.port}"))


def test_a_proxy_command_that_exits_is_blamed(reach, configure, fails, monkeypatch):
    monkeypatch.setattr(link, "_RETRY_PAUSES", ())
    configure("ProxyCommand false")
    with fails("unreachable", "ProxyCommand"):
        reach("ssh://board")


@pytest.mark.parametrize(
    "text",
    [
        "nonsense",
        "Port many",
        'User "open',
        "Match host",
        "Include config",
        "ProxyJump gate:many",
        "Host a\n ProxyJump b\nHost b\n ProxyJump a",
    ],
)
@pytest.mark.parametrize("has_client", [True, False])
def test_a_broken_config_is_named(text, has_client, reach, configure, fails, remove_ssh_client):
    configure(text)
    if not has_client:
        remove_ssh_client()
    with fails("unreachable", ".ssh/config"):
        reach("ssh://a")


def test_match_exec_is_followed(dropbear, reach, configure):
    configure(f'Match exec "false"\n  Port 1\nMatch exec "true"\n  Port {dropbear.port}')
    assert is_busybox(reach("ssh://board"))


def test_a_proxy_jump_may_name_a_port(openssh, dropbear, reach, configure):
    configure(f"Host board\n  Port {dropbear.port}\n  ProxyJump gate:{openssh.port}")
    assert is_busybox(reach("ssh://board"))


def test_a_refused_connection_is_reported_directly_or_through_a_jump(openssh, lab, reach, fails, closed_port):
    url = f"ssh://lab@127.0.0.1:{closed_port}"
    with fails("unreachable", "refused"):
        reach(url)
    with fails("unreachable", f"cannot reach {url}"):
        reach(url, via=openssh.url, identity_file=lab.client_key)


def test_a_dropped_greeting_is_retried_without_a_log_line(reach, fails, monkeypatch, caplog, capfd):
    monkeypatch.setattr(link, "_RETRY_PAUSES", (0, 0))
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(10)
        dropping = pool.submit(lambda: [listener.accept()[0].close() for _ in range(3)])
        with fails("unreachable", "without an ssh greeting"):
            reach(f"ssh://lab@127.0.0.1:{listener.getsockname()[1]}")
        dropping.result()
    assert not caplog.records
    assert not capfd.readouterr().err


def test_a_burst_of_connections_all_get_through_and_record_one_key(dropbear, reach, notices, ssh_folder):
    with ThreadPoolExecutor(10) as pool:
        assert all(pool.map(lambda _: is_busybox(reach(dropbear)), range(10)))
    assert len(notices) == len((ssh_folder / "known_hosts").read_text().splitlines()) == 1


def test_what_the_login_shell_prints_first_is_dropped(start_device, reach):
    chatty = 'printf welcome; printf warning >&2; eval "$SSH_ORIGINAL_COMMAND"'
    board = start_device("openssh", daemon_args=[f"-oForceCommand={chatty}"])
    assert reach(board).run("echo out; echo err >&2", timeout=10) == Completed(0, b"out\n", b"err\n")


def test_a_login_that_never_runs_the_command_is_not_success(start_device, reach, fails):
    board = start_device("openssh", daemon_args=["-oForceCommand=echo This account is closed"])
    with fails("unreachable", "This account is closed"):
        reach(board).run("true", timeout=10)
