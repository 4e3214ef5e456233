"""Reading the config, with the ssh client and without it. Nothing here connects."""

import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from orchestrator.errors import InputError
from orchestrator.transports.address import Address, Login, parse_address
from orchestrator.transports.ssh import lookup, openssh_reader, programs
from orchestrator.transports.ssh.config import route
from orchestrator.transports.ssh.settings import local_user

pytestmark = pytest.mark.skipif(not shutil.which("ssh"), reason="no ssh client")

INCLUDED = "Port 7\nHost other\nPort 8\n"

# Each row is a config for ssh://board, with | for a line break, and what its hops must be.
HOPS = {
    "Match OriginalHost other|Port 1|Host board|Port 2": "me@board:2",
    "Match Host other|Port 1|Match Host BOARD,x|Port 2": "me@board:2",
    "Match host=other|Port 1|Match host=board|Port 2": "me@board:2",
    "Match !host board|Port 1|Match host *,!board|Port 2|Match !host other|Port 3": "me@board:3",
    "HostName %h.Lab|Match host board|Port 1|Match host board.lab originalhost board|Port 2": "me@board.lab:2",
    "Match user pi|Port 1|Match all|User pi|Match User pi|Port 2": "pi@board:2",
    f"Match localuser nobody-here|Port 1|Match LocalUser {local_user()}|Port 2": "me@board:2",
    "Match final all|Port 1|Host board|User pi": "pi@board:1",
    "Match final|Port 1|Host board|Port 2": "me@board:2",
    "Match canonical|Port 1": "me@board:22",
    "Host real|Port 1|Host board|HostName real": "me@real:22",
    "Host real|Port 1|Host board|HostName real|Match final": "me@real:1",
    "CanonicalizeHostname yes|Host board|HostName 127.0.0.1|Match canonical host 127.*|Port 1": "me@127.0.0.1:1",
    'Match exec "test %n = other"|Port 1|Match exec "test %n:%p = board:22" # why|Port 2': "me@board:2",
    "Host BOARD|Port 1|Host [b]oard|Port 2|Host * !b*|Port 3|Host x b?ard|Port 4": "me@board:4",
    "  port = 1 # rack|USER='p i'": "p i@board:1",
    r"User lab\pi": r"lab\pi@board:22",
    "Include more|User pi": "pi@board:7",
    "Host other|Include more|Host board|Port 2": "me@board:2",
    "Host board|Include ~/.ssh/m*e missing": "me@board:7",
    "UseKeychain yes|Port 1": "me@board:1",
    "Host board|ProxyJump a,pi@127.0.0.2:3|Host a|Port 4": "me@a:4 pi@127.0.0.2:3 me@board:22",
    "Host board|ProxyJump ssh://pi@a:3|Host a|ProxyJump [::1]:4": "me@[::1]:4 pi@a:3 me@board:22",
    "Host board|User pi|ProxyJump %r@%h-gate": "pi@board-gate:22 pi@board:22",
    "ProxyJump gate": "me@gate:22 me@board:22",
    "ProxyJump gate|Host gate|HostName real": "me@real:22 me@board:22",
    "ProxyJump none|ProxyJump gate": "me@board:22",
    "ProxyCommand none|ProxyJump gate": "me@board:22",
    "ProxyCommand nc|ProxyJump gate": "me@board:22",
}

# Each row is a config for ssh://pi@board:7, a field of the hop, and its value. A path is relative to the home.
FIELDS = [
    ("ProxyCommand None", "proxy_command", None),
    ("HostName real|ProxyCommand nc '%n  %h' %r:%p %%h %s # x", "proxy_command", "nc 'board  real' pi:7 %h %s # x"),
    ("Port 1|Match user pi|HostName real", "known_as", "[real]:7"),
    ("HostKeyAlias Rack", "known_as", "rack"),
    ("IdentitiesOnly true", "identities_only", True),
    ("Port 1", "identity_files", []),
    ("IdentityFile none", "identity_files", []),
    ("IdentityFile ~/.ssh/id_rsa", "identity_files", [".ssh/id_rsa"]),
    (r'IdentityFile "~/a b"|IdentityFile %d/%r\ %h-%p%%|Match final', "identity_files", ["a b", "pi board-7%"]),
    ("CertificateFile ${HOME}/%n|CertificateFile ~/%u", "certificate_files", ["board", local_user()]),
    ("Port 1", "known_hosts", [".ssh/known_hosts", ".ssh/known_hosts2"]),
    ('Host x|UserKnownHostsFile ~/x|Host *|UserKnownHostsFile "~/a b" %d/%k-%p', "known_hosts", ["a b", "board-7"]),
    ('UserKnownHostsFile "${HOME}/a /b"', "known_hosts", ["a /b"]),
    ("UserKnownHostsFile none", "known_hosts", ["/dev/null"]),
]


@pytest.fixture
def configure(ssh_folder):
    def write(text, name="config"):
        (ssh_folder / name).write_text(text.replace("|", "\n"))
        (ssh_folder / name).chmod(0o600)
        return ssh_folder / name

    write(INCLUDED, "more")
    return write


@pytest.fixture
def read_both_ways(remove_ssh_client, monkeypatch):
    def read(url):
        with monkeypatch.context() as patch:
            patch.delattr(lookup, "builtin_reader")
            from_client = hops(url)
        remove_ssh_client()
        monkeypatch.setattr(lookup, "_ANSWERS", {})
        assert hops(url) == from_client
        return from_client

    return read


@pytest.fixture
def replace_client(tmp_path, monkeypatch):
    def replace(script):
        (tmp_path / "ssh").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "ssh").chmod(0o755)
        monkeypatch.setenv("PATH", str(tmp_path), prepend=":")

    return replace


