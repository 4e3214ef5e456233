"""From an inventory and a playbook to tasks, all checked before any device is touched."""
