from pathlib import Path

import pytest

from tests.faults.conftest import sweep  # noqa: F401 (a fixture)
from tests.upkeep.support import PASSWORD, SETTINGS

SUDO = Path(__file__).parents[1] / "stand_ins/sudo"


@pytest.fixture
def start_board(start_device, monkeypatch):
    """A board whose sudo wants `password`, and whose inventory entry names a variable that holds `PASSWORD`."""
    monkeypatch.setenv("BOARD_SUDO", PASSWORD)

    def start(password=PASSWORD):
        board = start_device("dropbear", files={"/bin/sudo": SUDO, "/etc/sudo-password": f"{password}\n".encode()})
        board.entry["sudo_password_env"] = "BOARD_SUDO"
        return board

    return start


@pytest.fixture
def board(start_board):
    return start_board()


@pytest.fixture
def phone(start_device):
    """Its settings are files in its storage. Its owner has set one of them."""
    woken = b"#!/system/bin/sh\necho $* >/data/local/tmp/input\n"
    device = start_device("android", files={"/system/bin/settings": SETTINGS, "/system/bin/input": woken})
    (device.home / "settings").mkdir()
    (device.home / "settings/system.screen_off_timeout").write_text("30000\n")
    return device
