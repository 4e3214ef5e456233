"""Phones and boards, through an adb server."""

import os

from orchestrator.transports.operation import unreachable

# Importing adbutils parses this variable, and would fail without naming it.
if not os.environ.get("ANDROID_ADB_SERVER_PORT", "0").strip().isdecimal():
    raise unreachable("ANDROID_ADB_SERVER_PORT is not a port number", "Correct it, or unset it.")
