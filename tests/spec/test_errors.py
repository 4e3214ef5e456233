"""A mistake in an inventory or playbook is named, with its file, line and fix."""

import os

import pytest

import orchestrator
from tests.support import doubling_model

LAB = "devices:\n  here:\n    url: local://\n    tags: [board]\n"
BOOK = "jobs:\n  one:\n    model: m.onnx\n"

CASES = {
    "unknown device key": (LAB + "    tgas: [x]\n", BOOK, "lab.yaml:5: unknown key 'tgas'", "'tags'"),
    "unknown key in defaults": ("defaults:\n  pyhton: x\n" + LAB, BOOK, "lab.yaml:2: unknown key", "'python'"),
    "duplicate device": (LAB + "  here: local://\n", BOOK, "lab.yaml:5: duplicate name 'here'", "line 2"),
    "no url": ("devices:\n  a:\n    tags: [x]\n", BOOK, "lab.yaml:2: url is missing", "Add 'url:'"),
    "bad url": ("devices:\n  a: {url: 'ftp://x'}\n", BOOK, "lab.yaml:2: url: 'ftp://x' is not", "ssh://USER"),
    "unknown kit": ("kits: {kirin: []}\n" + LAB + "    kit: kirn\n", BOOK, "lab.yaml:6: there is no kit", "'kirin'"),
    "empty glob": ("kits:\n  k:\n    files: [sdk/*.so]\n" + LAB, BOOK, "lab.yaml:3: files: no file matches", "pattern"),
    "unset variable": (LAB + "    identity_file: ${NOPE}/k\n", BOOK, "lab.yaml:5: identity_file: the var", "NOPE"),
    "no devices": ("devices: {}\n", BOOK, "lab.yaml:1: there are no devices", "local://"),
    "empty file": ("", BOOK, "lab.yaml:1: the file is empty", "devices:"),
    "ambiguous tab": (LAB + "\tkit:\n", BOOK, "lab.yaml:5: the meaning of this tab", "spaces"),
    "mistake among tabs": ("devices:\n\ta: local://\n\tb: *c\n", BOOK, "lab.yaml:3: not valid YAML", "alias"),
    "markdown fence": (f"```yaml\n{LAB}```\n", BOOK, "lab.yaml:1: this is a Markdown fence", "Remove"),
    "full-width colon": (LAB + "    kit\uff1ak\n    env:\n", BOOK, "lab.yaml:5: this line has a full-width", "': '"),
    "windows path": (LAB + '    workdir: "C:\\orch"\n', BOOK, "lab.yaml:5: not valid YAML", "single quotes"),
    "escape beyond unicode": (LAB + '    kit: "\\UFFFFFFFF"\n', BOOK, "lab.yaml: not valid YAML", "UTF-8"),
    "second document": (LAB + "---\n", BOOK, "lab.yaml:5: a second document", "'---'"),
    "empty variable": (LAB + "    env:\n      A:\n", BOOK, "lab.yaml:6: A: a value is empty", '""'),
    "bare ipv6": ("devices:\n  a: pi@::1\n", BOOK, "lab.yaml:2: url:", "[brackets]"),
    "huge seed": (LAB, BOOK + "    seed: 5000000000\n", "book.yaml:4: seed:", "less than"),
    "unknown job key": (LAB, BOOK + "    repeets: 3\n", "book.yaml:4: unknown key 'repeets'", "'repeats'"),
    "duplicate job": (LAB, BOOK + "  one: {command: x}\n", "book.yaml:4: duplicate name 'one'", "Rename"),
    "missing model": (LAB, "jobs:\n  a:\n    model: n.onnx\n", "book.yaml:3: model:", "'m.onnx'"),
    "unknown builtin": (LAB, "jobs:\n  a:\n    model: builtin:mobilenet\n", "book.yaml:3:", "builtin:mobilenet_v1"),
    "idle selector": (LAB, BOOK + "    devices: [bord]\n", "book.yaml:4: no device has", "'board'"),
    "unknown runtime": (LAB, BOOK + "    runtime: onxruntime\n", "book.yaml:4: unknown runtime", "'onnxruntime'"),
    "unknown option": (LAB, BOOK + "    options:\n      thread: 2\n", "book.yaml:5: unknown key", "'threads'"),
    "bad matrix value": (LAB, BOOK + "    matrix:\n      threads: [1, x]\n", "book.yaml:5: threads:", "integer"),
    "empty matrix axis": (LAB, BOOK + "    matrix: {threads: []}\n", "book.yaml:4: 'threads' has no values", "List"),
    "zero repeats": (LAB, BOOK + "    repeats: 0\n", "book.yaml:4: repeats:", "1"),
    "unknown input key": (LAB, BOOK + "    inputs:\n    - {shap: [1]}\n", "book.yaml:5: unknown key", "'shape'"),
    "wrong shape": (LAB, BOOK + "    inputs: [{shape: [1, 5]}]\n", "book.yaml:4: input 'x': the model takes", "shape"),
    "collect outside": (LAB, BOOK + "    collect: [../x]\n", "book.yaml:4: collect:", "copy the file"),
    "nothing to run": (LAB, "jobs:\n  a: {repeats: 2}\n", "book.yaml:2: job 'a' has no 'model'", "'command'"),
    "no command": (LAB, "jobs:\n  a: {runtime: command}\n", "book.yaml:2: the command runtime needs", "Add one"),
}


def error_of(project, lab, book):
    doubling_model(project.folder / "m.onnx")
    with pytest.raises(orchestrator.InputError) as caught:
        orchestrator.run(project.write("book.yaml", book), inventory=project.write("lab.yaml", lab))
    return str(caught.value)


@pytest.mark.parametrize(("lab", "book", "cause", "hint"), CASES.values(), ids=CASES)
def test_a_mistake_is_named_before_anything_runs(project, lab, book, cause, hint):
    message = error_of(project, lab, book)
    assert cause in message
    assert hint in message
    assert "problems" not in message
    assert orchestrator.list_runs() == []


def test_every_problem_of_both_files_is_reported_at_once(project):
    message = error_of(project, LAB + "    tgas: x\n    legacy_ssh: 7\n", BOOK + "    warmup: -1\n  two: {modle: x}\n")
    assert message.startswith("4 problems")


def test_a_password_in_a_url_is_refused_without_being_repeated(project):
    message = error_of(project, "devices: {a: 'ssh://root:hunter2@board'}", BOOK)
    assert "password_env" in message
    assert "hunter2" not in message


def test_a_model_with_a_name_in_gbk_is_refused_before_it_runs():
    with pytest.raises(orchestrator.InputError, match="is not in UTF-8"):
        orchestrator.bench(os.fsdecode("模型.onnx".encode("gbk")), device="local://")
