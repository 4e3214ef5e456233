"""Keys, the agent, passwords and old algorithms."""

import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import paramiko
import pytest

from tests.transports.logins import authorize, make_key, works


@pytest.fixture(scope="module")
def rsa_key(tmp_path_factory):
    return make_key(tmp_path_factory.mktemp("keys") / "rsa", "-t", "rsa", "-b", "2048", "-m", "PEM")


def test_a_default_key_file_is_found(openssh, lab, reach, ssh_folder):
    shutil.copy(lab.client_key, ssh_folder / "id_ed25519")
    assert works(reach(openssh.url))


def test_a_wrong_key_is_unauthorized(openssh, reach, fails, tmp_path):
    with fails("unauthorized", "identity_file"):
        reach(openssh, identity_file=make_key(tmp_path / "key"))


def test_an_unusable_key_file_is_named_with_its_problem(openssh, reach, fails, tmp_path):
    with fails("unauthorized", "cannot be read"):
        reach(openssh, identity_file=tmp_path / "missing")
    (tmp_path / "junk").write_text("junk")
    with fails("unauthorized", "is not a private key"):
        reach(openssh, identity_file=tmp_path / "junk")
    for name, form in [("openssh", ["-a", "1"]), ("pem", ["-t", "ecdsa", "-m", "PEM"])]:
        with fails("unauthorized", "ssh-add"):
            reach(openssh, identity_file=make_key(tmp_path / name, "-N", "passphrase", *form))


def test_the_agent_is_used_unless_identities_only_forbids_it(openssh, lab, reach, fails, add_to_agent, ssh_folder):
    add_to_agent(lab.client_key)
    assert works(reach(openssh.url))
    (ssh_folder / "config").write_text("IdentitiesOnly yes\n")
    with fails("unauthorized"):
        reach(openssh.url)


def test_a_named_encrypted_key_is_picked_out_of_a_full_agent(openssh, lab, reach, fails, add_to_agent, tmp_path):
    for number in range(7):
        add_to_agent(make_key(tmp_path / f"other{number}"))
    add_to_agent(lab.client_key)
    with fails("unauthorized", "hangs up after a few"):
        reach(openssh.url)
    key = make_key(tmp_path / "key", "-N", "passphrase", "-a", "1")
    shutil.copy(f"{lab.client_key}.pub", f"{key}.pub")
    assert works(reach(openssh, identity_file=key))


def test_a_password_comes_from_its_variable_and_is_never_shown(start_device, reach, fails, monkeypatch, caplog):
    board = start_device("dropbear", password="sesame")
    caplog.set_level("DEBUG")
    with fails("unauthorized", "BOARD_PASSWORD, which should hold"):
        reach(board.url, password_env="BOARD_PASSWORD")
    monkeypatch.setenv("BOARD_PASSWORD", "not sesame")
    with fails("unauthorized", "refused the password in BOARD_PASSWORD"):
        reach(board.url, password_env="BOARD_PASSWORD")
    monkeypatch.setenv("BOARD_PASSWORD", "sesame")
    assert works(reach(board.url, password_env="BOARD_PASSWORD"))
    assert "sesame" not in caplog.text


def test_the_password_is_not_offered_to_a_jump_host(start_device, reach, fails, monkeypatch):
    board = start_device("dropbear", password="sesame")
    monkeypatch.setenv("BOARD_PASSWORD", "sesame")
    with fails("unauthorized", "refused the login"):
        reach(board.url, via=board.url, password_env="BOARD_PASSWORD")


def test_a_board_with_an_empty_password_needs_no_settings(start_device, reach):
    assert works(reach(start_device("dropbear", password="", daemon_args=["-B"]).url))


def test_the_password_answers_a_keyboard_interactive_prompt(reach, monkeypatch):
    class Prompter(paramiko.ServerInterface):  # sshd needs PAM for this, and dropbear does not offer it
        def get_allowed_auths(self, username):
            return "keyboard-interactive"

        def check_auth_interactive(self, username, submethods):
            return paramiko.InteractiveQuery("", "", ("Password: ", False))

        def check_auth_interactive_response(self, responses):
            return paramiko.AUTH_SUCCESSFUL if responses == ["sesame"] else paramiko.AUTH_FAILED

    def serve():
        server = paramiko.Transport(listener.accept()[0])
        server.add_server_key(paramiko.ECDSAKey.generate())
        server.start_server(server=Prompter())
        return server

    monkeypatch.setenv("BOARD_PASSWORD", "sesame")
    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        serving = pool.submit(serve)
        reach(f"ssh://lab@127.0.0.1:{listener.getsockname()[1]}", password_env="BOARD_PASSWORD")
        serving.result().close()


@pytest.mark.parametrize(
    "option",
    [
        "KexAlgorithms=diffie-hellman-group14-sha1",
        "KexAlgorithms=diffie-hellman-group1-sha1",
        "KexAlgorithms=diffie-hellman-group-exchange-sha1",
        "HostKeyAlgorithms=ssh-rsa",
    ],
)
def test_a_sha1_board_connects_only_with_the_opt_in(option, start_device, reach, fails):
    board = start_device("openssh", host_key="rsa", daemon_args=[f"-o{option}"])
    assert works(reach(board, legacy_ssh=True))
    with fails("unreachable", "legacy_ssh: true"):  # the first connection changed nothing for others
        reach(board)


def test_a_sha1_user_key_works_only_with_the_opt_in(start_device, reach, fails, rsa_key, add_to_agent):
    board = start_device("openssh", daemon_args=["-oPubkeyAcceptedAlgorithms=ssh-rsa"])
    authorize(board, rsa_key)
    assert works(reach(board, identity_file=rsa_key, legacy_ssh=True))
    with fails("unauthorized", "legacy_ssh: true"):
        reach(board, identity_file=rsa_key)
    add_to_agent(rsa_key)
    assert works(reach(board.url, legacy_ssh=True))


@pytest.mark.parametrize("legacy", [False, True])
def test_an_rsa_key_works_on_a_modern_board(legacy, start_device, reach, rsa_key):
    board = start_device("openssh", host_key="rsa")
    authorize(board, rsa_key)
    assert works(reach(board, identity_file=rsa_key, legacy_ssh=legacy))


@pytest.mark.parametrize("legacy", [False, True])
def test_a_paramiko_that_moves_its_private_parts_breaks_only_legacy_ssh(project, dropbear, legacy):
    project.describe({}, {"board": {**dropbear.entry, "legacy_ssh": legacy}})
    code = (
        "import sys, paramiko, orchestrator; sys.modules['paramiko.kex_gex'] = None;"
        "print(orchestrator.list_devices('lab.yaml')[0].error)"
    )
    error = subprocess.check_output([sys.executable, "-c", code], cwd=project.folder, text=True)
    assert "legacy_ssh does not work" in error if legacy else error == "None\n"
