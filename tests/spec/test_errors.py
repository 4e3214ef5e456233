"""A mistake in an inventory or playbook is named, with its file, line and fix."""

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
    "tab": ("devices:\n\ta: local://\n", BOOK, "lab.yaml:2: YAML does not allow a tab", "spaces"),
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


def test_aliases_that_multiply_are_refused(project):
    levels = "".join(f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 12))
    assert "expands to more than" in error_of(project, "a0: &a0 x\n" + levels, BOOK)


def test_a_matrix_that_explodes_is_refused(project):
    axes = "".join(f"      k{n}: [1, 2, 3, 4, 5, 6, 7, 8, 9]\n" for n in range(9))
    assert "more than 100,000 jobs" in error_of(project, LAB, "jobs:\n  a:\n    command: x\n    matrix:\n" + axes)
