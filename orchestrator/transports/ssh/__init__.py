"""Boards, over ssh."""
