"""Runs a vendor's program for the agent, which can measure more of it than a shell can."""

from __future__ import annotations

import os
import resource
import sys


def run_program(argv: list[str]) -> tuple[int, int | None]:
    """The exit status as a shell reports it, and the peak resident size if it is known."""
    env = dict(os.environ)
    if "ORCH_DYLD_LIBRARY_PATH" in env:  # MacOS strips the real one when it starts its own Python.
        env["DYLD_LIBRARY_PATH"] = env["ORCH_DYLD_LIBRARY_PATH"]
    pid = os.fork()
    if pid == 0:
        try:
            os.execve(argv[0], argv, env)
        except OSError as error:
            print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(126)
    _, status, usage = os.wait4(pid, 0)
    # The child starts as a copy of this process, so a peak no higher than ours says nothing about the program.
    own = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    exit_status = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
    return exit_status, usage.ru_maxrss if usage.ru_maxrss > own else None
