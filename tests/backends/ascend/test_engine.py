"""The agent alone against the stand-in library, which aborts on a call out of order."""

import numpy as np
import pytest

from orchestrator.models.data.tensors import numpy_dtype

FAILURES = {
    "no-accelerator": "aclInit aclrtGetDeviceCount aclrtSetDevice aclrtCreateContext aclrtCreateStream aclrtGetRunMode",
    "bad-model": "aclmdlLoadFromFile aclmdlGetDesc",
    "crashed": "aclrtGetVersion aclmdlGetInputDims aclmdlGetOutputDims aclrtMalloc aclrtMallocHost aclrtMemcpy "
    "aclmdlGetAippType aclmdlAddDatasetBuffer aclmdlExecute aclmdlCreateDesc aclmdlCreateDataset aclCreateDataBuffer",
}


@pytest.mark.parametrize(("code", "call"), [(code, call) for code in FAILURES for call in FAILURES[code].split()])
@pytest.mark.slow
def test_any_call_may_fail(agent, code, call):
    error = agent(ACL_FAIL=f"{call} 507899")["error"]
    how = "returned NULL" if "Create" in call and "aclrt" not in call else "failed with ACL_ERROR_RT_DRV_INTERNAL_ERROR"
    assert error["code"] == code
    assert error["message"].startswith(f"{call} {how}")
    assert error["message"].endswith(f": EE9999: told to fail in {call}")


def test_memory_may_run_out_halfway(agent):
    assert "Memory ran out" in agent(ACL_FAIL="aclrtMalloc 207001 2")["error"]["fix"]


@pytest.mark.parametrize("failure", ["aclInit 100002", "aclFinalize 100037"])
def test_repeats_are_tolerated(agent, failure):
    envelope = agent(ACL_FAIL=failure)
    assert envelope["exit_status"] == 0
    assert "while releasing" not in envelope["stderr"]


def test_copies_are_timed_apart(agent):
    report = agent(ACL_COPY_MS="40")["report"]
    assert min(report["samples_ms"]) < 40 <= min(report["ascend"]["copy_ms"].values())


@pytest.mark.parametrize(
    ("kind", "dtype", "low", "high"),
    [(1, "float16", 0, 1), (27, "bfloat16", 0, 1), (2, "int8", -128, 127), (9, "int64", 0, 1), (12, "bool", 0, 1)],
)
@pytest.mark.slow
def test_random_data_suits_the_type(agent, project, kind, dtype, low, high):
    (output,) = agent(f"x {kind} {5000 * numpy_dtype(dtype).itemsize} 1 5000")["report"]["outputs"]
    values = np.fromfile(project.folder / ".orch/out" / output["file"], numpy_dtype(output["dtype"])).astype(float)
    assert (output["dtype"], values.size) == (dtype, 5000)
    assert (values.min(), values.max()) == pytest.approx((low, high), abs=0.01)


@pytest.mark.slow
def test_random_data_follows_the_seed(agent, project):
    def output(seed):
        agent(seed=seed)
        return (project.folder / ".orch/out/output-0.bin").read_bytes()

    assert output(1) == output(1) != output(2)


@pytest.mark.parametrize(("tensors", "cause"), [("x 0 0 2 4 -1", "dynamic shape [4, -1]"), ("x 13 8 1 1", "Type 13")])
@pytest.mark.slow
def test_a_model_that_cannot_be_fed_is_refused(agent, tensors, cause):
    assert cause in agent(tensors)["error"]["message"]
