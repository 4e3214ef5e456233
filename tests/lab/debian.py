"""Debian's builds of the daemons and shells, unpacked into the cache. Nothing is installed on the machine."""

import platform
import tempfile
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from tests.lab.host import Unavailable, cached, output_of, put

RELEASE = "bookworm"
BACKPORTS = f"{RELEASE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
WANTED = {
    RELEASE: ["bubblewrap", "busybox-static", "dropbear-bin", "mksh", "openssh-server", "toybox"],
    BACKPORTS: ["adb", "adbd"],
}
# Programs run under the host's dynamic loader, which only works with the host's own C runtime.
FROM_THE_HOST = {"libc6", "libgcc-s1", "libstdc++6"}
PROGRAM_FOLDERS = ["usr/lib/android-sdk/platform-tools", "usr/lib/openssh", "usr/sbin", "usr/bin", "bin"]
LIBRARY_FOLDERS = ["usr/lib/x86_64-linux-gnu/android", "usr/lib/x86_64-linux-gnu", "lib/x86_64-linux-gnu"]


@dataclass(frozen=True)
class Packages:
    root: Path

    @property
    def env(self):
        """The environment in which the unpacked programs find their libraries."""
        return {"LD_LIBRARY_PATH": ":".join(str(self.root / folder) for folder in LIBRARY_FOLDERS)}

    def program(self, name):
        for folder in PROGRAM_FOLDERS:
            if (path := self.root / folder / name).exists():
                return path
        raise Unavailable(f"{name} is missing from {self.root}; delete that folder to fetch it again")

    def run(self, name, *args):
        return output_of(self.program(name), *args, env=self.env)


def fetch():
    if (platform.system(), platform.machine()) != ("Linux", "x86_64"):
        raise Unavailable("the lab needs x86-64 Linux")
    return Packages(cached("packages-1", _download_and_unpack))


def fetch_extra(name, wanted, architecture="amd64"):
    """Packages that cannot share a folder with the others: another build of busybox, or those of another CPU."""
    return Packages(cached(name, partial(_download_and_unpack, wanted=wanted, architecture=architecture)))


def _download_and_unpack(destination, wanted=WANTED, architecture="amd64"):
    with tempfile.TemporaryDirectory(prefix="orch-lab-apt-") as scratch:
        state = Path(scratch)
        apt_get = ["apt-get", "--config-file", _private_apt_config(state, _mirror())]
        apt_get += [f"--option=APT::{key}={architecture}" for key in ("Architecture", "Architectures")]
        output_of(*apt_get, "update", "--error-on=any")
        for suite, names in wanted.items():
            output_of(*apt_get, "install", "--download-only", "--yes", "--target-release", suite, *names)
        # In name order, so that a backported library replaces the release's older one.
        for archive in sorted(state.glob("archives/*.deb")):
            if architecture != "amd64" or archive.name.partition("_")[0] not in FROM_THE_HOST:
                _unpack(archive, destination)


def _unpack(archive, destination):
    # dpkg-deb --extract restores owners, which fails in a user namespace, and set-uid bits, which no cache should hold.
    pipeline = 'dpkg-deb --fsys-tarfile "$1" | tar --extract --no-same-owner --no-same-permissions --directory "$2"'
    output_of("bash", "-o", "pipefail", "-c", pipeline, "unpack", archive, destination)


def _mirror():
    sources = output_of("apt-get", "indextargets", "--no-release-info", "--format=$(RELEASE)/$(COMPONENT) $(REPO_URI)")
    for line in sources.splitlines():
        section, _, address = line.partition(" ")
        if section == f"{RELEASE}/main":
            return address
    raise Unavailable(f"the lab needs Debian 12: apt has no source for {RELEASE}")


def _private_apt_config(state, mirror):
    """Point apt at an empty package database: it then needs no root, and downloads every dependency."""
    for folder in ("lists/partial", "archives/partial", "nothing"):
        (state / folder).mkdir(parents=True)
    sources = "".join(f"deb [signed-by={KEYRING}] {mirror} {suite} main\n" for suite in WANTED)
    return put(
        state / "apt.conf",
        f"""
        Dir::Cache "{state}";
        Dir::State::Lists "{state / "lists"}";
        Dir::State::Status "{put(state / "status", "")}";
        Dir::Etc::SourceList "{put(state / "sources.list", sources)}";
        Dir::Etc::SourceParts "{state / "nothing"}";
        APT::Install-Recommends "false";
        APT::Sandbox::User "root"; // apt's own user cannot enter this private folder
        Acquire::Retries "3";
        Debug::NoLocking "true";
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
        """,
    )
