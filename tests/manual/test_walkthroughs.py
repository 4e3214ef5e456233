"""The README's and the tutorial's commands, run in order as they are printed. `pytest -s` shows their output."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import orchestrator
from tests.support import doubling_model, matmul_model

ROOT = Path(__file__).parents[2]


def steps_of(page):
    """Each command with the output that the page shows for it, and each YAML block that starts with its file's name."""
    for language, block in re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        if language == "sh":
            yield from ((line, "") for line in block.splitlines() if line)
        elif language == "console":
            yield from re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE)
        elif named := re.match(r"# (\S+\.yaml)\n", block):
            yield f"cat >{named[1]} <<'END'\n{block}END", ""


def labels_in(output):
    """The word that starts each line. Unlike the figures and the verdicts, these do not vary from run to run."""
    return set(re.findall(r"^ *([a-z]+):? ", output, re.MULTILINE))


def follow(steps, folder, **instead):
    """`instead` maps a program's name to a function that takes its arguments, for those that the shell cannot run."""
    env = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    del env["ORCH_STORE"]
    for command, shown in steps:
        program, *arguments = shlex.split(command.splitlines()[0], comments=True)
        if program in instead:
            instead[program](*arguments)
            continue
        done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
        print(f"$ {command}\n{done.stdout}")
        assert done.returncode == 0, done.stderr
        assert labels_in(shown) <= labels_in(done.stdout)


@pytest.mark.timeout(400)  # On a busy machine, the tuning uses all of its budget.
def test_the_readme_works_on_a_phone(project, provisioned, lab, android):
    def pip(*arguments):
        assert arguments == ("install", "."), "`make test-wheel` installs only the checkout"

    def make(*targets):
        subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, check=True, capture_output=True)

    doubling_model(project.folder / "model.onnx")
    np.savez(project.folder / "val.npz", x=np.eye(4, dtype="float32"), labels=np.arange(4))
    follow(steps_of("README.md"), project.folder, pip=pip, make=make, adb=lab.adb)

    store = project.folder / "orch-results"
    (first,) = orchestrator.load_run(orchestrator.list_runs(store=store)[-1], store=store).results
    assert (first.facts.os, first.environment, first.verdict.accuracy) == ("android", "provisioned", "match")
    (winner,) = orchestrator.load_run(store=store).results
    assert (winner.facts.os, winner.status) == ("android", "ok")
    assert (project.folder / "report.html").exists()


@pytest.mark.slow
def test_the_tutorial_works_in_an_empty_folder(project):
    """Like a reader with a model of their own, it replaces MobileNetV1 after the first step. That is quicker."""
    first, *rest = steps_of("docs/tutorial.md")
    follow([first], project.folder)
    matmul_model(project.folder / "net.onnx", 1)
    follow(rest, project.folder)

    assert orchestrator.compare("first", store=project.folder / "orch-results").compared == 2
    assert (project.folder / "report.html").exists()
