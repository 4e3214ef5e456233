"""User certificates, against an sshd that trusts their authority and none of their keys."""

import subprocess
from pathlib import Path

import paramiko
import pytest
from paramiko.pkey import PublicBlob

from tests.transports.logins import authorize, make_key, works

TYPES = {"ed25519": [], "ecdsa": ["-t", "ecdsa"], "rsa": ["-t", "rsa", "-b", "2048"]}


@pytest.fixture
def authority(tmp_path):
    return make_key(tmp_path / "authority")


@pytest.fixture
def board(start_device, authority):
    return start_device("openssh", daemon_args=[f"-oTrustedUserCAKeys={authority}.pub"])


@pytest.fixture
def key(request, tmp_path):
    return make_key(tmp_path / "key", *TYPES[getattr(request, "param", "ed25519")])


@pytest.fixture
def certify(authority):
    def sign(key, *options):
        subprocess.run(["ssh-keygen", "-q", "-s", authority, "-I", "me", "-n", "lab", *options, key], check=True)
        return Path(f"{key}-cert.pub")

    return sign


def ssh_add(*args):
    subprocess.run(["ssh-add", "-q", *args], check=True)


@pytest.mark.parametrize("key", TYPES, indirect=True)
def test_certificate_file_is_offered_with_its_key(board, key, certify, reach, fails, ssh_folder):
    certify(key).rename(ssh_folder / "for lab")
    with fails("unauthorized"):
        reach(board, identity_file=key)
    (ssh_folder / "config").write_text('CertificateFile "~/.ssh/for %r"')
    assert works(reach(board, identity_file=key))


def test_a_certificate_beside_its_key_is_found_from_either_name(board, key, certify, reach):
    certificate = certify(key)
    assert works(reach(board, identity_file=key))
    assert works(reach(board, identity_file=certificate))


@pytest.mark.parametrize("key", TYPES, indirect=True)
def test_an_agent_may_hold_only_the_certificate(board, key, certify, reach, add_to_agent):
    certificate = certify(key)
    ssh_add(key)
    ssh_add("-d", "-k", key)
    agent = paramiko.Agent()
    assert [held.blob for held in agent.get_keys()] == [PublicBlob.from_file(certificate).key_blob]
    agent.close()
    assert works(reach(board.url))


@pytest.mark.parametrize("key", TYPES, indirect=True)
def test_a_certificate_file_may_have_its_key_in_the_agent(board, key, certify, reach, add_to_agent, ssh_folder):
    add_to_agent(key)
    (ssh_folder / "config").write_text(f"CertificateFile {certify(key)}")
    assert works(reach(board.url))


def test_a_named_keys_certificate_is_picked_out_of_a_full_agent(board, key, certify, reach, add_to_agent, tmp_path):
    for number in range(7):
        add_to_agent(make_key(tmp_path / f"other{number}"))
    certificate = certify(key)
    ssh_add(key)
    certificate.unlink()
    assert works(reach(board, identity_file=key))


@pytest.mark.parametrize("fault", ["expired", "broken"])
def test_a_key_still_serves_when_its_certificate_does_not(fault, board, key, certify, reach, fails):
    certificate = certify(key, "-V", "20200101:20200102")
    if fault == "broken":
        certificate.write_text("junk")
    with fails("unauthorized", "ssh-keygen -L" if fault == "expired" else "is not a certificate"):
        reach(board, identity_file=key)
    authorize(board, key)
    assert works(reach(board, identity_file=key))


def test_an_unusable_certificate_is_named_with_its_problem(board, key, certify, reach, fails, ssh_folder, tmp_path):
    problems = {
        tmp_path / "missing": "cannot be read",
        f"{key}.pub": "is not a certificate",
        certify(make_key(tmp_path / "other")): "is for none of the keys",
    }
    for path, problem in problems.items():
        (ssh_folder / "config").write_text(f"CertificateFile {path}")
        with fails("unauthorized", f"{path} {problem}"):
            reach(board, identity_file=key)
