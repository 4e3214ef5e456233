"""Boards, over ssh."""

from orchestrator.lazy import put_off

with put_off("invoke"):  # half of paramiko's import time, and needed only for `Match exec` in an ssh config
    import paramiko  # noqa: F401
