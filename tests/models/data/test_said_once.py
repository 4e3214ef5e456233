"""Dimensions, globs and values: each is said once, and reaches every input that it concerns."""

import json
import shlex

import numpy as np
import pytest
from onnx import helper

import orchestrator
from orchestrator.api.values import dims_from, inputs_from
from orchestrator.errors import InputError
from orchestrator.models.data.inputs import resolve_inputs
from orchestrator.models.model import TensorInfo
from orchestrator.spec.inputs import InputSpec
from tests.support import doubling_model, save_onnx

DECODER = [
    TensorInfo("ids", "int64", ("batch", "sequence")),
    TensorInfo("mask", "int64", ("batch", "past + sequence")),
    TensorInfo("past_0", "float32", ("batch", 2, "past", 4)),
    TensorInfo("past_1", "float16", ("batch", 2, "past", 4)),
    TensorInfo("state", "float32", (2, "batch", 3)),
]
SIZES = {"sequence": 3, "past": 5}


def resolved(declared, *entries, **dims):
    return {one.name: one for one in resolve_inputs([InputSpec(**entry) for entry in entries], declared, 0, dims)}


def shapes(declared, *entries, **dims):
    return [one.shape for one in resolved(declared, *entries, **dims).values()]


def two_inputs(path):
    ends = {"a": ("FLOAT", ["batch", "sequence"]), "b": ("FLOAT", ["batch", "sequence"])}
    return save_onnx(path, [helper.make_node("Add", ["a", "b"], ["y"])], ends, {"y": ends["a"]})


def planned_shapes(planned):
    return [[one["shape"] for one in job["settings"]["inputs"]] for job in planned]


def test_a_dimension_is_set_in_every_input_and_in_sums():
    assert shapes(DECODER, **SIZES) == [(1, 3), (1, 8), (1, 2, 5, 4), (1, 2, 5, 4), (2, 1, 3)]
    assert shapes(DECODER, batch=2, sequence=3, past=0) == [(2, 3), (2, 3), (2, 2, 0, 4), (2, 2, 0, 4), (2, 2, 3)]


def test_one_inputs_shape_sets_the_same_names_in_the_others():
    assert shapes(DECODER, {"name": "ids", "shape": [4, 3]}, past=5)[1:3] == [(4, 8), (4, 2, 5, 4)]


def test_a_shape_may_not_contradict_a_dimension():
    with pytest.raises(InputError, match=r"input 'ids': its shape \[1, 7\] has sequence=7, and 'dims' says 3"):
        shapes(DECODER, {"name": "ids", "shape": [1, 7]}, **SIZES)


def test_one_refusal_has_every_unknown_dimension_and_its_flags_work():
    declared = [*DECODER, TensorInfo("a picture", "float32", (1, 3, None, None)), TensorInfo("odd", "bool", (1, "2*n"))]
    with pytest.raises(InputError) as refusal:
        resolved(declared)
    assert all(f"'{info.name}'" in refusal.value.message for info in declared if info.name != "state")
    words = shlex.split(refusal.value.fix.partition("As flags: ")[2])
    dim, shape = ([words[at + 1] for at, word in enumerate(words) if word == flag] for flag in ("--dim", "--shape"))
    assert (dim, shape) == (["sequence=128", "past=128", "2*n=128"], ["a picture=1,3,224,224"])
    dims = {name: int(size) for name, size in dims_from(dim).items()}
    assert len(resolved(declared, *inputs_from(shape=shape), **dims)) == len(declared)


def test_an_exact_name_wins_and_then_the_fuller_glob_in_any_order():
    entries = [{"name": "*", "value": 1}, {"name": "past_*", "value": 2}, {"name": "past_1", "value": 3}]
    for order in (entries, entries[::-1]):
        values = [np.unique(one.array()).tolist() for one in resolved(DECODER, *order, **SIZES).values()]
        assert values == [[1], [1], [2], [3], [1]]


@pytest.mark.parametrize(
    ("dtype", "shape", "value", "expected"),
    [
        ("int64", (), 2**62 + 1, 2**62 + 1),
        ("int64", (1,), "9007199254740993", [2**53 + 1]),
        ("float64", (2,), "1e-5", [1e-5, 1e-5]),
        ("bool", (1,), "false", [False]),
        ("bfloat16", (1,), 1.5, [1.5]),
        ("string", (1,), "a cat", ["a cat"]),
        ("int32", (1, 2), [480, 640], [[480, 640]]),
        ("int32", ("batch", "length"), ["7", "8", "9"], [[7, 8, 9]]),
    ],
)
def test_a_value_fills_an_input(dtype, shape, value, expected):
    array = resolved([TensorInfo("x[0]", dtype, shape)], {"name": "x[0]", "value": value})["x[0]"].array()
    assert array.tolist() == expected


