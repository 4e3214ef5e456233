"""Whole jobs, over ssh to a lab device that has CANN's stand-ins."""

from pathlib import Path

import numpy as np
import pytest
from onnx import helper

from orchestrator.errors import InputError
from tests.support import doubling_model, output_of, save_onnx

OM = "IMOD Ascend310P3 a 0 24 2 2 3 b 3 4 1 1"
NO_SOC_NAME = {"ACL_FAIL": "aclrtGetSocName 1"}


def job(model="m.onnx", **more):
    return {"runtime": "ascend", "model": model, "launches": 1, "warmup": 1, "repeats": 3, **more}


def one_operator(project, operator):
    ends = {"x": ("FLOAT", [1, 4])}, {"y": ("FLOAT", [1, 4])}
    return save_onnx(project.folder / f"{operator}.onnx", [helper.make_node(operator, ["x"], ["y"])], *ends)


def stderr_of(result):
    return Path(result.artifacts, "launch-1/stderr.log").read_text()


def test_onnx_is_compiled_once_and_run_on_each_chip(project, atlas):
    doubling_model(project.folder / "m.onnx")
    first, second = project.run({"job": job(matrix={"device_id": [0, 1]}, launches=2)}, atlas.devices)
    for number, result in enumerate((first, second)):
        assert (result.error, result.verdict.placement, result.verdict.accuracy) == (None, "accelerator", "match")
        assert stderr_of(result) == f"device: {number}\nleaked: 0\n"
        assert result.details["atc"] == {"soc_version": "Ascend310P3", "cached": bool(number)}
    assert len(atlas.atc_calls) == 1
    assert first.versions.items() >= {"ascendcl": "1.2.3", "atc": "7.0", "npu-smi": "0.0.1"}.items()
    assert [launch.details["npu_temperature_c"] for launch in first.launches + second.launches] == [41, 41, 67, 67]
    assert [chip["npu"] for chip in first.details["chips"]] == [8, 32]
    assert first.details["chip"]["memory_mb"] == {"used": 14541, "total": 21000}
    assert (first.warnings, second.warnings) == ([], ["npu-smi gives the health of NPU 1 as Alarm"])


def test_the_cache_notices_the_model_shapes_flags_and_atc(project, atlas):
    doubling_model(project.folder / "m.onnx", ("batch", 4))
    doubling_model(project.folder / "n.onnx", save_as_external_data=True, location="weights.bin", size_threshold=0)
    changes = [{}, {"model": "n.onnx"}, {"inputs": {"shape": [2, 4]}}, {"options": {"atc_flags": {"log": "a b"}}}]
    results = project.run({f"j{n}": job(check=False, **one) for n, one in enumerate(changes)}, atlas.devices)
    atlas.set_version("8.0")
    results.append(project.ok(job(check=False), atlas.devices))
    assert [result.details["atc"]["cached"] for result in results] == [False] * 5
    assert results[2].outputs[0].shape == [2, 4]
    assert atlas.atc_calls[3].endswith("--soc_version=Ascend310P3 --input_shape=x:1,4 --log=a b")


def test_an_om_runs_with_or_without_inputs_in_both_run_modes(project, atlas):
    project.write("m.om", OM)
    project.write("acl.json", "{}")
    project.write("a.txt", "1 2 3 4 5 6")
    inputs = [{"name": "b", "shape": [1], "dtype": "int32"}, {"name": "a", "shape": [2, 3], "data": "a.txt"}]
    jobs = {
        "bare": {"model": "m.om", "launches": 1, "env": {"ACL_FAIL": "aclrtFree 500000"}},
        "fed": job("m.om", inputs=inputs, env={"ACL_ON_DEVICE": 1}, options={"acl_config": "acl.json"}),
    }
    bare, fed = project.run(jobs, atlas.devices)
    assert (bare.runtime, bare.status, bare.verdict.accuracy) == ("ascend", "ok", "unchecked")
    assert bare.details["inputs"][0] == {"name": "a", "dtype": "float32", "shape": [2, 3]}
    assert "aclrtFree failed with ACL_ERROR_INTERNAL_ERROR" in bare.warnings[0]
    assert stderr_of(bare).endswith("leaked: 0\n")
    assert (bare.details["run_mode"], fed.details["run_mode"]) == ("host", "device")
    assert np.array_equal(output_of(fed), [[2, 4, 6], [8, 10, 12]])


def test_an_om_with_gears_runs_in_the_one_that_the_job_asks_for(project, atlas):
    project.write("m.om", "IMOD Ascend310P3 x 0 32 2 -1 2 +batch 3 1 1 2 4")
    given = {"inputs": [{"shape": [2, 2], "data": project.write("x.txt", "1 2 3 4")}]}
    given["check"] = {"golden": project.write("y.txt", "2 4 6 8")}
    chosen, bare = project.run({"chosen": job("m.om", **given), "bare": job("m.om")}, atlas.devices)
    assert (chosen.verdict.accuracy, chosen.outputs[0].shape, chosen.warnings) == ("match", [2, 2], []), chosen.error
    assert bare.details["gears"] == [[[1, 2]], [[2, 2]], [[4, 2]]]
    assert "built for 3 sets of shapes, and ran with the smallest: x [1, 2]" in bare.warnings[0]


