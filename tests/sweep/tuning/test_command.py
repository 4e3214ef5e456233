"""Real tunings. None of them depends on which variant is the faster."""

import json
import math
import socket
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from onnx.helper import make_node

import orchestrator
from orchestrator.cli.sweeping import exit_status
from orchestrator.errors import InputError
from orchestrator.models.evaluating.data_set import open_data_set
from orchestrator.models.reading.opening import open_model
from orchestrator.results.tunings import NO_DATA
from orchestrator.spec.document import from_mapping
from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.playbook import JobSpec
from orchestrator.sweep.scheduling.running import Interrupted
from orchestrator.sweep.tuning.data import part_data
from orchestrator.sweep.tuning.launcher import DeviceLauncher
from orchestrator.sweep.tuning.planning import Planner, Request
from orchestrator.sweep.tuning.variants import variants_for
from tests.plugin.conftest import plug_in  # noqa: F401
from tests.support import LOCAL, doubling_model, save_onnx

HERE = {"devices": LOCAL}
RECORD = """
from orchestrator.plugin import Backend, Candidate

def offer(case):
    yield Candidate("twice", "right", options={"factor": 2})
    yield Candidate("twice", "twin", "fp16", options={"factor": 2})
    yield Candidate("twice", "wrong", options={"factor": -1})
    yield Candidate("twice", "misspelt", options={"fector": 2})

BACKEND = Backend(runtimes={"twice": "twice.runtime:Twice"}, candidates="twice:offer")
"""


@pytest.fixture(autouse=True)
def _short_search(monkeypatch, project):
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("orchestrator.sweep.tuning.variants.placings", lambda _: [{"threads": 1}])
    monkeypatch.setattr("orchestrator.sweep.tuning.launcher._MOST_CONFIRMING_S", 0)
    monkeypatch.setattr("orchestrator.sweep.job.pairs.MOST_PAIRS_IN_OVERTIME", 4)


def write_classifier(samples, labelled=True):
    """One huge feature, which no class reads, sets int8's range so that all the others round to 0."""
    weights = np.eye(4, 3, k=-1, dtype="float32")
    ends = {"x": ("FLOAT", [1, 4])}, {"y": ("FLOAT", [1, 3])}
    save_onnx(Path("net.onnx"), [make_node("MatMul", ["x", "w"], ["y"])], *ends, {"w": weights})
    x = np.random.RandomState(0).rand(samples, 4).astype("float32") * [1e6, 1, 1, 1]
    np.savez("val.npz", x=x, **({"labels": (x @ weights).argmax(1)} if labelled else {}))


def by_variant(run):
    return {result.params["variant"]: result for result in run.results}


@pytest.fixture
def tune_int8(monkeypatch):
    """Tunes with static int8 as the only variant that may win."""

    def only_int8(*arguments):
        baseline, *others = variants_for(*arguments)
        return [
            baseline.model_copy(update={"may_win": False}),
            *(one for one in others if one.family == ("onnxruntime", "int8")),
        ]

    monkeypatch.setattr("orchestrator.sweep.tuning.planning.variants_for", only_int8)
    write_classifier(40)
    Path("out").mkdir()
    return partial(orchestrator.tune, "net.onnx", inventory=HERE, data="val.npz", output="out/best.yaml")


def test_a_variant_that_loses_too_much_does_not_win(tune_int8):
    run = tune_int8()
    int8 = by_variant(run)["int8"]
    assert (run.tuning["here"].best, exit_status(run), int8.error.code) == (None, 1, "wrong-output")
    assert (int8.standing.stage, int8.evaluation.reference_value) == ("scored", 1)
    assert not Path("out/best.yaml").exists()


def test_within_the_limit_it_wins_and_its_playbook_runs(tune_int8, project):
    run = tune_int8(max_drop="100%")
    tuning = run.tuning["here"]
    best = by_variant(run)["int8"]
    assert (tuning.best, tuning.front, tuning.baseline["variant"]) == (best.params, [best.params], "as-given")
    assert (len(tuning.data.calibration_rows), tuning.data.scored, tuning.data.held_out) == (10, 30, True)
    assert (best.standing.stage, best.evaluation.samples, len(best.launches)) == ("confirmed", 30, 4)
    assert Path(best.standing.model).stat().st_size == best.standing.size_bytes
    assert json.loads(project.orch("show", "--json").stdout)["tuning"]["here"]["best"] == best.params

    text = Path("out/best.yaml").read_text()
    assert "model: ../net.onnx" in text
    assert "calibration: calibration-" in text
    Path("out/best.yaml").write_text(f"{text}defaults: {{launches: 1}}")
    (nightly,) = orchestrator.run("out/best.yaml", inventory=HERE).results
    assert (nightly.status, nightly.evaluation) == ("ok", best.evaluation)


