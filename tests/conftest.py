"""Keeps every test away from the developer's network and files, and provides the lab's devices."""

import contextlib
import functools
import os
import shutil
import signal

import pytest

from tests.lab import KINDS, Lab, adb, dialects, network, vulkan
from tests.lab.downloads import DOWNLOADS
from tests.lab.host import Unavailable
from tests.lab.images import link_or_copy
from tests.models import environments

# What each step of the set-up returned, or the Unavailable that it raised.
PREPARED = pytest.StashKey[dict]()
PERSONAL_VARIABLES = ("ADB_", "ANDROID_", "ORCH_", "SSH_", "XDG_")


def pytest_configure(config):
    config.addinivalue_line("markers", "optional: needs material that cannot be shipped, so it may skip even in CI")
    config.addinivalue_line("markers", "toolchain: slow, needs a vendor's environment; select it with -m toolchain")
    config.addinivalue_line(
        "markers", "slow: uses the lab or starts many processes, so `make test-quick` leaves it out"
    )
    # Under `nohup` or `&` these are ignored, and the processes that tests send them to would inherit that.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
        signal.signal(signal.SIGHUP, lambda *_: None)  # unlike an ignored signal, a handled one is reset in a child


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    if session.config.pluginmanager.has_plugin("dsession"):
        # xdist's controller runs no tests. Its workers need the real network to fetch, and the right to leave it.
        with contextlib.suppress(Unavailable):
            network.become_root()
        return
    prepared = session.config.stash[PREPARED] = {}
    # Downloads come first: there is no way back out of the private network.
    for name, step in {**DOWNLOADS, "network": network.confine}.items():
        try:
            prepared[name] = step()
        except Unavailable as reason:
            prepared[name] = reason


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        if {"lab", "provisioned"} & set(item.fixturenames):
            item.add_marker("slow")
    if "toolchain" not in config.option.markexpr:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("toolchain")])
        items[:] = [item for item in items if not item.get_closest_marker("toolchain")]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    return _fail_skip_in_ci((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _fail_skip_in_ci((yield), collector)


def _fail_skip_in_ci(report, node):
    """A green run in CI must mean that the tests ran."""
    excused = hasattr(report, "wasxfail") or node.get_closest_marker("optional")
    if report.skipped and os.environ.get("CI") and not excused:
        _file, _line, reason = report.longrepr
        report.outcome, report.longrepr = "failed", f"A skip is a failure when CI is set. {reason}"
    return report


def _prepared(config, name):
    outcome = config.stash[PREPARED][name]
    if isinstance(outcome, Unavailable):
        pytest.skip(f"{name} unavailable: {outcome}")
    return outcome


@pytest.fixture(scope="session", autouse=True)
def _private_session(pytestconfig, tmp_path_factory):
    """Covers fixtures that outlive a test. The cache is shared, so that each model is generated once."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(PERSONAL_VARIABLES) and not name.startswith("ORCH_TEST_"):
                patch.delenv(name)
        for name in ("HOME", "ORCH_CACHE", "ORCH_STORE"):
            patch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))
        for name, value in {**adb.NO_DISCOVERY, "ANDROID_ADB_SERVER_PORT": str(adb.SERVER_PORT)}.items():
            patch.setenv(name, value)
        patch.setenv("ORT_DISABLE_TELEMETRY", "1")
        patch.setenv("UV_OFFLINE", "1")  # a toolchain that is not installed fails at once
        if "toolchain" in pytestconfig.option.markexpr:
            patch.setenv("ORCH_TOOLCHAINS", str(environments.FOLDER))
        yield


@pytest.fixture(autouse=True)
def _private_home_and_store(tmp_path_factory, monkeypatch):
    for name in ("HOME", "ORCH_STORE", "ORCH_LEASE_DIR"):
        monkeypatch.setenv(name, str(tmp_path_factory.mktemp(name.lower())))


@pytest.fixture(autouse=True)
def _fast_links(monkeypatch):
    """Otherwise a busy machine would decide which pushes are compressed."""
    monkeypatch.setattr("orchestrator.devices.remote.compression.time_link", lambda *_: float("inf"))


@pytest.fixture(scope="session")
def lab(pytestconfig, tmp_path_factory):
    _prepared(pytestconfig, "network")
    with contextlib.closing(Lab(_prepared(pytestconfig, "packages"), tmp_path_factory.mktemp("lab"))) as running:
        yield running


@pytest.fixture(scope="session")
def python37(pytestconfig):
    """The path of a Python 3.7 with numpy and onnxruntime, valid on the host and on an openssh device."""
    return _prepared(pytestconfig, "python37")


@pytest.fixture(scope="session")
def wheels(pytestconfig):
    """A folder that holds `openvino`, an ONNX Runtime to put on `PYTHONPATH`, and `extensions`, custom operators."""
    return _prepared(pytestconfig, "ort_wheels")


@pytest.fixture(scope="session")
def toolchain(_private_session):
    """`toolchain(name)` is the Python of an environment that `make test-toolchains` installed. orch finds it too."""
    from orchestrator.models.toolchains.environments import Toolchains

    return lambda name: Toolchains({}, print).find(name) or pytest.skip(f"no {name}: run `make test-toolchains`")


@pytest.fixture
def lavapipe(pytestconfig, tmp_path):
    """The `env` that gives a job on `local://` a software Vulkan device."""
    return vulkan.variables(_prepared(pytestconfig, "lavapipe"), tmp_path)


@pytest.fixture
def start_device(lab):
    """Like `lab.start`, for devices that stop when the test ends."""
    with contextlib.ExitStack() as cleanup:

        def start(kind, **options):
            device = lab.start(kind, **options)
            cleanup.callback(device.stop)
            return device

        yield start


@pytest.fixture
def android(start_device):
    return start_device("android")


@pytest.fixture
def openssh(start_device):
    return start_device("openssh")


@pytest.fixture
def dropbear(start_device):
    return start_device("dropbear")


@pytest.fixture(params=list(KINDS))
def any_device(request, start_device):
    return start_device(request.param)


@pytest.fixture
def start_dialect(lab, start_device, pytestconfig, monkeypatch):
    """`start_dialect(dialect)` gives a device that behaves as one of `DIALECTS`, or as a `Dialect` of the test's."""

    def start(dialect, files=None, **options):
        dialect = dialects.DIALECTS[dialect] if isinstance(dialect, str) else dialect
        if not dialect.has_shell_v2:
            monkeypatch.setattr("orchestrator.transports.adb.phone.Phone.has_feature", lambda *_: False)
        own = dialects.options_for(dialect, lab.packages, _prepared(pytestconfig, "busybox"))
        return start_device(dialect.kind, **{**own, "files": own["files"] | (files or {}), **options})

    return start


@pytest.fixture(params=list(dialects.DIALECTS))
def any_dialect(request, start_dialect):
    return start_dialect(request.param)


@pytest.fixture
def start_arm(start_device, pytestconfig):
    """`start_arm(name)` gives one of the emulated boards. A launch of the agent takes it about 10 s."""
    return lambda name, **options: start_device("dropbear", arm=_prepared(pytestconfig, "arm")[name], **options)


@pytest.fixture
def arm_library(pytestconfig, tmp_path):
    """`arm_library(source)` compiles a C file, and gives a shared library for the aarch64 boards."""
    compiler = _prepared(pytestconfig, "arm compiler")

    def build(source):
        library = tmp_path / f"{source.stem}.so"
        compiler.run(
            "aarch64-linux-gnu-gcc-12", f"--sysroot={compiler.root}", "-shared", "-fPIC", "-o", library, source
        )
        return library

    return build


@pytest.fixture(scope="session")
def _own_copy(pytestconfig, tmp_path_factory):
    """A new link alters a file's ctime, so one made by another worker would look to orch like a change in mid-push."""
    return functools.cache(
        lambda name: shutil.copytree(_prepared(pytestconfig, name), tmp_path_factory.mktemp("own") / "copy")
    )


@pytest.fixture
def provisioned(_own_copy, monkeypatch, tmp_path_factory):
    """A host cache that `orch provision` filled while there was a network. Without it, nothing can be provisioned."""
    cache = tmp_path_factory.mktemp("cache")
    shutil.copytree(_own_copy("environments"), cache / "environments", copy_function=link_or_copy)
    monkeypatch.setenv("ORCH_CACHE", str(cache))
    return cache / "environments"


@pytest.fixture
def provision_also(_own_copy, provisioned):
    """`provision_also(runtime)` adds that runtime's x86-64 environment to the host's cache."""

    def add(runtime):
        fetched = _own_copy(f"{runtime} environment")
        shutil.copytree(fetched, provisioned, copy_function=link_or_copy, dirs_exist_ok=True)

    return add


@pytest.fixture
def project(tmp_path):
    from tests.support import Project

    return Project(tmp_path)
