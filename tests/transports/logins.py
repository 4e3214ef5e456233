"""What the tests of ssh logins share."""

import subprocess


def make_key(path, *options):
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", path], check=True)
    return path


def authorize(device, key):
    with open(device.home / ".ssh/authorized_keys", "a") as file:
        file.write(key.with_suffix(".pub").read_text())


def works(transport):
    return transport.run("echo hi", timeout=10).stdout == b"hi\n"
