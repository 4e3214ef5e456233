"""Trust on first use."""

import subprocess

import paramiko
import pytest

from tests.transports.logins import works


@pytest.fixture
def known_hosts(ssh_folder):
    return ssh_folder / "known_hosts"


@pytest.fixture
def recorded(openssh, reach, known_hosts, notices):
    """The device's name and key, as a first connection records them."""
    reach(openssh)
    notices.clear()
    return known_hosts.read_text().strip().split(" ", 1)


def other_key():
    key = paramiko.ECDSAKey.generate()
    return f"{key.get_name()} {key.get_base64()}"


def test_a_new_key_is_recorded_once_with_the_fingerprint_that_ssh_shows(openssh, reach, notices, tmp_path):
    path = tmp_path / "new" / "hosts"
    reach(openssh, known_hosts=path)
    reach(openssh, known_hosts=path)
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", path], text=True).split()[1]
    assert [fingerprint in notice for notice in notices] == [True]


def test_odd_lines_are_skipped_and_kept(openssh, reach, known_hosts, recorded):
    name, key = recorded
    odd = f"junk\n@revoked\n\n|1|x y z\n# {name} {other_key()}\n@cert-authority * {other_key()}\n{name} ssh-rsa !"
    known_hosts.write_bytes(b"\xff" + odd.encode())
    reach(openssh)
    assert known_hosts.read_bytes() == b"\xff" + f"{odd}\n{name} {key}\n".encode()


@pytest.mark.parametrize("form", ["plain", "hashed", "list", "wildcard"])
def test_a_changed_key_is_refused_however_its_host_is_written(form, openssh, reach, fails, known_hosts, recorded):
    name, key = recorded
    hashed = paramiko.HostKeys.hash_host(name)
    names = {"plain": name, "hashed": hashed, "list": f"board,{name}", "wildcard": "[127.0.0.?]:*"}[form]
    known_hosts.write_text(text := f"{names} {key}\n")
    reach(openssh)
    assert known_hosts.read_text() == text
    known_hosts.write_text(text := f"{names} {other_key()}\n")
    with fails("host-key-changed", "ssh-keygen -R"):
        reach(openssh)
    assert known_hosts.read_text() == text


def test_a_changed_key_on_the_jump_host_is_refused(openssh, dropbear, reach, fails, known_hosts, recorded):
    known_hosts.write_text(f"{recorded[0]} {other_key()}\n")
    with fails("host-key-changed", f":{openssh.port}"):
        reach(dropbear, via=openssh.url)


def test_a_revoked_key_is_refused(openssh, reach, fails, known_hosts, recorded):
    name, key = recorded
    known_hosts.write_text(f"{name} {key}\n@revoked * {key}\n")
    with fails("host-key-changed", "revoked"):
        reach(openssh)


def test_a_server_with_several_keys_is_asked_for_the_recorded_one(start_device, reach, known_hosts, notices, tmp_path):
    second = tmp_path / "second"
    subprocess.run(["ssh-keygen", "-q", "-t", "ecdsa", "-N", "", "-f", second], check=True)
    board = start_device("openssh", daemon_args=["-h", str(second)])
    known_hosts.write_text(f"[127.0.0.1]:{board.port} {second.with_suffix('.pub').read_text()}")
    reach(board)
    assert not notices


def test_a_file_that_cannot_hold_keys_is_named(openssh, reach, fails, tmp_path):
    with fails("unreachable", "known_hosts"):
        reach(openssh, known_hosts=tmp_path)


def test_a_board_with_a_new_key_at_each_boot_needs_the_opt_in(start_device, reach, fails, known_hosts, notices):
    board = start_device("dropbear")
    reach(board)
    before = known_hosts.read_text()
    board.stop()
    board = start_device("dropbear", port=board.port, host_key="rsa")
    assert works(reach(board, accept_any_host_key=True))
    assert (known_hosts.read_text(), len(notices)) == (before, 1)
    with fails("host-key-changed", "accept_any_host_key: true"):
        reach(board)


def test_accepting_any_key_records_none(dropbear, project, known_hosts):
    project.ok({"command": "true"}, {"board": {**dropbear.entry, "known_hosts": None, "accept_any_host_key": True}})
    assert not known_hosts.exists()


def test_accepting_any_key_still_refuses_a_revoked_one(openssh, reach, fails, known_hosts, recorded):
    known_hosts.write_text(f"@revoked * {recorded[1]}\n")
    with fails("host-key-changed", "revoked"):
        reach(openssh, accept_any_host_key=True)


@pytest.mark.parametrize("kind", ["dropbear", "android"])
def test_accepting_any_key_does_not_cover_the_host_in_between(
    kind, openssh, start_device, lab, reach, fails, known_hosts, recorded
):
    known_hosts.write_text(f"{recorded[0]} {other_key()}\n")
    with fails("host-key-changed", f":{openssh.port}"):
        reach(start_device(kind), via=openssh.url, identity_file=lab.client_key, accept_any_host_key=True)


def test_the_config_cannot_turn_the_check_off(openssh, reach, fails, known_hosts, recorded, ssh_folder):
    (ssh_folder / "config").write_text("StrictHostKeyChecking no")
    known_hosts.write_text(f"{recorded[0]} {other_key()}\n")
    with fails("host-key-changed"):
        reach(openssh)


def test_a_key_that_cannot_be_recorded_is_called_unchecked_or_is_refused(openssh, reach, fails, ssh_folder, notices):
    (ssh_folder / "config").write_text("UserKnownHostsFile /dev/null")
    reach(openssh)
    assert [("unchecked" in notice, "recorded" in notice) for notice in notices] == [(True, False)]
    (ssh_folder / "config").write_text("UserKnownHostsFile /dev/null\nStrictHostKeyChecking yes")
    with fails("unauthorized", "StrictHostKeyChecking"):
        reach(openssh)
