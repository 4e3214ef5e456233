"""Peak memory and bytes pushed by `evaluate`, for a data set and for one ten times as large.

Each size runs two variants of a small classifier on this machine, in a fresh process with an empty cache.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from onnx.helper import make_node
from PIL import Image

from tests.support import save_onnx

CLASSES = 10
RUN = """
import json, resource, sys, time
import orchestrator

started = time.monotonic()
results = orchestrator.run(**json.loads(sys.argv[1])).results
assert all(one.evaluation for one in results), [one.error for one in results]
peaks = [resource.getrusage(who).ru_maxrss / 1024 for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
print(json.dumps([*peaks, *(one.bytes_pushed / 1e6 for one in results), time.monotonic() - started]))
"""


def write_project(folder, images, side):
    random = np.random.RandomState(0)
    for index in range(images):
        file = folder / f"val/{index % CLASSES}/{index}.jpg"
        file.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(random.randint(0, 256, (side, side, 3), "uint8")).save(file)
    nodes = [make_node("Flatten", ["x"], ["flat"]), make_node("MatMul", ["flat", "w"], ["y"])]
    ends = {"x": ("FLOAT", [1, 3, side, side])}, {"y": ("FLOAT", [1, CLASSES])}
    save_onnx(folder / "net.onnx", nodes, *ends, {"w": random.randn(3 * side * side, CLASSES).astype("float32")})


def measure(folder, images):
    job = {"model": "net.onnx", "evaluate": {"data": "val", "limit": images}, "launches": 1}
    playbook = {"jobs": {"net": {**job, "matrix": {"threads": [1, 2]}}}}
    with tempfile.TemporaryDirectory(dir=folder) as home:
        inventory = {"devices": {"here": {"url": "local://", "workdir": f"{home}/work"}}}
        own = {name: f"{home}/{name}" for name in ("ORCH_CACHE", "ORCH_STORE", "ORCH_LEASE_DIR")}
        command = [sys.executable, "-c", RUN, json.dumps({"inventory": inventory, "playbook": playbook})]
        return json.loads(subprocess.check_output(command, cwd=folder, env=os.environ | own))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000, help="The size of the smaller data set.")
    parser.add_argument("--side", type=int, default=96, help="The images' width and height.")
    flags = parser.parse_args()
    print("images  orch MB  largest child MB  first pushes MB  second pushes MB  seconds")
    with tempfile.TemporaryDirectory() as name:
        write_project(Path(name), 10 * flags.images, flags.side)
        for images in (flags.images, 10 * flags.images):
            print("{:6}  {:7.0f}  {:16.0f}  {:15.1f}  {:16.1f}  {:7.1f}".format(images, *measure(name, images)))


if __name__ == "__main__":
    main()
