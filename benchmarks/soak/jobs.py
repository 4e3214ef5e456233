"""The playbook: rounds of well and badly behaved jobs, and what each must give."""

import hashlib
import itertools
import random
from pathlib import Path

import numpy as np

from tests.faults.support import noted
from tests.support import doubling_model, output_of

SECRET = "hf_soak7Qw2LxZp"
ESCAPEE = "sleep 86400"
ROUND = ["plain"] * 32 + ["readonly"] * 5 + ["escaping"] * 5 + ["secret"] * 5 + ["push", "model", "collect"]
POOL_SHARE = 0.1
LARGE_BYTES = 2_000_000
COMMANDS = {
    "plain": "sleep 0.1",
    "pool": "sleep 0.1",
    "readonly": "mkdir -p a/b && : >a/b/file && chmod 0 a/b && chmod 500 a",
    # The lab's wrapper around one phone's setsid closes a descriptor that the real one keeps, so this goes around it.
    "escaping": f"""env -i PATH=$PATH $(command -v toybox) setsid sh -c ': >escaped; exec {ESCAPEE}' &
        until [ -e escaped ]; do sleep 0.05; done""",
    "secret": "md5sum <<END\n$TOKEN\nEND\ntee out <<END\n$TOKEN\nEND\ncat out >&2",
    "push": "cat *.bin | md5sum",
    "collect": "cat large >out && echo $LABEL >>out",
}


def describe(project, fleet, count):
    """Writes the inventory and playbook. Returns the label of each job that must get a result."""
    on_each = int(count * (1 - POOL_SHARE)) // len(fleet.devices)
    kinds = (ROUND * (on_each // len(ROUND) + 1))[-on_each:]
    sizes = {f"{kind}-{place}": len(list(same)) for place, (kind, same) in enumerate(itertools.groupby(kinds))}
    sizes["pool-0"] = count - on_each * len(fleet.devices)
    project.write("data", bytes(100_000))
    project.write("large", _large("large"))
    # Faults come far thicker here than in any lab, so one job may meet several.
    entries = {
        name: {**link.entry, "tags": ["all"], "retries": 10, "env": {"DEVICE": name}}
        for name, link in fleet.links.items()
    }
    entries["openssh"]["cache_limit"] = "5MB"  # This one has its own Python, so it can be made to evict cheaply.
    project.describe({name: _job(project, name, size) for name, size in sizes.items()}, entries)
    return {_label(device, name, n) for device in entries for name, size in sizes.items() for n in range(size)}


def kind_of(job):
    return job.partition("-")[0]


def label_of(result):
    return _label(result.device, result.job, result.params.get("n", 0))


def gave_its_own_output(result, stdout):
    kind, label, folder = kind_of(result.job), label_of(result), Path(result.artifacts)
    if kind == "model":
        return result.verdict.accuracy == "match" and output_of(result).tolist() == [[2 * _place_of(result.job)] * 4]
    if kind == "push":
        return stdout.split() == [_md5(_large(result.job)), "-", label]
    if kind == "secret":
        proof = _md5(f"{SECRET}\n".encode())
        return stdout.split() == [proof, "-", "***", label] and (folder / "out").read_text() == "***\n"
    if kind == "collect" and (folder / "out").read_bytes() != _large("large") + f"{label}\n".encode():
        return False
    return stdout == f"{label}\n"


def _job(project, name, size):
    kind = kind_of(name)
    if kind == "model":
        model = doubling_model(project.folder / "net.onnx")
        np.save(project.folder / f"{name}.npy", np.full((1, 4), _place_of(name), "float32"))
        return {"model": model, "inputs": [{"data": f"{name}.npy"}], "launches": 1, "warmup": 0, "repeats": 1}
    job = noted("$LABEL", f"{COMMANDS[kind]} && echo $LABEL")
    job["command"] = f"LABEL={_label('$DEVICE', name, '$ORCH_OPT_N')}; {job['command']}"
    job |= {"matrix": {"n": list(range(size))}, "files": ["data"]}
    if kind == "push":
        job["files"] = [project.write(f"{name}.bin", _large(name))]
    more = {
        "pool": {"pool": "all"},
        "secret": {"secret_env": ["TOKEN"], "collect": "out"},
        "collect": {"files": ["large"], "collect": "out"},
    }
    return job | more.get(kind, {})


def _label(device, job, n):
    return f"{job}.{n}" if kind_of(job) == "pool" else f"{job}.{n}@{device}"


def _place_of(job):
    return int(job.partition("-")[2])


def _large(seed):
    return random.Random(seed).randbytes(LARGE_BYTES)


def _md5(content):
    return hashlib.md5(content).hexdigest()
