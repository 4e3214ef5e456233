"""One device that an inventory lists under two names."""

import signal
import threading

import pytest

import orchestrator
from orchestrator.debug.housekeeping import clean_devices
from orchestrator.results.store import Store
from orchestrator.spec.inventory import load_inventory
from orchestrator.sweep import journal
from orchestrator.sweep.device import keeper
from orchestrator.sweep.observer import Observer
from tests.faults.support import assert_tidy, held, let_go, started

ALONE = "mkdir ~/busy && sleep 0.3 && rmdir ~/busy"


def by_two_addresses(board):
    return {"one": board.entry, "two": {**board.entry, "ssh_config": "/dev/null", "workdir": "~/two"}}


def test_names_with_different_addresses_take_turns_however_short_the_wait(project, dropbear):
    project.describe({name: {"command": ALONE} for name in "ab"}, by_two_addresses(dropbear))
    results = orchestrator.run(inventory=project.folder / "lab.yaml", wait=0).results
    assert [result.error for result in results] == [None] * 4
    assert_tidy(dropbear)


def test_names_with_one_address_take_turns_even_with_no_shared_folder(project, openssh):
    devices = {name: {**openssh.entry, "workdir": f"~/{name}"} for name in ("one", "two", "three")}
    assert [result.error for result in project.run({"a": {"command": ALONE}}, devices)] == [None] * 3


def test_commands_and_cleaning_take_turns_too(project, dropbear):
    inventory = {"devices": dict.fromkeys(("one", "two"), dropbear.entry)}
    assert [one.exit_status for one in orchestrator.execute(ALONE, inventory=inventory)] == [0, 0]
    project.ok({"command": "true", "files": project.write("data", bytes(9000))}, dropbear)
    cleaned = clean_devices(load_inventory(inventory).devices, Observer(), dry_run=False)
    assert ([one.error for one in cleaned], sorted(one.bytes for one in cleaned)) == ([None, None], [0, 9000])


@pytest.mark.timeout(60)
def test_a_resumed_pool_does_not_wait_for_itself(project, sweep, dropbear, monkeypatch):
    """The job is reserved for the name that began it, and here the other name gets the device first."""
    project.describe({"a": {**held("a"), "pool": "*"}}, dict.fromkeys(("one", "two"), dropbear.entry))
    run = sweep().until(lambda: started(dropbear))
    run.process.send_signal(signal.SIGINT)
    run.results(130)
    let_go(dropbear)

    with Store() as store:
        (began,) = journal.devices_at_work(store.run_folder(store.find("latest"))).values()
    others_turn = threading.Event()
    session = keeper.SessionKeeper.session

    def in_order(self, *args, **more):
        if self._device.name == began:
            others_turn.wait()
        taken = session(self, *args, **more)
        others_turn.set()
        return taken

    monkeypatch.setattr(keeper.SessionKeeper, "session", in_order)
    monkeypatch.setattr(keeper, "IDLE_S", 0.2)
    assert [(one.device, one.error) for one in orchestrator.run(resume="latest").results] == [(began, None)]
