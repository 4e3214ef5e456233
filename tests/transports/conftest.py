import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

from orchestrator import transports
from orchestrator.errors import DeviceError
from orchestrator.transports.adb.phone import Phone
from orchestrator.transports.address import Login, parse_address


@pytest.fixture
def ssh_folder():
    folder = Path.home() / ".ssh"  # every test has a home of its own
    folder.mkdir()
    return folder


@pytest.fixture
def remove_ssh_client(monkeypatch, tmp_path):
    """Call it once the devices have started, since it leaves only sh on PATH."""

    def remove():
        (folder := tmp_path / "only-sh").mkdir()
        (folder / "sh").symlink_to(shutil.which("sh"))
        monkeypatch.setenv("PATH", str(folder))

    return remove


@pytest.fixture
def add_to_agent(monkeypatch):
    with tempfile.TemporaryDirectory() as folder:  # tmp_path is too long for a socket's name
        monkeypatch.setenv("SSH_AUTH_SOCK", f"{folder}/agent")
        with subprocess.Popen(["ssh-agent", "-D", "-a", f"{folder}/agent"], stdout=subprocess.PIPE) as agent:
            agent.stdout.readline()
            yield lambda key: subprocess.run(["ssh-add", "-q", "-"], input=key.read_bytes(), check=True)
            agent.terminate()


@pytest.fixture
def notices():
    return []


@pytest.fixture
def reach(notices):
    """Connect to a URL, or to a lab device with the lab's key. Host keys go to the test's own ~/.ssh."""
    with ExitStack() as stack:

        def connect(target, *, via=None, scratch="$TMPDIR/'a b'", **login):
            if not isinstance(target, str):
                if key := target.entry.get("identity_file"):
                    login.setdefault("identity_file", Path(key))
                target = target.url
            jump = via and parse_address(via)
            transport = transports.connect(
                parse_address(target), Login(**login), via=jump, scratch=scratch, notify=notices.append
            )
            return stack.enter_context(closing(transport))

        yield connect


@pytest.fixture
def fails():
    """Expect a `DeviceError` with this code, and with these words in its cause or fix."""

    @contextmanager
    def expect(code, words=""):
        with pytest.raises(DeviceError) as caught:
            yield
        assert caught.value.code == code, caught.value
        assert words in str(caught.value)
        assert caught.value.fix

    return expect


@pytest.fixture
def without_shell_v2(monkeypatch):
    monkeypatch.setattr(Phone, "has_feature", lambda *_: False)


@pytest.fixture
def closed_port():
    with socket.socket() as holder:  # bound, so nobody else can listen there
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
