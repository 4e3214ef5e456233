import os
import shutil
import subprocess

from orchestrator.devices.shell import script


def test_a_process_whose_name_looks_like_fields_is_read_rightly(tmp_path):
    shell = tmp_path / "a) Z 1) b"
    shell.symlink_to(shutil.which("sh"))
    text = script("load.sh") + b'read_stat self; echo "$stat"'
    fields = subprocess.run(["sh"], executable=shell, input=text, capture_output=True, check=True).stdout.split()
    assert fields[:2] == [b"R", str(os.getpid()).encode()]