@pytest.mark.parametrize(
    ("entry", "problem"),
    [
        ({"name": "passt_*"}, r"no input 'passt_\*'"),
        ({"name": "ids", "value": 0.5}, "does not fit int64"),
        ({"name": "ids", "value": 10**30}, "does not fit int64"),
        ({"name": "ids", "value": "many"}, "'many' is not a number"),
        ({"name": "ids", "value": ""}, "is not a number"),
        ({"name": "ids", "value": [1, 2]}, r"has shape \[2\], not \[1, 3\]"),
        ({"name": "ids", "value": [[1, 2], [3]]}, "differ in length"),
        ({"name": "ids", "value": 1, "range": [0, 1]}, "both 'value' and 'range'"),
        ({"name": "ids", "value": 1, "mean": 5}, "'mean' is only for an image"),
    ],
)
def test_an_entry_that_cannot_be_meant_is_refused(entry, problem):
    with pytest.raises(InputError, match=problem):
        resolved(DECODER, entry, **SIZES)


def test_a_data_flag_is_a_file_if_there_is_one_and_else_a_value(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    project.write("7", "1 2")
    entries = inputs_from(data=["a=7", "b=8", "c=-1.5e3", "d=480,640", "e=True", "f=gone.npy"])
    assert [entry.get("value") for entry in entries] == [None, "8", "-1.5e3", ["480", "640"], "True", None]
    assert inputs_from(data={"x": np.eye(2, dtype=int)}) == [{"name": "x", "value": [[1, 0], [0, 1]]}]


def test_a_misspelt_dimension_is_refused_unless_it_is_a_default_for_other_models(project):
    model = two_inputs(project.folder / "two.onnx")
    with pytest.raises(InputError, match=r"no dimension 'sequense'\s+fix: Did you mean 'sequence'"):
        orchestrator.bench(model, device="local://", dim={"sequense": 4}, dry_run=True)
    project.defaults["dims"] = {"sequence": 6}
    fixed = doubling_model(project.folder / "fixed.onnx")
    project.describe({"two": {"model": model, "dims": {"batch": 2}}, "fixed": {"model": fixed}})
    planned = orchestrator.run(inventory=project.folder / "lab.yaml", dry_run=True)
    assert planned_shapes(planned) == [[[2, 6], [2, 6]], [[1, 4]]]


@pytest.mark.slow
def test_the_flags_reach_the_device(project):
    two_inputs(project.folder / "two.onnx")
    flags = ["--dim", "sequence=5", "--data", "*=2", "--data", "b=0.5", "--launches", "1", "--json"]
    (result,) = json.loads(project.orch("bench", "two.onnx", "-d", "local://", *flags).stdout)["results"]
    assert (result["outputs"][0]["shape"], result["outputs"][0]["mean"]) == ([1, 5], 2.5)


def test_zero_means_any_size_unless_it_is_an_empty_input_beside_others():
    assert shapes([TensorInfo("x", "float32", (0, 3))]) == [(1, 3)]
    beside = [TensorInfo("x", "float32", (0, 3)), TensorInfo("roi", "float32", (0,)), TensorInfo("y", "int8", (1, 2))]
    assert shapes(beside) == [(1, 3), (0,), (1, 2)]
    with pytest.raises(InputError, match=r"--shape x=1,3,224,224"):
        shapes([TensorInfo("x", "float32", (0, 3, 0, 0))])


@pytest.mark.parametrize(("entry", "dims"), [({"shape": [0, 3]}, {}), ({}, {"batch": 0})])
def test_nothing_is_never_timed(entry, dims):
    with pytest.raises(InputError, match="nothing to time"):
        shapes([TensorInfo("x", "float32", ("batch", 3))], entry, **dims)


@pytest.mark.slow
def test_a_batch_of_zero_is_refused_with_a_command_that_mends_the_model(project):
    model = doubling_model(project.folder / "zero.onnx", (0, 4))
    with pytest.raises(InputError, match=r"declared as \[0, 4\]") as refusal:
        project.result({"model": model})
    assert project.orch(*shlex.split(refusal.value.fix.partition("made by: orch ")[2])).returncode == 0
    result = project.ok({"model": "fixed.onnx", "launches": 1})
    assert (result.outputs[0].shape, result.verdict.accuracy) == ([1, 4], "match")
