from orchestrator.debug.choosing import choose_result
from orchestrator.reports.words import full_label, job_label
from orchestrator.results.types import Result, Run


def params(length, last="token_type_ids"):
    return {"inputs": [{"name": name, "shape": [1, length]} for name in ("input_ids", "mask", last)], "threads": 2}


def test_a_long_value_gets_a_short_label_that_still_tells_jobs_apart():
    labels = [job_label("bert", one) for one in (params(64), params(128), params(128, "other"))]
    assert [label.partition("~")[0] for label in labels] == ["bert inputs=1x64", *["bert inputs=1x128"] * 2]
    assert len(set(labels)) == 3
    assert all(len(label) < 40 and label.endswith(" threads=2") for label in labels)
    assert job_label("net", {"model": "exports/2024/autumn/candidates/best.onnx"}).startswith("net model=best.onnx~")


def test_a_label_has_no_json_and_only_a_shape_reads_as_one():
    values = {"prepare": [{"quantize": "dynamic"}], "cores": [0, 1], "inputs": [{"shape": [1, 3]}], "env": {}}
    assert job_label("net", values) == "net prepare=quantize:dynamic cores=0+1 inputs=shape:1x3 env=none"


def test_a_result_is_chosen_by_any_of_its_labels():
    results = [Result(device="pi", job="bert", params=params(n) | {"cores": [0, 1]}, runtime="x") for n in (64, 128)]
    run = Run.model_construct(run_id="run", results=results)
    shown = job_label("bert", results[1].params)
    for label in (shown, shown.replace("0+1", "[0, 1]"), full_label("bert", results[1].params)):
        assert choose_result(run, label, None) is results[1]


def test_a_whole_label_is_not_mistaken_for_a_longer_one():
    results = [Result(device="pi", job="sh", params={"args": args}, runtime="command") for args in ("-a", "-a -b")]
    assert choose_result(Run.model_construct(run_id="run", results=results), "sh args=-a", None) is results[0]
