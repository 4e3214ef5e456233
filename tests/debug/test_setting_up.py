import json
from pathlib import Path

import jsonschema
import pytest
from onnx import helper

import orchestrator
from orchestrator.debug.doctor import examine
from orchestrator.spec.document import load_yaml
from orchestrator.spec.inventory import load_inventory
from orchestrator.spec.schema import schema_of
from orchestrator.sweep.planning.lookup import device_at
from tests.models.samples import cnn
from tests.support import save_onnx, workdir_of
from tests.sweep.verdicts.test_heat import put

ROOT = Path(__file__).parents[2]


def troubles(entry):
    checks = examine(device_at(entry["url"], entry), print)
    assert all(check.fix for check in checks if check.status != "ok")
    return {check.name: check.status for check in checks if check.status != "ok"}


def test_init_detects_accelerators_and_keeps_a_board_that_it_cannot_reach(project, start_device):
    start_device("android", props={"ro.board.platform": "kirin990", "ro.product.model": "Mate #30: Pro"})
    assert project.orch("init", "ssh://nobody@127.0.0.1:1").returncode == 0
    devices = {device.name: device.spec for device in load_inventory(project.folder / "lab.yaml").devices}
    assert list(devices) == ["127-0-0-1", "this-machine", "mate-30-pro"]
    assert (devices["mate-30-pro"].accelerator, devices["mate-30-pro"].tags) == ("huawei_kirin_npu", ["phone"])
    assert "# Not reached" in (project.folder / "lab.yaml").read_text()


@pytest.mark.slow
def test_init_writes_only_files_that_load(project):
    (Path.home() / "sdk").mkdir()
    assert "no.onnx does not exist" in project.orch("init", "--model", "no.onnx").stderr
    assert project.orch("init", "--kit=~/sdk").returncode == 0
    assert project.orch("run", "--dry-run").returncode == 0


def test_doctor_finds_nothing_on_a_healthy_board_and_each_fault_on_a_sick_one(project, openssh):
    assert troubles(openssh.entry) == {}
    (openssh.sys / "class/thermal/thermal_zone0/temp").write_text("95000\n")
    sick = {**openssh.entry, "workdir": "/nowhere", "python": "/no/python", "accelerator": "huawei_kirin_npu"}
    failed = dict.fromkeys(["workdir", "python", "root"], "failed")
    assert troubles(sick) == {**failed, **dict.fromkeys(["kit", "driver", "temperature"], "warning")}


def test_doctor_notices_an_unset_password_and_says_what_it_did_not_try(openssh):
    assert troubles({**openssh.entry, "password_env": "NOT_SET"}) == {"authorization": "failed"}
    unset = {**openssh.entry, "sudo_password_env": "NOT_SET"}
    assert troubles(unset) == {"sudo": "warning"}
    assert troubles({**unset, "setup": "sudo true"}) == {"sudo": "failed", "setup": "warning"}
    with orchestrator.connect("board", inventory={"devices": {"board": openssh.entry}}):
        assert troubles(openssh.entry) == {"trial job": "warning", "lease": "warning"}


def test_doctor_leaves_the_cache_and_the_clocks_alone(project, dropbear):
    project.ok({"command": "true", "files": project.write("data.bin", "x" * 50_000)}, dropbear)
    governor = "devices/system/cpu/cpufreq/policy0/scaling_governor"
    put(dropbear, {governor: "performance"})
    (workdir_of(dropbear) / "state/governors").write_text(f"ondemand /sys/{governor}\n")
    before = set(workdir_of(dropbear).rglob("*"))
    assert "trial job" not in troubles({**dropbear.entry, "cache_limit": "10kB"})
    assert set(workdir_of(dropbear).rglob("*")) == before
    assert (dropbear.sys / governor).read_text().strip() == "performance"


def test_doctor_stops_where_the_chain_breaks(dropbear):
    assert troubles({key: value for key, value in dropbear.entry.items() if key != "identity_file"}) == {
        "authorization": "failed"
    }
    dropbear.stop()
    assert troubles(dropbear.entry) == {"ssh": "failed"}


@pytest.mark.parametrize(("name", "folder"), [("inventory", "inventory"), ("playbook", "playbooks")])
def test_the_schemas_accept_every_example(name, folder):
    validator = jsonschema.Draft202012Validator(schema_of(name))
    for example in (ROOT / folder).glob("*.yaml"):
        validator.validate(load_yaml(example))


def test_a_schema_flags_a_typo_and_forgives_what_orch_does(project):
    validator = jsonschema.Draft202012Validator(json.loads(project.orch("schema", "playbook").stdout))
    forgiven = {"devices": "phone", "timeout": "10m", "inputs": {"shape": "1x3"}, "check": False, "prepare": "simplify"}
    validator.validate({"jobs": {"a": forgiven}})
    assert not validator.is_valid({"jobs": {"a": {"modle": "x"}}})


def test_the_shell_completes_commands(project, monkeypatch):
    for name, value in {"_ORCH_COMPLETE": "complete_bash", "COMP_WORDS": "orch do", "COMP_CWORD": "1"}.items():
        monkeypatch.setenv(name, value)
    assert project.orch().stdout.split() == ["doctor"]


@pytest.mark.parametrize(
    ("program", "kit"),
    [
        ("build.lite.linux.x86.gcc/bin/benchmark_bin", "main"),
        ("build.lite.android.armv8.clang/bin/benchmark_bin", None),
        ("tool", "main"),
        ("arm-tool", None),
    ],
)
@pytest.mark.slow
def test_init_gives_this_machine_the_kit_if_it_can_run_it(project, program, kit):
    elf = bytearray(Path("/bin/true").read_bytes())
    elf[18] = 183 if "arm" in program else elf[18]
    project.write(f"sdk/{program}", bytes(elf), 0o755)
    assert project.orch("init", "--kit", "sdk").returncode == 0
    assert load_inventory(project.folder / "lab.yaml").select(["this-machine"])[0].spec.kit == kit


@pytest.mark.parametrize(("flags", "shape"), [([], [1, 3, 224, 224]), (["--shape", "1x3x9x9"], [1, 3, 9, 9])])
@pytest.mark.slow
def test_init_writes_a_playbook_that_runs_a_dynamic_model(project, flags, shape):
    cnn(project.folder / "net.onnx", shape=("n", 3, "height", "width"))
    assert ("check the guesses" in project.orch("init", "--model", "net.onnx", *flags).stdout) == (not flags)
    result = json.loads(project.orch("run", "--device", "this-machine", "--json").stdout)["results"][0]
    assert (result["status"], result["settings"]["inputs"][0]["shape"]) == ("ok", shape)


@pytest.mark.slow
def test_init_guesses_the_inputs_that_shape_leaves_out(project):
    tensor = ("FLOAT", ["n", "k"])
    nodes = [helper.make_node("Add", ["a", "b"], ["y"])]
    save_onnx(project.folder / "sum.onnx", nodes, {"a": tensor, "b": tensor}, {"y": tensor})
    assert "check the guesses" in project.orch("init", "--model", "sum.onnx", "--shape", "1,8").stdout
    result = json.loads(project.orch("run", "--device", "this-machine", "--json").stdout)["results"][0]
    assert (result["status"], [one["shape"] for one in result["settings"]["inputs"]]) == ("ok", [[1, 8], [1, 8]])
