"""Fetching and building, against mirrors that the tests set up on loopback."""

import json
import os
import socket
import tarfile
import threading
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock

import orchestrator
from orchestrator.devices.provision import conda_client, environments
from orchestrator.devices.provision.clients import FetchFailed, run_client
from orchestrator.devices.provision.platforms import PLATFORMS, platform_of
from orchestrator.devices.provision.wheels import fetch_wheels
from orchestrator.results.types import Facts
from tests.lab.host import put


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORCH_CACHE", str(tmp_path / "cache"))
    for name in ("CONDA_CHANNEL_ALIAS", "CONDARC", *(name for name in os.environ if name.lower().endswith("_proxy"))):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "cache/environments"


@pytest.fixture
def mirror(tmp_path):
    """Its address, and the paths that it has been asked for."""
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "mirror")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize(
    ("os_name", "machine", "platform"),
    [
        ("android", "aarch64", "linux-aarch64"),
        ("android", "armv8l", "linux-aarch64"),
        ("linux", "armv7l", "linux-armv7"),
        ("linux", "x86_64", "linux-x86_64"),
    ],
)
def test_the_kernel_decides_the_platform(os_name, machine, platform):
    facts = Facts(os=os_name, abi="armeabi-v7a", kernel="4.14.116", workdir="/")
    assert platform_of(facts, machine).name == platform


@pytest.mark.slow
@pytest.mark.parametrize("condarc", ["channel_alias: {}/", "custom_channels:\n  conda-forge: {}"])
def test_condas_mirror_is_used_and_a_package_with_the_wrong_hash_is_refused(project, cache, mirror, condarc):
    address, asked = mirror
    Path("~/.condarc").expanduser().write_text(condarc.format(address))
    versions = {"python": "3.12.13", "sysroot_linux-64": "2.28", "libstdcxx": "15.2.0", "libgcc": "15.2.0"}
    records = {}
    for name, version in versions.items():
        record = {
            "name": name,
            "version": version,
            "build": "0",
            "build_number": 0,
            "subdir": "linux-64",
            "depends": [],
        }
        records[f"{name}-{version}-0.tar.bz2"] = {**record, "sha256": "0" * 64}
        index = project.write("info/index.json", record)
        project.write(f"mirror/conda-forge/linux-64/{name}-{version}-0.tar.bz2", b"")
        with tarfile.open(project.folder / f"mirror/conda-forge/linux-64/{name}-{version}-0.tar.bz2", "w:bz2") as tar:
            tar.add(index, "info/index.json")
    project.write("mirror/conda-forge/linux-64/repodata.json", {"packages": records})
    project.write("mirror/conda-forge/noarch/repodata.json", {"packages": {}})
    (entry,) = orchestrator.provision(platform="linux-x86_64")
    assert any(path.endswith(".tar.bz2") for path in asked)
    assert "hash mismatch" in entry.error.message
    assert [path for path in cache.iterdir() if path.is_dir()] == []