def test_onnx_compiled_with_aipp_is_timed_on_pixels_and_not_compared(project, atlas):
    doubling_model(project.folder / "m.onnx", (1, 3, 2, 4))
    jobs = {
        mode: job(
            files=project.write(f"{mode}.cfg", f"aipp_op {{ aipp_mode: {mode} }}"),
            options={"atc_flags": {"insert_op_conf": f"{mode}.cfg"}},
        )
        for mode in ("static", "dynamic")
    }
    static, dynamic = project.run(jobs, atlas.devices)
    assert (static.status, static.verdict.accuracy) == ("ok", "unchecked"), static.error
    assert static.details["inputs"] == [{"name": "x", "dtype": "uint8", "shape": [1, 2, 4, 3]}]
    assert "AIPP makes x an image, so it was fed random pixels" in static.warnings[0]
    assert static.evidence.accuracy.reason == static.warnings[0]
    assert (dynamic.error.code, "aipp_mode: static" in dynamic.error.fix) == ("bad-model", True)


def test_failures_give_their_cause(project, atlas):
    project.write("m.om", OM)
    project.write("acl.json", "not JSON")
    doubling_model(project.folder / "m.onnx")
    one_operator(project, "Erf")
    one_operator(project, "Neg")
    transposed = [{"shape": [3, 2]}, {"shape": [1], "dtype": "int32"}]
    cases = [
        (job("m.om", options={"device_id": 2}), "no-accelerator", "'device_id' below 2"),
        (job("m.om", options={"acl_config": "acl.json"}), "no-accelerator", "ACL_ERROR_PARSE_FILE"),
        (job("m.om", inputs=transposed), "bad-model", "takes a as float32 [2, 3], b as int32 [1]"),
        (job("m.om", env={"ACL_FAIL": "aclmdlExecute 507015 3"}), "crashed", "ACL_ERROR_RT_AICORE_EXCEPTION"),
        (job(options={"soc_version": "910b4"}), "bad-model", "Build the model for Ascend310P3"),
        (job("Neg.onnx"), "wrong-output", "cosine"),
        *[(job("Erf.onnx"), "build-failed", "E19010: No parser")] * 2,  # its half-written model is not kept
    ]
    results = project.run({f"j{n}": case[0] for n, case in enumerate(cases)}, atlas.devices)
    for result, (_, code, words) in zip(results, cases, strict=True):
        assert result.error.code == code, result.error
        assert words in f"{result.error.message} {result.error.fix}"


def test_each_missing_part_of_cann_is_named(project, atlas):
    project.write("m.om", OM)
    doubling_model(project.folder / "m.onnx")
    (atlas.root / "bin/npu-smi").unlink()
    named, unnamed = project.run({"named": job(), "unnamed": job(env=NO_SOC_NAME)}, atlas.devices)
    assert (named.status, named.launches[0].details) == ("ok", {})
    assert "did not show NPU 0" in named.warnings[0]
    assert "'soc_version'" in unnamed.error.fix
    (atlas.root / "set_env.sh").write_text("")
    ready, source = project.run({"ready": job("m.om"), "source": job()}, atlas.devices)
    assert (ready.error.code, source.error.code) == ("missing-library", "toolchain")


def test_the_host_compiles_for_a_device_without_atc(project, atlas, host_cann):
    doubling_model(project.folder / "m.onnx")
    (atlas.root / "bin/atc").unlink()
    first, again = project.run({"first": job(env=NO_SOC_NAME), "again": job(prepare=["atc"])}, atlas.devices)
    assert (first.error, first.verdict.accuracy, again.verdict.accuracy) == (None, "match", "match")
    assert (first.build[0].options, again.build[0].cached) == ({"target": "Ascend310P3"}, True)
    host_cann.set_version("8.0")
    assert project.ok(job(), atlas.devices).build[0].versions["atc"] == "8.0"
    assert len(host_cann.atc_calls) == 2


@pytest.mark.slow
def test_model_convert_writes_an_om_or_says_why_not(project, host_cann):
    convert = ["model", "convert", "m.onnx", "--to", "om", "--target", "310b4", "--output", "m.om"]
    doubling_model(project.folder / "m.onnx")
    assert project.orch(*convert).returncode == 0
    assert (project.folder / "m.om").read_text() == "IMOD Ascend310B4\nx 0 16 2 1 4\n"
    one_operator(project, "Erf").replace(project.folder / "m.onnx")
    assert "E19010" in project.orch(*convert).stderr
    (host_cann.root / "bin/atc").unlink()
    assert "set_env.sh" in project.orch(*convert).stderr


def test_other_devices_are_skipped(project, android):
    doubling_model(project.folder / "m.onnx")
    result = project.result(job(), android)
    assert (result.status, result.error.message) == ("skipped", "the device has no Ascend NPU")


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"model": "bad.om"}, "is not an Ascend model"),
        ({"options": {"soc_version": "rk3588"}}, "is not an Ascend chip"),
        ({"options": {"atc_flags": {"--output": "x"}}}, "orch sets --output itself"),
        ({"options": {"acl_config": "."}}, "is not a file"),
        ({"check": {"golden": "golden.txt"}}, "random inputs cannot give"),
    ],
)
def test_mistakes_are_found_while_planning(project, mistake, cause):
    for name, content in {"m.om": OM, "bad.om": "garbage", "golden.txt": "1"}.items():
        project.write(name, content)
    with pytest.raises(InputError, match=cause):
        project.result(job("m.om") | mistake)
