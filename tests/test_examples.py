"""The examples are only read and planned. Their addresses are placeholders, and nothing here connects to one."""

import re
import shutil
from pathlib import Path

import pytest

from orchestrator import registry
from orchestrator.spec.inventory import load_inventory
from orchestrator.sweep.planning.planners import plan_run

ROOT = Path(__file__).parents[1]
INVENTORIES = sorted((ROOT / "inventory").glob("*.yaml"))
PLAYBOOKS = sorted((ROOT / "playbooks").glob("*.yaml"))


@pytest.fixture(autouse=True)
def _the_folders_that_examples_name():
    """In the test's own home."""
    (Path.home() / "Paddle-Lite/build.lite.android.armv8.clang").mkdir(parents=True)
    (Path.home() / "PaddleLite-generic-demo/libs/PaddleLite").mkdir(parents=True)
    (Path.home() / "venvs/rknn-toolkit").mkdir(parents=True)
    for model in {name for book in PLAYBOOKS for name in re.findall(r"model: ~/(\S+)", book.read_text())}:
        shutil.copytree(ROOT / "tests/fixtures/paddle/models/conv", Path.home() / model)


@pytest.mark.parametrize("inventory", INVENTORIES, ids=lambda path: path.stem)
def test_an_example_gives_each_of_its_devices_a_job(inventory):
    plan = plan_run(inventory, None, (), ())
    assert list(plan.by_device()) == [device.name for device in load_inventory(inventory).devices]


@pytest.mark.parametrize("playbook", PLAYBOOKS, ids=lambda path: path.stem)
def test_a_playbook_is_named_by_an_inventory_or_suits_this_machine(playbook):
    if playbook not in {load_inventory(path).playbook.resolve() for path in INVENTORIES}:
        assert plan_run(ROOT / "inventory/lab.yaml", playbook, (), ()).tasks


def test_every_accelerator_has_an_inventory():
    inventories = [load_inventory(path) for path in INVENTORIES]
    assert {device.spec.accelerator for one in inventories for device in one.devices} >= set(registry.accelerators())
