"""The folder of leases, in which other users may have left anything."""

import os

import pytest

from orchestrator.devices.remote import lease
from orchestrator.devices.remote.link import Link
from orchestrator.errors import DeviceError
from orchestrator.results.types import Facts
from orchestrator.sweep.planning.lookup import device_at
from tests.faults.support import leases_on, noted
from tests.faults.test_leases import lease_from_elsewhere
from tests.lab.host import put

ANOTHER_USER = 12345


@pytest.fixture
def leases(android):
    folder = android.home / "orch-lease"
    folder.mkdir()
    folder.chmod(0o777)
    return folder


@pytest.fixture
def lease_of(android):
    link = Link(device_at(android.url).spec, print)
    yield lambda run_id: lease.Lease(link, Facts(os="linux", workdir="/data/local/tmp/orch"), run_id, "device")
    link.close()


def give_away(*paths):
    """Makes the first a sticky folder, and all of them another user's."""
    paths[0].chmod(0o1777)
    try:
        for path in paths:
            os.lchown(path, ANOTHER_USER, ANOTHER_USER)
    except OSError:
        pytest.skip("only the real root can make another user's files")


def test_nothing_is_written_through_a_link(android, leases, lease_of):
    target = put(android.home / "mine/holder", "mine")
    mine = lease_of("run")
    entry = leases / mine.name
    entry.symlink_to("../mine")
    assert (mine.try_take(), entry.is_symlink()) == (None, False)

    for name, write in {"holder": mine.try_take, "beat": mine.renew, "set-up": mine.note_set_up}.items():
        (entry / name).unlink(missing_ok=True)
        (entry / name).symlink_to("../../mine/holder")
        write()
        assert not (entry / name).is_symlink()
    mine.release()
    assert (list(target.parent.iterdir()), target.read_text(), leases_on(android)) == ([target], "mine", [])


def test_a_link_that_no_check_can_see_is_not_written_through_either(android, leases, lease_of):
    """A hard link looks like a plain file, as does a symbolic one that arrives just after a check."""
    target = put(android.home / "mine", "mine")
    mine = lease_of("run")
    mine.try_take()
    for name, write in {"holder": mine.try_take, "beat": mine.renew, "set-up": mine.note_set_up}.items():
        path = leases / mine.name / name
        path.unlink(missing_ok=True)
        path.hardlink_to(target)
        write()
        assert (target.read_text(), path.read_text().strip() in ("", "mine")) == ("mine", False)


def test_a_launch_writes_through_no_link(project, android, leases):
    target = put(android.home / "mine", "mine")
    plant = "cd /data/local/tmp/orch-lease/*/ && ln -sf ../../mine beat && ln -sf ../../mine running"
    project.ok({"command": plant}, {"phone": {**android.entry, "setup": [plant]}})
    assert target.read_text() == "mine"


def test_a_phones_settings_are_not_saved_through_a_link(project, start_device):
    phone = start_device("android", files={"/sys/power/wake_lock": b"", "/sys/power/wake_unlock": b""})
    target = put(phone.home / "mine", "mine")
    (phone.home / "orch-lease").mkdir()
    (phone.home / "orch-lease/.awake").symlink_to("../mine")
    project.ok(noted("a"), phone)
    assert (target.read_text(), (phone.sys / "power/wake_lock").read_text()) == ("mine", "orch\n")


def test_what_is_no_lease_holds_nobody_up_and_stays(leases, lease_of):
    mine = [put(leases / name, "mine") for name in ("photos/a.jpg", "backup.20240101/a", "notes/beat")]
    (leases / "link.00000000").symlink_to("notes")
    taker = lease_of("run")
    assert (taker.try_take(), bool(taker.entry), all(path.exists() for path in mine)) == (None, True, True)


@pytest.mark.optional
@pytest.mark.parametrize("mode", [0o777, 0o755], ids=["as orch makes it", "read-only"])
def test_another_users_expired_lease_is_taken_over_in_a_sticky_folder(android, leases, lease_of, mode):
    lease_from_elsewhere(android, "an-earlier-boot 1.00")
    theirs = leases / "theirs.00000000"
    theirs.chmod(mode)
    give_away(leases, theirs, *theirs.iterdir())
    first, second = lease_of("first"), lease_of("second")
    assert (first.try_take(), bool(first.entry), second.try_take().name) == (None, True, first.name)
    first.release()
    assert (second.try_take(), bool(second.entry)) == (None, True)


@pytest.mark.optional
def test_a_holder_learns_that_it_was_replaced_in_a_sticky_folder(leases, lease_of):
    first = lease_of("first")
    first.try_take()
    entry = leases / first.name
    (entry / "beat").write_text("an-earlier-boot 1.00\n")
    give_away(leases, entry)
    assert (lease_of("second").try_take(), entry.is_dir(), first.renew()) == (None, True, False)
    assert first.try_take().run_id == "second"


@pytest.mark.optional
def test_a_link_that_cannot_be_removed_is_reported(android, leases, lease_of):
    (android.home / "mine").mkdir()
    mine = lease_of("run")
    (leases / mine.name).symlink_to("../mine")
    give_away(leases, leases / mine.name)
    with pytest.raises(DeviceError, match="link is in the way"):
        mine.try_take()
    assert list((android.home / "mine").iterdir()) == []
