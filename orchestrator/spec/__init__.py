"""Inventories and playbooks: their types, and loading with errors that give file and line."""
