"""Phones and boards, through an adb server."""
