"""Users' own files, in the folders that orch works in and with names close to its own."""

import os
from pathlib import Path

from tests.lab.host import put
from tests.support import workdir_of

IN_A_WORKDIR = [
    "notes.txt",
    f"cache/{'b' * 32}",
    "incoming/2024/a.jpg",
    "jobs/backup.20240101.20240102/a",
    "lease/backup.20240101/a",
    "spool/orch-notes.txt",
]
ON_THE_HOST = {"ORCH_STORE": ["files/report.pdf", "runs/mine/a"], "ORCH_CACHE": ["inputs/cat.jpg", "logs/train.log"]}


def plant(fleet):
    paths = [workdir_of(device) / name for device in fleet.devices.values() for name in IN_A_WORKDIR]
    paths += [Path(os.environ[variable], name) for variable, names in ON_THE_HOST.items() for name in names]
    return [put(path, str(path)) for path in paths]


def harmed(planted):
    return [path for path in planted if not path.is_file() or path.read_text() != str(path)]
