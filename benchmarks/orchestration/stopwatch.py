"""Runs a shell command, sends its output to stderr, and prints its seconds and its largest process's peak in MB.

This is a program of its own because a child's peak starts at that of the process that forked it.
"""

import resource
import subprocess
import sys
import time

if __name__ == "__main__":
    started = time.perf_counter()
    status = subprocess.call(["sh", "-ec", sys.argv[1]], stdin=subprocess.DEVNULL, stdout=sys.stderr)
    print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)
    sys.exit(status)
