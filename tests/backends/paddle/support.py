from pathlib import Path

TESTS = Path(__file__).parents[2]
MODELS, NB, RUNS = (TESTS / "fixtures/paddle" / name for name in ("models", "nb", "runs"))
STAND_IN = TESTS / "stand_ins/benchmark_bin"
ARM_PHONE = {"ro.product.cpu.abi": "arm64-v8a", "ro.product.cpu.abilist": "arm64-v8a,armeabi-v7a"}

# What Paddle 2.6 computes for the `tiny` model from an input of ones.
TINY_OF_ONES = [0.21894613, 0.64934325, 0.01705871, 0.11465186]


def replay(project, device, recording, job, *, entry=None, libraries=(), **stand_in):
    """Run a job on the stand-in binary, which checks what it was given and then replays `recording`."""
    files = [STAND_IN, *RUNS.glob(f"{recording}.*"), *NB.iterdir()]
    files += [project.write(f"sdk/{name}", "library") for name in libraries]
    env = {"REPLAY": recording, "NEEDS_LIBRARIES": " ".join(libraries), **stand_in}
    devices = {"device": {**(device.entry if device else {"url": "local://"}), "kit": "kit", **(entry or {})}}
    job = {"launches": 1, "collect": ["given-*"], "check": False, **job}
    return project.result(job, devices, kits={"kit": {"files": files, "env": env}})


def given(result, what):
    """The flags or the environment that the stand-in saw."""
    lines = Path(result.artifacts, f"given-{what}").read_text().splitlines()
    return dict(line.removeprefix("--").partition("=")[::2] for line in lines)