def test_outputs_are_checked_on_a_real_sample_since_int8_need_not_suit_random_values(tune_int8):
    """It has two outputs, so its score cannot overrule the check. Values of 0 to 1 would all round to 0."""
    nodes = [make_node("MatMul", ["file", "w"], ["y"]), make_node("Neg", ["y"], ["z"])]
    outputs = dict.fromkeys("yz", ("FLOAT", [1, 3]))
    save_onnx(Path("net.onnx"), nodes, {"file": ("FLOAT", [1, 4])}, outputs, {"w": np.eye(4, 3, dtype="float32")})
    np.savez("val.npz", np.random.RandomState(0).rand(40, 4).astype("float32") * 10_000)
    int8 = by_variant(tune_int8(max_drop="10%"))["int8"]
    assert (int8.error, int8.verdict.accuracy, int8.standing.stage) == (None, "match", "confirmed")
    (sample,) = Path("out").glob("sample-*.npz")
    assert f"data: {sample.name}" in Path("out/best.yaml").read_text()


def test_a_phone_without_python_and_a_board_are_tuned_at_once(tune_int8, provisioned, android, openssh):
    lab = {"devices": {"phone": android.entry, "board": openssh.entry}}
    run = tune_int8(inventory=lab, max_drop="100%")
    winners = [one for one in run.results if one.params == run.tuning[one.device].best]
    assert [(one.device, one.evaluation.samples) for one in winners] == [("phone", 30), ("board", 30)]
    assert (winners[0].environment, winners[0].standing.model) == ("provisioned", winners[1].standing.model)
    planned = orchestrator.run("out/best.yaml", inventory=lab, dry_run=True)
    assert [(one["device"], one["job"]) for one in planned] == [("phone", "net-phone"), ("board", "net-board")]


def test_a_plug_ins_candidates_are_tried_and_the_bad_ones_stop_nothing(plug_in, project, monkeypatch):  # noqa: F811
    plug_in("twice", __init__=RECORD)
    monkeypatch.setattr("orchestrator.sweep.tuning.search._WORTH_RACING", math.inf)
    monkeypatch.setattr("orchestrator.sweep.tuning.race.MOST_ROUNDS", 2)
    run = orchestrator.tune(doubling_model(Path("m.onnx")), inventory=HERE, runtime="twice")
    results = by_variant(run)
    best = results[run.tuning["here"].best["variant"]]
    assert {results["right"].standing.stage, results["twin"].standing.stage} == {"raced", "confirmed"}
    assert [results[name].error.code for name in ("wrong", "misspelt")] == ["wrong-output", "bad-input"]
    assert [name for name, one in results.items() if NO_DATA in one.warnings] == ["twin"]
    assert "factor" in results["misspelt"].error.fix
    gain = run.tuning["here"].speed_up
    assert gain.low <= gain.ratio <= gain.high
    assert gain.pairs == len(best.launches) == len(results["as-given"].launches)
    replayed = project.orch("replay", run.run_id, "m variant=as-given")
    assert replayed.returncode == 0, replayed.stderr


def test_a_plug_in_that_offers_nothing_is_tried_as_it_is_and_one_that_fails_is_named(plug_in):  # noqa: F811
    plug_in("plain")
    plug_in("twice", __init__=RECORD.replace("def offer(case):", "def offer(case):\n    1 / 0"))
    events = []
    planned = orchestrator.tune(doubling_model(Path("m.onnx")), inventory=HERE, dry_run=True, progress=events.append)
    assert [one["params"] for one in planned if one["runtime"] in ("plain", "twice")] == [
        {"runtime": "plain", "variant": "float"}
    ]
    assert "'twice' failed to offer candidates: ZeroDivisionError" in str(events[0])
    assert orchestrator.list_runs() == []


