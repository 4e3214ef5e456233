"""Models whose shapes are chosen when they run, and models with AIPP. The stand-in's head explains their text."""

import math

import numpy as np
import pytest

BATCH = "x 0 32 2 -1 2 scale 0 4 1 1 +batch 3 1 2 1 4"
IMAGE = "x 0 96 4 1 2 -1 -1 +hw 3 2 2 3 3 2 3 4"
DIMS = "ids 0 32 2 1 -1 mask 0 128 2 -1 -1 +dims 2 4 1 4 2 4 1 8 4 8"
DIMS_IN_ATCS_ORDER = "ids 0 32 2 1 -1 mask 0 128 2 -1 -1 +order 1 0 +dims 2 4 2 4 1 4 4 8 1 8"
RANGE = "x 0 160 2 -1 4 +range 10"
UNBOUNDED = "x 0 0 2 -1 -1 scale 0 4 1 1"
RGB = "x 4 24 4 1 2 4 3 +static 4 1 2 4 3"
YUV = "x 4 12 4 1 2 4 3 +static 4 1 3 4 1"
YUV_BATCH = "x 4 24 4 -1 2 4 3 +static 4 -1 3 4 1 +batch 2 1 1 2"
YUV_IMAGE = "x 4 48 4 1 -1 -1 3 +static 4 1 -1 -1 1 +hw 3 2 2 4 4 2 4 8"


def counting(shapes, dtype="float32"):
    return [np.arange(math.prod(shape), dtype=dtype).reshape(shape) for shape in shapes]


def outputs_of(envelope, project):
    assert "error" not in envelope, envelope["error"]
    return [
        np.fromfile(project.folder / ".orch/out" / one["file"], one["dtype"]).reshape(one["shape"]).tolist()
        for one in envelope["report"]["outputs"]
    ]


@pytest.mark.parametrize(
    ("model", "shapes"),
    [
        (BATCH, [(2, 2), (1,)]),
        (IMAGE, [(1, 2, 3, 2)]),
        (DIMS, [(1, 4), (2, 4)]),
        (DIMS_IN_ATCS_ORDER, [(1, 4), (2, 4)]),
        ("x 0 16 2 -1 -1 +dims 2 2 1 4 4 1", [(4, 1)]),
        (RANGE, [(3, 4)]),
        (UNBOUNDED, [(3, 5), (1,)]),
    ],
)
def test_a_dynamic_model_runs_with_the_jobs_shapes(agent, project, model, shapes):
    arrays = counting(shapes)
    assert outputs_of(agent(model, arrays=arrays), project) == [(one * 2).tolist() for one in arrays]


def test_a_board_that_shares_its_memory_takes_the_outputs_that_ascendcl_allocates(agent, project):
    arrays = counting([(3, 5), (1,)])
    assert outputs_of(agent(UNBOUNDED, arrays=arrays, ACL_ON_DEVICE="1"), project)[0] == (arrays[0] * 2).tolist()


@pytest.mark.parametrize(
    ("model", "shape"), [(RGB, (1, 2, 4, 3)), (YUV, (1, 3, 4, 1)), (YUV_BATCH, (2, 3, 4, 1)), (YUV_IMAGE, (1, 6, 2, 1))]
)
def test_static_aipp_takes_an_images_bytes(agent, project, model, shape):
    arrays = counting([shape], "uint8")
    envelope = agent(model, arrays=arrays)
    assert outputs_of(envelope, project) == [arrays[0].tolist()]
    assert envelope["report"]["ascend"]["aipp_inputs"] == ["x"]


@pytest.mark.parametrize(
    ("model", "shapes"),
    [(BATCH, [[1, 2], [1]]), (DIMS, [[1, 4], [2, 4]]), (RANGE, [[1, 4]]), (YUV_BATCH, [[1, 3, 4, 1]])],
)
def test_without_inputs_the_smallest_gear_or_a_batch_of_one_runs(agent, model, shapes):
    report = agent(model)["report"]
    assert [one["shape"] for one in report["ascend"]["inputs"]] == [one["shape"] for one in report["outputs"]] == shapes


@pytest.mark.parametrize(
    ("model", "shapes", "words"),
    [
        (BATCH, [(3, 2), (1,)], "built for: [2, 2] with [1]; [1, 2] with [1]; [4, 2] with [1]."),
        (BATCH, [(2, 2)], "takes x as float32 [-1, 2], scale as float32 [1], and the job gives float32 [2, 2]"),
        (RANGE, [(2, 5)], "takes x as float32 [-1, 4]"),
        (RANGE, [(11, 4)], "lie in the ranges that atc was given"),
        (RGB, [(1, 3, 2, 4)], "takes x as uint8 [1, 2, 4, 3] for AIPP"),
        ("x 4 24 4 1 2 4 3 +dynamic", [], "input 'x' has dynamic AIPP"),
    ],
)
def test_what_cannot_run_is_explained(agent, model, shapes, words):
    error = agent(model, arrays=counting(shapes))["error"]
    assert words in f"{error['message']} {error['fix']}"


@pytest.mark.parametrize(
    ("model", "call"),
    [
        (BATCH, "aclmdlSetDynamicBatchSize 500002"),
        (BATCH, "aclmdlGetCurOutputDims 500002"),
        ("x 0 0 2 -1 4", "aclGetTensorDescDimV2 500002"),
        ("x 0 0 2 -1 4", "aclmdlExecute 500002 2"),
    ],
)
def test_a_call_that_fails_leaks_nothing(agent, model, call):
    assert agent(model, ACL_FAIL=call)["error"]["message"].startswith(f"{call.split()[0]} failed")
