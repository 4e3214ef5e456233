import os
import platform

import orchestrator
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