def hops(url="ssh://board", **login):
    return route(parse_address(url), Login(**login), None)


@pytest.mark.parametrize("text", HOPS)
def test_both_readers_find_the_same_hops(text, configure, read_both_ways):
    configure(f"{text}|Match final all|User me" if "final" in text else f"{text}|Host *|User me")
    assert " ".join(str(hop).removeprefix("ssh://") for hop in read_both_ways("ssh://board")) == HOPS[text]


@pytest.mark.parametrize(("text", "field", "expected"), FIELDS)
def test_both_readers_find_the_same_settings(text, field, expected, configure, read_both_ways):
    configure(text)
    if isinstance(expected, list):
        expected = tuple(Path.home() / name for name in expected)
    assert getattr(read_both_ways("ssh://pi@board:7")[0], field) == expected


def test_local_tokens_have_the_values_that_ssh_gives_them(configure, tmp_path):
    configure(f'HostName real|IdentityFile /%C-%i-%L-%l|Match exec "echo /%C-%i-%L-%l > {tmp_path}/said"')
    assert hops("ssh://pi@board:7")[0].identity_files == (Path((tmp_path / "said").read_text().strip()),)


@pytest.mark.parametrize("criterion", ["localnetwork 10.0.0.0/8", "!tagged lab", "host board Version x"])
def test_without_a_client_a_match_that_cannot_be_judged_is_refused(criterion, configure, remove_ssh_client, fails):
    remove_ssh_client()
    configure(f"Match host other {criterion}|Port 1")
    assert hops()[0].port == 22
    configure(f"User pi|Match {criterion}|Port 1")
    with fails("unreachable", "config line 2: `Match"):
        hops()


def test_without_a_client_a_name_is_made_canonical(configure, remove_ssh_client, monkeypatch, fails):
    def resolve(name, _port):
        if name != "board.b.":
            raise socket.gaierror

    monkeypatch.setattr(socket, "getaddrinfo", resolve)
    remove_ssh_client()
    configure("CanonicalizeHostname yes|CanonicalDomains a b|CanonicalizeFallbackLocal no|Host *.b|Port 1")
    assert hops()[0].known_as == "[board.b]:1"
    with fails("unreachable", "none of its CanonicalDomains"):
        hops("ssh://other")


def test_each_host_is_asked_about_once_and_all_at_the_same_time(configure, tmp_path):
    wait_for_both = f"until [ -e {tmp_path}/a ] && [ -e {tmp_path}/b ]; do sleep 0.02; done"
    configure(f'Match exec "echo asked >> {tmp_path}/%n; {wait_for_both}"|Port 1')
    with ThreadPoolExecutor(6) as pool:
        assert [found[0].port for found in pool.map(hops, ["ssh://a", "ssh://b"] * 6)] == [1] * 12
    assert [(tmp_path / name).read_text() for name in "ab"] == ["asked\n"] * 2


def test_an_edited_config_is_read_again(configure):
    ports = []
    for text, name in [("Port 1", "config"), ("Include *.conf", "config"), ("Port 2", "a.conf"), ("Port 3", "a.conf")]:
        configure(text, name)
        ports.append(hops()[0].port)
    assert ports == [1, 22, 2, 3]


def test_a_named_config_must_exist_and_have_no_unknown_keyword(configure, fails, tmp_path):
    with fails("unreachable", "Correct 'ssh_config'"):
        hops(ssh_config=tmp_path / "missing")
    with fails("unreachable", "it is a folder"):
        hops(ssh_config=tmp_path)
    with fails("unreachable", "line 1: Bad configuration option: hots"):
        hops(ssh_config=configure("Hots other|Port 1", "named"))


def test_a_jump_host_is_not_dropped_because_the_board_has_its_name(configure, fails):
    configure("Host board|HostName gate|ProxyJump gate|Host gate|HostName real")
    with fails("unreachable", "jumphost loop"):
        hops()


def test_a_command_that_hangs_is_blamed(configure, fails, monkeypatch):
    monkeypatch.setattr(programs, "_TIMEOUT", 0.2)
    configure('Match exec "sleep 60"|Port 1')
    with fails("unreachable", "did not end within"):
        hops()


def test_a_client_that_lacks_the_flag_counts_as_none(configure, replace_client):
    replace_client("echo 'unknown option -- G' >&2; exit 255")
    configure("Port 1")
    assert hops()[0].port == 1


def test_a_client_that_prints_something_else_is_refused(configure, replace_client, fails):
    replace_client("echo hello")
    configure("Port 1")
    with fails("unreachable", "did not print"):
        hops()


def test_a_user_who_is_not_in_the_password_file_needs_no_client(configure, replace_client, monkeypatch):
    replace_client("echo 'No user exists for uid 1234' >&2; exit 255")
    monkeypatch.setattr(openssh_reader, "account", lambda: None)
    configure("Port 1")
    assert hops()[0].port == 1


@pytest.mark.parametrize("url", ["ssh://-V", "ssh://-v@board", "ssh://a;b", "ssh://a%0APort%201@board", "a|b@board"])
def test_a_name_that_could_be_an_option_or_a_command_is_refused(url):
    with pytest.raises(InputError, match=r"is not a (host|user) name"):
        parse_address(url)


def test_ssh_never_takes_a_host_for_an_option(configure, tmp_path, fails):
    configure("Port 1")
    with fails("unreachable", "hostname contains invalid characters"):
        route(Address("ssh", f"-E{tmp_path}/log"), Login(), None)
    assert not (tmp_path / "log").exists()
