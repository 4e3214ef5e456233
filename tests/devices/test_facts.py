import os
import platform

import pytest

import orchestrator
from orchestrator.backends.paddle.nnadapter import nnadapter_devices
from orchestrator.devices.facts import parse_facts


def test_each_kind_of_device_describes_itself(project, start_device, dropbear, openssh):
    props = {"ro.product.brand": "Acme", "ro.product.model": "Slab 2", "ro.board.platform": "kirin990"}
    phone = start_device("android", props={**props, "ro.build.version.sdk": "29", "ro.build.version.release": "10"})
    project.describe({}, {device.kind: device.entry for device in (phone, dropbear, openssh)})
    android, board, ubuntu = (status.facts for status in orchestrator.list_devices(project.folder / "lab.yaml"))

    assert (android.os, android.os_version, android.api_level) == ("android", "10", 29)
    assert (android.brand, android.model, android.soc) == ("Acme", "Slab 2", "kirin990")
    assert (android.workdir, android.python) == ("/data/local/tmp/orch", None)
    assert (board.os, board.python, board.root) == ("linux", None, False)
    assert board.workdir.endswith("/.orch")
    assert ubuntu.python == platform.python_version()
    for facts in (android, board, ubuntu):
        assert (facts.abi, facts.cores) == ("x86_64", os.cpu_count())
        assert facts.memory_mb == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 20


def test_the_abi_is_the_userlands_and_the_soc_is_the_device_trees():
    header = " ".join(f"{byte:03o}" for byte in b"\x7fELF\x01\x01\x01" + bytes(9) + b"\x03\x00\x28\x00")
    raw = {"os": "linux", "workdir": "/w", "machine": "aarch64", "elf_header": header}
    facts = parse_facts({**raw, "compatible": "radxa,rock-5b rockchip,rk3588"})
    assert (facts.abi, facts.brand, facts.soc, facts.cores) == ("armhf", "radxa", "rk3588", None)


NNADAPTER_ROWS = nnadapter_devices()
VIVANTE_ON_AMLOGIC = ["verisilicon_timvx", "amlogic_npu"]


@pytest.mark.parametrize(
    ("raw", "soc", "accelerators"),
    [
        ({"ro.board.platform": "kirin9000E"}, "kirin9000E", ["huawei_kirin_npu"]),
        ({"ro.board.platform": "unknown", "cpu": "Hisilicon Kirin 990"}, "Hisilicon Kirin 990", ["huawei_kirin_npu"]),
        ({"ro.board.platform": "kirin970"}, "kirin970", []),
        ({"ro.soc.model": "SM8550", "ro.board.platform": "kalama"}, "SM8550", []),
        ({"ro.board.platform": "mt8168"}, "mt8168", ["mediatek_apu"]),
        ({"compatible": "khadas,vim3 amlogic,a311d amlogic,g12b"}, "a311d", VIVANTE_ON_AMLOGIC),
        ({"compatible": "amlogic, g12b", "nodes": "/dev/galcore"}, "g12b", VIVANTE_ON_AMLOGIC),
        ({"compatible": "hardkernel,odroid-n2 amlogic,g12b"}, "g12b", []),
        ({"compatible": "rockchip,rv1126-evb rockchip,rv1126"}, "rv1126", ["verisilicon_timvx", "rockchip_npu"]),
        ({"compatible": "rockchip,rv1126b-evb rockchip,rv1126b"}, "rv1126b", []),
        ({"compatible": "fsl,imx6q-sabresd fsl,imx6q", "nodes": "/dev/galcore"}, "imx6q", []),  # only a GPU
        ({"cpu": "Xeon", "nodes": "/dev/davinci_manager"}, "Xeon", []),
    ],
)
def test_accelerators_are_recognised(raw, soc, accelerators):
    facts = parse_facts({"os": "linux", "workdir": "/w", **raw})
    assert facts.soc == soc
    assert [name for name in facts.accelerators if name in NNADAPTER_ROWS] == accelerators


@pytest.mark.parametrize("kind", ["android", "dropbear"])
def test_a_card_is_found_by_its_driver(project, start_device, kind):
    project.describe({}, start_device(kind, files={"/dev/davinci3": b""}))
    (status,) = orchestrator.list_devices(project.folder / "lab.yaml")
    assert status.facts.accelerators == ["huawei_ascend_npu"]


@pytest.mark.parametrize(
    ("machine", "abi"),
    [("aarch64", "arm64"), ("armv7l", "armhf"), ("armv8l", "armhf"), ("i686", "x86"), ("mips", "mips")],
)
def test_without_an_elf_header_the_kernels_word_gets_the_name_that_kits_use(machine, abi):
    assert parse_facts({"os": "linux", "workdir": "/w", "machine": machine}).abi == abi
