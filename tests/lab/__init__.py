"""Real adbd, sshd and dropbear devices for the tests, with no hardware. See docs/contributing.md."""

from tests.lab.device import LabDevice
from tests.lab.lab import KINDS, Lab

__all__ = ["KINDS", "Lab", "LabDevice"]