@pytest.mark.slow
def test_a_mirror_that_never_answers_is_given_up(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("CONDA_CHANNEL_ALIAS", f"http://127.0.0.1:{silent.getsockname()[1]}")
        (entry,) = orchestrator.provision(platform="linux-aarch64")
    assert "gave no answer" in entry.error.message


def test_an_interrupted_build_leaves_nothing_and_ends_its_client(cache, monkeypatch, tmp_path):
    def fetch(platform, prefix, on_step):
        run_client(["sh", "-c", "echo pid $$; exec sleep 60"], "fetching", on_step, progress=r"pid (\d+)")

    def interrupt(step):
        if step != "fetching":
            raise KeyboardInterrupt(int(step.split()[-1]))

    monkeypatch.setattr(environments.conda, "fetch_base", fetch)
    with pytest.raises(KeyboardInterrupt) as caught:
        environments.Environments().archive("onnxruntime", "linux-x86_64", print, interrupt)
    assert not Path(f"/proc/{caught.value.args[0]}").exists()
    assert [path for path in cache.iterdir() if path.is_dir()] == []


def test_two_runs_at_once_build_it_once(monkeypatch):
    builds = []

    def build(runtime, platform, folder, *_):
        builds.append(folder)
        (folder / "environment.tar").write_text("half")
        time.sleep(0.3)
        (folder / "environment.tar").write_bytes(bytes(tarfile.RECORDSIZE))

    def read(_):
        return environments.Environments().archive("onnxruntime", "linux-x86_64", print, print).stat().st_size

    monkeypatch.setattr(environments, "_build", build)
    with ThreadPoolExecutor() as pool:
        assert (list(pool.map(read, range(2))), len(builds)) == ([tarfile.RECORDSIZE] * 2, 1)


def test_armv7_on_a_host_without_apt_says_where_to_build_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    (entry,) = orchestrator.provision(platform="linux-armv7")
    assert "no apt with a Debian source" in entry.error.message


@pytest.mark.parametrize(
    ("keywords", "said"), [({"platform": "android"}, "linux-aarch64"), ({"runtime": "onnx"}, "onnxruntime")]
)
def test_an_unknown_name_is_bad_input(keywords, said):
    with pytest.raises(orchestrator.InputError, match=said):
        orchestrator.provision(**keywords)


@pytest.mark.slow
def test_a_runtime_with_no_packages_for_the_platform_fails_the_command(project):
    done = project.orch("provision", "--runtime", "rknn", "--platform", "linux-x86_64", "--json")
    (entry,) = json.loads(done.stdout)["environments"]
    assert (done.returncode, entry["error"]["message"]) == (1, "rknn has no packages for linux-x86_64")


def test_a_run_that_waits_for_anothers_build_says_so_and_can_be_stopped(cache):
    def stop(step):
        raise KeyboardInterrupt(step)

    cache.mkdir(parents=True)
    lock = FileLock(cache / f"{environments._key('onnxruntime', PLATFORMS['linux-x86_64'])}.lock")
    with lock, pytest.raises(KeyboardInterrupt, match="waiting for onnxruntime"):
        environments.Environments().archive("onnxruntime", "linux-x86_64", print, stop)


def test_a_cache_that_was_copied_in_part_is_named(cache):
    put(cache / environments._key("onnxruntime", PLATFORMS["linux-x86_64"]) / "environment.tar", b"x" * 10240)
    (entry,) = orchestrator.provision(platform="linux-x86_64")
    assert "environment.tar is missing or cut short" in entry.error.message


@pytest.mark.slow
def test_pips_mirror_is_used_and_a_wheel_with_the_wrong_hash_is_refused(project, mirror, monkeypatch):
    address, asked = mirror
    for name in [name for name in os.environ if name.startswith(("PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    put(Path("~/.config/pip/pip.conf").expanduser(), f"[global]\nindex-url = {address}/simple\n")
    name = "tiny-1-py3-none-any.whl"
    project.write("mirror/simple/tiny/index.html", f'<a href="{name}#sha256={"0" * 64}">{name}</a>')
    with zipfile.ZipFile(project.folder / "mirror/simple/tiny" / name, "w") as wheel:
        wheel.writestr("tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1\n")
        wheel.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr("tiny-1.dist-info/RECORD", "")
    with pytest.raises(FetchFailed, match="Hash mismatch"):
        fetch_wheels(["tiny==1"], PLATFORMS["linux-aarch64"], project.folder / "wheels", print)
    assert f"/simple/tiny/{name}" in asked


def test_the_conda_client_writes_each_line_whole(monkeypatch):
    written = []
    monkeypatch.setattr("sys.stdout", SimpleNamespace(write=written.append, flush=lambda: None))
    progress = conda_client._Progress(2_000_000)
    progress.on_download_progress(progress.on_download_start(0), 1_000_000, None)
    assert [text for text in written if text] == ["progress 1 of 2 MB\n"]
