"""Getting the outputs' values without disturbing the timed launches."""

from pathlib import Path

import pytest

from tests.backends.paddle.support import ARM_PHONE, MODELS, TINY_OF_ONES, replay
from tests.support import output_of

TINY = {"model": MODELS / "tiny"}
BEFORE_2_13 = {"LACKS_FLAGS": "output_data_path input_data_type"}


def runs_of(result):
    lines = Path(result.artifacts, "given-runs").read_text().splitlines()
    return [dict(word[2:].split("=", 1) for word in line.split()) for line in lines]


def golden(project, **limits):
    return {"check": {"golden": project.write("y.txt", " ".join(map(str, TINY_OF_ONES))), **limits}}


def test_an_old_binary_prints_its_values_in_one_untimed_run(project, any_device):
    job = {**TINY, **golden(project), "launches": 2, "options": {"result_path": "report.txt"}}
    result = replay(project, any_device, "show_elem", job, **BEFORE_2_13)
    assert (result.verdict.accuracy, result.warnings) == ("match", [])
    first, untimed, second = runs_of(result)
    assert "show_output_elem" not in first | second
    assert (untimed["show_output_elem"], untimed["warmup"], untimed["repeats"]) == ("true", "0", "1")
    assert not untimed.keys() & {"model_file", "result_path"}


@pytest.mark.parametrize("shown", [False, True])
@pytest.mark.slow
def test_setting_show_output_elem_by_hand_keeps_the_check(project, shown):
    job = {**TINY, **golden(project), "options": {"show_output_elem": shown}}
    result = replay(project, None, "show_elem", job, **BEFORE_2_13)
    assert result.verdict.accuracy == "match"
    assert any("peak memory" in warning for warning in result.warnings) == shown


@pytest.mark.slow
def test_the_untimed_runs_text_is_not_in_the_peak_memory(project):
    def peak_mb(**options):
        job = {**TINY, "options": options}
        return replay(project, None, "show_elem", job, PRINTED_BYTES=64 << 20, **BEFORE_2_13).peak_memory_mb or 0

    assert peak_mb() < 64 < peak_mb(show_output_elem=True)


def test_validation_is_given_as_the_reason_for_unchecked_outputs(project, start_device):
    options = {"validation_set": "ILSVRC", "config_path": project.write("config.txt", "topk:1")}
    job = {**TINY, **golden(project), "options": options}
    result = replay(project, start_device("android", props=ARM_PHONE), "ok_nb", job)
    assert (result.verdict.accuracy, "validation set" in result.evidence.accuracy.reason) == ("unchecked", True)


def test_a_failed_launch_is_not_run_again_for_its_values(project):
    assert len(runs_of(replay(project, None, "nothing", TINY, STATUS=134, **BEFORE_2_13))) == 1


@pytest.mark.parametrize(("side", "writers"), [(8, [True]), (16, [False, True])])
@pytest.mark.slow
def test_a_new_binary_writes_outputs_that_may_be_large_in_an_untimed_run_too(project, side, writers):
    options = {"input_shape": f"1,3,{side},{side}", "inputs_as_pasted": True}
    result = replay(project, None, "ok_nb", {**TINY, "options": options}, OUTPUT_VALUES="1 2 3 4")
    assert ["output_data_path" in run for run in runs_of(result)] == writers
    assert output_of(result).tolist() == [[1, 2, 3, 4]]


@pytest.mark.parametrize(("max_error", "status"), [(1e-7, "failed"), (5e-7, "ok")])
@pytest.mark.slow
def test_a_limit_finer_than_the_printed_digits_is_said_to_be_so(project, max_error, status):
    values = " ".join(f"{value:.6g}" for value in TINY_OF_ONES)
    result = replay(project, None, "ok_nb", {**TINY, **golden(project, max_error=max_error)}, OUTPUT_VALUES=values)
    assert result.status == status
    assert any("6 digits" in warning and "off by 5e-07" in warning for warning in result.warnings) == (status != "ok")
