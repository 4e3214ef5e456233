"""What each kind of device is made of. A function here lays out a device's folder and says how to boot it."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from tests.lab import images, keys
from tests.lab.host import put
from tests.lab.sandbox import USER_ID

BUILD_PROPERTIES = {
    "ro.build.version.release": "14",
    "ro.build.version.sdk": "34",
    "ro.product.brand": "Lab",
    "ro.product.cpu.abi": "x86_64",
    "ro.product.cpu.abilist": "x86_64",
    "ro.product.model": "LabPhone",
}
KERNEL_MOUNTS = [("--dev", "/dev"), ("--proc", "/proc")]


@dataclass
class Blueprint:
    command: list
    mounts: list
    env: dict
    home: Path
    sys: Path
    settings: dict = field(default_factory=dict)  # for its inventory entry
    launcher: list = field(default_factory=list)  # This command starts the sandbox, if it needs preparing for.


def android(lab, folder, port, *, props=None, files=None, disk=None):
    root, storage = folder / "root", "/data/local/tmp"
    images.clone(images.android(lab.packages), root)
    properties = BUILD_PROPERTIES | (props or {})
    put(root / "system/build.prop", "".join(f"{name}={value}\n" for name, value in properties.items()))
    small_disk = [("--size", disk, "--tmpfs", storage)] if disk else []
    _add_user(root, "shell", home="/", shell="/system/bin/sh")
    return Blueprint(
        command=["/system/bin/adbd"],
        mounts=[*_finish_root(root, writable=[storage], files=files), *small_disk],
        env={"ADBD_PORT": port, "PATH": "/system/bin", "TMPDIR": storage},
        home=_on_host(root, storage),
        sys=root / "sys",
    )


def dropbear(lab, folder, port, *, daemon_args=(), host_key="ed25519", password=None, files=None, arm=None):
    """`arm` is an emulated userland to run in place of the host's busybox."""
    root, home = folder / "root", "/home/lab"
    images.clone(arm.image if arm else images.board(lab.packages), root)
    digest = (
        "x" if password is None else lab.packages.run("busybox", "mkpasswd", "-m", "sha512", "--", password).strip()
    )
    _add_user(root, "lab", home=home, shell="/bin/sh", password_digest=digest)
    key = lab.host_key(host_key)
    lab.packages.run("dropbearconvert", "openssh", "dropbear", key, root / "etc/host_key")
    keys_only = ["-s"] if password is None else []
    listen = ["-p", f"127.0.0.1:{port}", "-r", "/etc/host_key"]
    return Blueprint(
        command=["/bin/dropbear", "-F", "-E", "-P", "/dev/null", *listen, *keys_only, *daemon_args],
        mounts=_finish_root(root, writable=[home, "/tmp"], files=files),
        env={},
        home=_on_host(root, home),
        sys=root / "sys",
        settings=_set_up_login(lab, folder, port, key, _on_host(root, home)),
        launcher=arm.launcher(folder) if arm else [],
    )


def openssh(lab, folder, port, *, daemon_args=(), host_key="ed25519"):
    """This one sees the host's files, read-only, which gives it the host's Pythons."""
    home, key = folder / "home", lab.host_key(host_key)
    _add_user(folder, "lab", home=home, shell="/bin/sh")
    _fill_sys(folder / "sys")
    config = f"""
        ListenAddress 127.0.0.1:{port}
        HostKey "{key}"
        AuthenticationMethods publickey
        PidFile none
        SetEnv PATH=/usr/bin:/bin
        StrictModes no
        Subsystem sftp "{lab.packages.program("sftp-server")}"
    """
    return Blueprint(
        command=[lab.packages.program("sshd"), "-D", "-e", "-f", put(folder / "sshd_config", config), *daemon_args],
        mounts=[
            ("--ro-bind", "/", "/"),
            *KERNEL_MOUNTS,
            ("--ro-bind", folder / "etc/passwd", "/etc/passwd"),
            ("--ro-bind", folder / "etc/group", "/etc/group"),  # sshd would give a terminal to the host's tty group
            ("--bind", folder / "sys", "/sys"),
            ("--bind", home, home),
        ],
        env=lab.packages.env,
        home=home,
        sys=folder / "sys",
        settings={**_set_up_login(lab, folder, port, key, home), "python": sys.executable},
    )


def _on_host(root, path):
    return root / Path(path).relative_to("/")


def _add_user(root, name, *, home, shell, password_digest="x"):
    put(root / "etc/passwd", f"{name}:{password_digest}:{USER_ID}:{USER_ID}::{home}:{shell}\n")
    put(root / "etc/group", f"{name}:x:{USER_ID}:\n")


def _set_up_login(lab, folder, port, host_key, home):
    put(home / ".ssh/authorized_keys", keys.public_line(lab.client_key), 0o600)
    for private in (home, home / ".ssh"):
        private.chmod(0o700)  # whatever the umask: dropbear distrusts a folder that the group can write
    known_hosts = put(folder / "known_hosts", f"[127.0.0.1]:{port} {keys.public_line(host_key)}")
    return {"identity_file": str(lab.client_key), "known_hosts": str(known_hosts)}


def _fill_sys(folder):
    for name, value in {"type": "cpu-thermal", "temp": 41000}.items():
        put(folder / "class/thermal/thermal_zone0" / name, f"{value}\n")
    for name in ("online", "possible", "present"):  # the C library and ONNX Runtime count cores here
        put(folder / "devices/system/cpu" / name, f"0-{os.cpu_count() - 1}\n")


def _finish_root(root, *, writable, files):
    """Add /sys and a test's own files to a device's root, and return the mounts that present it."""
    _fill_sys(root / "sys")
    mounts = [("--ro-bind", root, "/"), *KERNEL_MOUNTS]
    for path in [*writable, "/sys"]:
        _on_host(root, path).mkdir(parents=True, exist_ok=True)
        mounts.append(("--bind", _on_host(root, path), path))
    for path, content in (files or {}).items():
        if content is None:
            _on_host(root, path).unlink(missing_ok=True)
            continue
        file = put(_on_host(root, path), content.read_bytes() if isinstance(content, Path) else content, 0o755)
        if path.startswith(("/dev/", "/proc/")):  # the kernel's mounts would hide it
            mounts.append(("--bind", file, path))
    return mounts
