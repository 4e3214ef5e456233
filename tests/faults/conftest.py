import contextlib

import pytest

from tests.faults.support import Sweep


@pytest.fixture
def sweep(project):
    """Starts `orch run`, which does not outlive a failed test."""
    with contextlib.ExitStack() as cleanup:

        def start(*args):
            running = Sweep(project, *args)
            cleanup.callback(running.kill)
            return running

        yield start
