import subprocess
from pathlib import Path

import pytest

from orchestrator import registry
from orchestrator.devices.accelerators import equip, find_accelerator
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.errors import InputError

ASCEND = registry.accelerators()["huawei_ascend_npu"]
# Like CANN's own, it is not valid in a plain sh.
SET_ENV = """
parts=(lib64 'odd dir')
[[ -n ${BASH_SOURCE[0]} ]] && cd "$(dirname "${BASH_SOURCE[0]}")"
echo chatter
export LD_LIBRARY_PATH=/cann/${parts[0]}:$LD_LIBRARY_PATH ASCEND_OPP_PATH="/cann/${parts[1]}/it's \\$here"
"""


def printed(accelerator, folder, *names, env=()):
    bundle = Bundle("printenv " + " ".join(names), env=list(env))
    equip(bundle, accelerator)
    done = subprocess.run(["sh", "-c", bundle.launch_script("linux")], cwd=folder, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout.splitlines()


def test_a_name_is_found_in_any_case():
    assert find_accelerator(" Huawei_Kirin_NPU").name == "huawei_kirin_npu"


@pytest.mark.parametrize(
    ("word", "meant"),
    [
        ("huawei_kirn_npu", "'huawei_kirin_npu'"),
        ("ascend", "'huawei_ascend_npu'"),
        ("RV1126", "'verisilicon_timvx' or 'rockchip_npu'"),
        ("tpu9", "Choose from: amlogic_npu"),
    ],
)
def test_an_unknown_name_gets_a_suggestion(word, meant):
    with pytest.raises(InputError, match=f"unknown accelerator '{word}'") as caught:
        find_accelerator(word)
    assert meant in caught.value.fix


def test_the_users_variables_win(tmp_path):
    names = "VIV_VX_ENABLE_GRAPH_TRANSFORM", "VIV_VX_SET_PER_CHANNEL_ENTROPY"
    assert printed(registry.accelerators()["verisilicon_timvx"], tmp_path, *names, env=[(names[1], "7")]) == [
        "-pcq:1",
        "7",
    ]


def test_nnadapter_and_the_hal_are_loaded_by_name():
    bundle = Bundle("", loads=["libnnadapter.so"])
    equip(bundle, ASCEND)
    assert bundle.loads == ["libnnadapter.so", "libhuawei_ascend_npu.so"]


@pytest.mark.skipif(Path("/usr/local/Ascend").exists(), reason="this machine has a real CANN")
class TestCann:
    @pytest.mark.parametrize("package", ["ascend-toolkit", "cann", "nnae", "nnrt"])
    def test_its_bash_script_is_used_from_a_plain_sh(self, tmp_path, package):
        script = Path.home() / "Ascend" / package / "set_env.sh"
        script.parent.mkdir(parents=True)
        script.write_text(SET_ENV)
        libraries, operators = printed(ASCEND, tmp_path, "LD_LIBRARY_PATH", "ASCEND_OPP_PATH")
        assert libraries.startswith(f"{tmp_path}:/cann/lib64:/usr/local/Ascend/driver/lib64:")
        assert operators == "/cann/odd dir/it's $here"

    def test_the_toolkit_is_preferred_to_a_package_that_cannot_compile(self, tmp_path):
        for package in ("cann", "nnrt"):
            (Path.home() / "Ascend" / package).mkdir(parents=True)
            (Path.home() / "Ascend" / package / "set_env.sh").write_text(f"export CHOSEN={package}")
        assert printed(ASCEND, tmp_path, "CHOSEN") == ["cann"]

    def test_without_the_script_the_documented_variables_are_set(self, tmp_path, monkeypatch):
        monkeypatch.setenv("HOME", str(tmp_path / "my home"))
        monkeypatch.setenv("TOOLCHAIN_HOME", "/own")
        latest = Path.home() / "Ascend/ascend-toolkit/latest"
        latest.mkdir(parents=True)
        libraries, *folders = printed(ASCEND, tmp_path, "LD_LIBRARY_PATH", "ASCEND_OPP_PATH", "TOOLCHAIN_HOME")
        assert f"{latest}/acllib/lib64" in libraries.split(":")
        assert folders == [f"{latest}/opp", "/own"]

    def test_without_a_toolkit_the_devices_own_variables_stay(self, tmp_path, monkeypatch):
        names = ["ASCEND_OPP_PATH", "ASCEND_AICPU_PATH", "TOOLCHAIN_HOME", "PYTHONPATH"]
        for name in names:
            monkeypatch.setenv(name, "/opt/cann")
        assert printed(ASCEND, tmp_path, *names) == ["/opt/cann"] * 4
