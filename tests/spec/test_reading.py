"""Inventories and playbooks mean what their authors meant."""

import pytest
from hypothesis import strategies as st

from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.playbook import load_playbook
from orchestrator.spec.text import read_text
from orchestrator.sweep.planning.planners import plan_run
from tests.properties.damage import for_all
from tests.support import doubling_model


def job_of(project, text):
    (cell,) = load_playbook(project.write("book.yaml", f"jobs:\n  a:\n    {text}\n")).cells
    return cell.spec


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "gbk"])
def test_any_common_encoding_and_line_ending_is_read(project, encoding):
    path = project.write("lab.yaml", "devices:\r\n  测试机: local://\r\n".encode(encoding))
    assert [device.name for device in load_inventory(path).devices] == ["测试机"]


@pytest.mark.parametrize(
    "text",
    [
        "\tinputs:\n\t\t\t- name: x\n\t\t\t  shape: 1x3\n",
        "\tinputs:\n\t\t-\tname:\tx\t# aligned\n\t\t\tshape:\t1x3\t\n",
        "\tinputs: [{name: x, shape: 1,3}]\n",
        "\tinputs:\n\t\t-\u00a0{name: x, shape: [1, 3]}\n\t\tseed:\u00a01\n",
    ],
)
def test_tabs_and_pasted_spaces_are_read_where_they_have_one_meaning(project, text):
    (cell,) = load_playbook(project.write("book.yaml", f"jobs:\n\ta:\n\t{text}")).cells
    assert [(one.name, one.shape) for one in cell.spec.inputs] == [("x", (1, 3))]


def test_a_tab_inside_a_command_is_kept(project):
    assert job_of(project, "command: |\n      cut -d'\t'").command == "cut -d'\t'\n"


@pytest.mark.parametrize("word", ["False", "FALSE", "no", "off"])
def test_a_switch_or_a_step_may_be_spelt_in_any_case(project, word):
    job = job_of(project, f"{{check: {word}, preflight: {word}, prepare: [FP16, {{RKNN: RK3588S}}]}}")
    assert (job.check, job.preflight) == (False, False)
    assert (job.prepare[0].name, job.prepare[1].options.target) == ("fp16", "rk3588")


def test_names_that_look_like_numbers_stay_text(project):
    text = "devices:\n  0123: {url: 'ADB://1e5', tags: [no, 1.10, 007, true, 12]}\n"
    (device,) = load_inventory(project.write("lab.yaml", text)).devices
    assert (device.name, device.spec.url.host) == ("0123", "1e5")
    assert device.spec.tags == ["no", "1.10", "007", "true", "12"]


def test_defaults_and_merge_keys_fill_in_what_a_device_leaves_out(project):
    text = """
defaults: {python: py, tags: all, env: {A: 1, B: 1}}
kits:
x-common: &common {workdir: ~/w}
devices:
  a: &board {<<: *common, url: pi@a, env: {B: 2}}
  b: {<<: *board, url: "ssh://pi@[::1]:2222", python: other}
"""
    a, b = (device.spec for device in load_inventory(project.write("lab.yaml", text)).devices)
    assert (a.python, a.tags, a.env) == ("py", ["all"], {"A": "1", "B": "2"})
    assert (b.python, b.workdir, b.url.host, b.url.port) == ("other", "~/w", "::1", 2222)


def test_paths_start_from_the_file_that_names_them(project, monkeypatch):
    monkeypatch.setenv("SDK", "sdk 1")
    libraries = [project.write(f"conf/sdk 1/{name}.so", "x") for name in "ab"]
    path = project.write("conf/lab.yaml", "kits: {k: {files: '${SDK}/*.so'}}\ndevices: {a: {url: local://, kit: k}}")
    assert load_inventory(path).devices[0].kit.files == libraries


@pytest.mark.parametrize("shape", ["[1,3,8]", "1,3,8", "1x3x8", "1\uff0c3\uff0c8", "[1\uff0c3\uff0c8]", "(1, 3, 8)"])
def test_a_shape_may_be_written_in_several_ways(project, shape):
    assert job_of(project, f"inputs:\n      shape: {shape}").inputs[0].shape == (1, 3, 8)


@pytest.mark.parametrize(("text", "seconds"), [("90", 90), ("1.5s", 1.5), ("10m", 600), ("2 H", 7200)])
def test_a_timeout_may_have_a_unit(project, text, seconds):
    assert job_of(project, f"timeout: {text}").timeout == seconds


def test_selectors_and_the_matrix_decide_the_plan(project):
    devices = {name: {"url": "local://", "tags": tags} for name, tags in {"rk1": [], "rk2": [], "p": ["phone"]}.items()}
    jobs = {
        "grid": {"command": "x", "devices": ["phone", "rk1"], "matrix": {"a": [1, 2], "b": ["x", "y"]}},
        "boards": {"command": "x", "devices": "rk*"},
    }
    project.describe(jobs, devices)

    def planned(devices=(), jobs=()):
        tasks = plan_run(project.folder / "lab.yaml", None, devices, jobs).tasks
        return [(task.device.name, task.job.name, *task.job.params.values()) for task in tasks]

    assert len(planned()) == 10
    assert planned(["phone"]) == [("p", "grid", a, b) for a in (1, 2) for b in "xy"]
    assert planned(jobs=["boa*"]) == [("rk1", "boards"), ("rk2", "boards")]


def test_a_matrix_varies_models_and_defaults_reach_every_job(project):
    for name in "ab":
        doubling_model(project.folder / f"{name}.onnx")
    book = "defaults: {repeats: 7, options: {threads: 2}}\njobs: {j: {matrix: {model: [a.onnx, b.onnx]}}}"
    project.describe({})
    tasks = plan_run(project.folder / "lab.yaml", project.write("book.yaml", book), [], []).tasks
    assert [(t.job.model.path.name, t.job.spec.repeats, t.job.options.threads) for t in tasks] == [
        ("a.onnx", 7, 2),
        ("b.onnx", 7, 2),
    ]


@for_all(
    st.lists(st.sampled_from(["板", "华为", "ü", "°C", "─", "\uff0c", "\uff09", "aB", "0.5", "[{", ";", " ", "\n"]))
)
def test_text_that_is_nothing_like_prose_is_read_in_each_encoding(project, pieces):
    text = "".join(["# ", *pieces, "模型\n"])
    for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gbk"):
        assert read_text(project.write("file", text.encode(encoding)), 1 << 20) == text


def test_an_encoding_that_the_text_names_is_not_obeyed(project):
    path = project.write("lab.yaml", "# coding: gb18030\ndevices:\n  模型: local://\n".encode())
    assert [device.name for device in load_inventory(path).devices] == ["模型"]
