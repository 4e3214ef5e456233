import contextlib

import pytest

from tests.faults.support import Sweep
from tests.lab.bad_link import BadLink


@pytest.fixture
def bad_link(lab, tmp_path):
    with contextlib.ExitStack() as cleanup:

        def start(device, **faults):
            link = cleanup.enter_context(contextlib.closing(BadLink(device, tmp_path, **faults)))
            cleanup.callback(lab.adb_server.client, "disconnect", f"127.0.0.1:{link.port}", check=False)
            return link

        yield start


@pytest.fixture
def sweep(project):
    """Starts `orch run`, which does not outlive a failed test."""
    with contextlib.ExitStack() as cleanup:

        def start(*args):
            running = Sweep(project, *args)
            cleanup.callback(running.kill)
            return running

        yield start
