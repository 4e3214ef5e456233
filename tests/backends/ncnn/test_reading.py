"""What is known of an ncnn job before ncnn runs."""

import random

import pytest

from orchestrator.errors import InputError
from orchestrator.models.reading.opening import open_model
from orchestrator.sweep.planning.planners import plan_run
from tests.backends.ncnn.support import CONVOLUTION, FP16_WEIGHTS, SIZED_INPUT, pair


def planned(project, **job):
    project.describe({"job": job})
    return plan_run(project.folder / "lab.yaml", None, (), ()).tasks[0]


@pytest.mark.parametrize("name", ["net.param", "net.bin", "."])
def test_either_file_or_their_folder_names_the_model(tmp_path, name):
    pair(tmp_path)
    model = open_model(tmp_path / name)
    assert (model.format, list(model.files), model.quantized) == ("ncnn", ["net.param", "net.bin"], False)
    assert ([one.name for one in model.outputs], model.operators) == (["sums"], {"Convolution": 1})


def test_a_pair_gets_ncnn_and_its_declared_shape_by_default(project):
    task = planned(project, model=pair(project.folder))
    assert (task.runtime.name, task.job.inputs[0].shape) == ("ncnn", (1, 3, 2, 4))


def test_fp16_weights_int8_layers_and_indices_are_seen(tmp_path):
    assert "precision" not in open_model(pair(tmp_path, weights=b"\0" + FP16_WEIGHTS)).details
    assert open_model(pair(tmp_path, weights=FP16_WEIGHTS)).details["precision"] == "fp16"
    assert open_model(pair(tmp_path, SIZED_INPUT, f"{CONVOLUTION} 8=2")).quantized
    words = pair(tmp_path, "Input ids 0 1 ids", "Split split 1 2 ids a b", "Embed table 1 1 a out 0=4 1=9 3=36")
    assert open_model(words).inputs[0].dtype == "int32"


@pytest.mark.parametrize(
    ("graph", "said"),
    [
        (b"7767517\n2 2\nInput data 0 1 data\n", "lists 1 of its 2 layers"),
        (b"7767517\n1 1\nInput data 0 2 data\n", "cut short"),
        (b"7767517\nmany 1\n", "'many' where a count belongs"),
        (b"7767517\n1 1\nInput data 0 1 data\n", "no output"),
        (b"some text", "does not start with 7767517"),
        (b"\xdd\x85\x76\0\2\0\0\0", "ncnn2mem"),
        (b"7767517\n1 1\npnnx.Input in0 0 1 0\n", "pnnx's own graph"),
    ],
)
def test_a_bad_graph_is_refused_with_its_fault(tmp_path, graph, said):
    pair(tmp_path).write_bytes(graph)
    with pytest.raises(InputError, match=said):
        open_model(tmp_path / "net.param")


def test_missing_weights_are_named(tmp_path):
    pair(tmp_path).with_suffix(".bin").unlink()
    with pytest.raises(InputError, match="no weights beside it") as caught:
        open_model(tmp_path / "net.param")
    assert "net.bin" in caught.value.fix


def test_a_damaged_graph_is_read_or_refused(tmp_path):
    path = pair(tmp_path)
    whole = path.read_bytes()
    chance = random.Random(0)
    outcomes = set()
    for _ in range(200):
        at = chance.randrange(len(whole))
        path.write_bytes(whole[:at] + chance.choice([b"", b" ", b"\n", b"-", b"9" * 5000, b"\xff"]) + whole[at + 1 :])
        try:
            outcomes.add(open_model(path).format)
        except InputError:
            outcomes.add("refused")
    assert outcomes == {"ncnn", "refused"}


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"inputs": [{"shape": [1, 2, 4, 3]}]}, "takes 3 channels, and is given 2"),
        ({"inputs": [{"shape": [1, 3, 2, 2, 2, 2]}]}, "more axes"),
        ({"options": {"power_mode": "big"}, "cores": [0]}, "would undo 'cores'"),
        ({"options": {"power_mode": 3}}, "unknown value '3'"),
    ],
)
def test_what_ncnn_would_get_wrong_is_refused_before_the_run(project, keys, said):
    with pytest.raises(InputError, match=said):
        planned(project, model=pair(project.folder), **keys)


def test_power_modes_go_by_name_or_by_ncnns_numbers(project):
    tasks = [planned(project, model=pair(project.folder), options={"power_mode": mode}) for mode in (0, 1, 2, "BIG")]
    assert [task.job.options.power_mode for task in tasks] == ["all", "little", "big", "big"]
