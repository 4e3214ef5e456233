import io
import tarfile

import pytest

from orchestrator.devices.artifacts import unpack
from orchestrator.errors import JobError


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, target in members:
            info = tarfile.TarInfo(name)
            info.type, info.linkname, info.size = kind, target, 2 if kind == tarfile.REGTYPE else 0
            tar.addfile(info, io.BytesIO(b"hi"))
    stream.seek(0)
    return stream


def test_what_comes_back_cannot_write_outside_its_folder(tmp_path):
    members = [
        ("../escaped", tarfile.REGTYPE, ""),
        (".orch/out/../../../escaped", tarfile.REGTYPE, ""),
        (str(tmp_path / "absolute"), tarfile.REGTYPE, ""),
        ("door", tarfile.SYMTYPE, str(tmp_path)),
        ("door/through", tarfile.REGTYPE, ""),
        ("pipe", tarfile.FIFOTYPE, ""),
        (".orch/out/stdout.log", tarfile.REGTYPE, ""),
    ]
    unpack(archive(*members), tmp_path / "result", "launch-1")
    files = sorted(str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*") if not path.is_dir())
    assert files == ["result/door/through", "result/launch-1/.complete", "result/launch-1/stdout.log"]


def test_a_hard_link_cannot_read_a_host_file(tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("secret")
    with pytest.raises(JobError, match="damaged"):
        unpack(archive(("copy", tarfile.LNKTYPE, str(secret))), tmp_path / "result", "launch-1")
    assert not (tmp_path / "result/copy").exists()
