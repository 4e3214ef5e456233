"""Whatever a user's file holds, it is read or refused with a reason."""

import json

import pytest
from hypothesis import strategies as st

from orchestrator.models.data.inputs import Input
from orchestrator.models.reading.opening import open_model
from orchestrator.spec.document import load_yaml
from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.playbook import load_playbook
from orchestrator.sweep.planning.planners import plan_run
from tests.backends.rknn.support import rknn_bytes
from tests.models.reading.test_opening import tarred, zipped
from tests.models.samples import PADDLE, cnn
from tests.properties.damage import damaged_bytes, damaged_document, damaged_text, for_all, read_or_refused
from tests.support import LOCAL, doubling_model

INVENTORY = {
    "playbook": "book.yaml",
    "defaults": {"env": {"A": 1}, "cache_limit": "4GB", "stall": "1m"},
    "kits": {"short": ".", "long": {"root": ["."], "files": ["*.yaml"]}},
    "devices": {
        "here": {"url": "local://", "workdir": "~/w", "python": "bin/python", "kit": "long", "tags": ["a"]},
        "board": {"url": "ssh://pi@[::1]:22", "via": "me@localhost", "known_hosts": "~/hosts", "retries": 1},
    },
}
PLAYBOOK = {
    "defaults": {"timeout": "10m", "cores": "0-1", "stability": {"within": "2%"}, "seed": 1},
    "jobs": {
        "net": {
            "model": "m.onnx",
            "inputs": [{"name": "x", "shape": "1x4", "dtype": "fp32", "range": [0, 1]}],
            "prepare": ["simplify", {"opset": 17}],
            "check": {"cosine": 0.9},
            "matrix": {"threads": [1, 2]},
        },
        "own": {"command": "./run", "files": ["*.onnx"], "collect": ["out"], "devices": ["h*"], "env": {"A": "b"}},
    },
}
YAML = "defaults: &all {repeats: 2}\njobs:\n  a:\n    <<: *all\n    command: |\n      x\n    cores:\n    - 1 # one\n"


@pytest.fixture
def project(project):
    doubling_model(project.folder / "m.onnx")
    project.write("book.yaml", PLAYBOOK)
    project.write("here.yaml", {"devices": LOCAL})
    return project


def plan(book):
    return plan_run(book.with_name("here.yaml"), book, (), ())


def test_the_samples_are_good_before_they_are_damaged(project):
    assert len(load_inventory(project.write("lab.yaml", INVENTORY)).devices) == 2
    assert len(plan(project.folder / "book.yaml").tasks) == 3
    assert load_playbook(project.write("book.yaml", YAML)).cells[0].spec.repeats == 2


@for_all(damaged_text(YAML, YAML.replace("  ", "\t")).map(str.encode) | damaged_bytes(YAML.encode("utf-16")))
def test_yaml(project, content):
    read_or_refused(load_playbook, project.write("book.yaml", content))


@for_all(damaged_document(INVENTORY).map(json.dumps) | damaged_text(json.dumps(INVENTORY)))
def test_an_inventory(project, text):
    read_or_refused(load_inventory, project.write("lab.yaml", text))


@for_all(damaged_document(PLAYBOOK).map(json.dumps) | damaged_text(json.dumps(PLAYBOOK)))
@pytest.mark.slow
def test_a_playbook(project, text):
    read_or_refused(plan, project.write("book.yaml", text))


@for_all(st.text(min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), examples=50)
def test_quoted_text_comes_back_as_written(project, text, encoding):
    assert load_yaml(project.write("any.yaml", f"key: {json.dumps(text)}".encode(encoding))) == {"key": text}


@for_all(damaged_text("1, 0\n1 1\n"), st.sampled_from(["float16", "int64", "uint8", "bool", "string"]))
def test_tensor_text(project, text, dtype):
    read_or_refused(Input("x", dtype, (4,), project.write("x.txt", text)).array)


@pytest.mark.parametrize(
    "name", ["m.onnx", "m.pdmodel", "m.pdiparams", "m.nb", "m.rknn", "m.mlmodel", "m.pt", "m.zip", "m.tgz"]
)
def test_a_model(project, name):
    nb = (PADDLE / "nb/tiny.nb").read_bytes()
    samples = {
        "m.onnx": cnn(project.folder / "m.onnx").read_bytes(),
        "m.pdmodel": (PADDLE / "models/conv/inference.pdmodel").read_bytes(),
        "m.pdiparams": (PADDLE / "models/conv/inference.pdiparams").read_bytes(),
        "m.nb": nb,
        "m.rknn": rknn_bytes(),
        "m.mlmodel": b"\x08\x07\x12\x0f\x52\x0d\x0a\x01y\x1a\x08\x2a\x06\x08\x04\x10\xa0\x80\x04",
        "m.pt": zipped({"m/data.pkl": b"_forward_hooks"}),
        "m.zip": zipped({"m.rknn": rknn_bytes()}),
        "m.tgz": tarred({"m.nb": nb}),
    }
    for file, content in samples.items():
        project.write(file, content)
    open_model(project.folder / name)

    @for_all(damaged_bytes(samples[name]), examples=40)
    def check(content):
        read_or_refused(open_model, project.write(name, content))

    check()