def test_an_interrupted_tuning_resumes_without_screening_again(plug_in, monkeypatch):  # noqa: F811
    def interrupt(*_):
        raise KeyboardInterrupt

    plug_in("twice")
    doubling_model(Path("m.onnx"))
    with monkeypatch.context() as patch, pytest.raises(Interrupted) as stopped:
        patch.setattr(DeviceLauncher, "confirm", interrupt)
        orchestrator.tune("m.onnx", device="local://", runtime="twice", output="best.yaml")
    assert (stopped.value.run.tuning, len(stopped.value.run.results)) == ({}, 2)

    monkeypatch.chdir("/")
    monkeypatch.setattr(DeviceLauncher, "screen", None)
    run = orchestrator.run(resume="latest")
    assert (run.state, run.tuning["this-machine"].best["runtime"]) == ("finished", "twice")
    assert "runtime: twice" in Path(run.results[0].settings["model"]).with_name("best.yaml").read_text()
    with pytest.raises(InputError, match="is a tuning"):
        orchestrator.run(rerun_failed="latest")


def test_a_device_that_cannot_be_reached_costs_the_others_nothing(monkeypatch):
    monkeypatch.setattr("orchestrator.sweep.device.keeper.FIRST_CONTACT_S", 0)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        lab = {"devices": {**LOCAL, "gone": f"ssh://pi@127.0.0.1:{closed.getsockname()[1]}"}}
        run = orchestrator.tune(doubling_model(Path("m.onnx")), inventory=lab, budget=1e-9)
        guessed = orchestrator.tune("m.onnx", inventory=lab, device="gone", runtime="ncnn", dry_run=True)
    assert [one["params"]["variant"] for one in guessed] == ["as-given", "float", "fp16"]
    here = run.tuning["here"]
    assert (exit_status(run), run.tuning["gone"].best, run.results[-1].error.code) == (1, None, "unreachable")
    assert (here.best, here.cut_short) == (here.baseline, True)
    assert {one.error.code for one in run.results[1:-1]} == {"not-tried"}


@pytest.mark.parametrize(("samples", "labelled", "held_out"), [(8, True, 0), (800, True, 100), (40, False, 10)])
def test_samples_are_held_out_where_there_are_enough(samples, labelled, held_out):
    write_classifier(samples, labelled)
    job = {"model": "net.onnx", "evaluate": {"data": "val.npz"}}
    request = Request(job=job, folder=Path.cwd(), runtimes=[], max_drop=0, budget_s=1, output=None)
    data = Planner(request, load_inventory(HERE), []).data
    rows = data.record.calibration_rows
    assert (data.evaluate["hold_out"], data.evaluate["metric"]) == (held_out, "top1" if labelled else "agreement")
    saved = np.concatenate([np.load(file) for file in sorted(data.calibration.rglob("*.npy"))])
    np.testing.assert_allclose(saved, np.load("val.npz")["x"][rows], rtol=1e-6)
    scored = open_data_set(Path("val.npz")).split(held_out)[1].rows
    assert set(rows).isdisjoint(scored) == data.record.held_out == bool(held_out)


def test_no_sample_is_held_out_for_a_model_that_is_already_quantized():
    write_classifier(40)
    evaluate = {"data": "val.npz"}
    spec = JobSpec.parse(from_mapping({"model": "net.onnx", "evaluate": evaluate}, "job"), Path.cwd())
    data = part_data(evaluate, spec, replace(open_model(spec.model), quantized=True))
    assert (data.calibration, data.record.calibration_rows, data.record.scored) == (None, [], 40)


@pytest.mark.parametrize(
    ("flags", "problem"),
    [
        ({"runtime": "onxruntime"}, "Did you mean 'onnxruntime'"),
        ({"budget": "0s"}, "the budget is 0s"),
        ({"max_drop": "200%"}, "0% to 100%"),
        ({"data": "absent.npz"}, "absent.npz does not exist"),
        ({"evaluate": {"limit": 5}}, "there is no data"),
        ({"output": "absent/best.yaml"}, "cannot write the playbook"),
        ({"output": "m.onnx/best.yaml"}, "Not a directory"),
        ({"output": "m.onnx"}, "would overwrite"),
        ({"reference": "absent.onnx"}, "absent.onnx does not exist"),
        ({"shape": "1,4", "inputs": [{"value": 1}]}, "'inputs' is given twice"),
        ({"options": {"threads": 1}}, "chooses 'options' itself"),
        ({"device": "local://"}, "is a URL, and there is an inventory"),
    ],
)
def test_bad_input_is_refused_before_any_run(flags, problem):
    with pytest.raises(InputError, match=problem):
        orchestrator.tune(doubling_model(Path("m.onnx")), inventory=HERE, **flags)
    assert orchestrator.list_runs() == []
