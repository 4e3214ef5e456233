"""The files that atc's flags name, when the host compiles."""

from types import SimpleNamespace

from orchestrator.models.requests import option_fields
from orchestrator.runtimes.ascend import compiling
from orchestrator.runtimes.ascend.options import Options
from orchestrator.spec.document import Map, Place
from orchestrator.spec.playbook import JobSpec


def test_they_are_found_from_the_playbook_and_hashed(tmp_path, monkeypatch):
    files = [tmp_path / "aipp.cfg", tmp_path / "fusion.cfg"]
    for file in files:
        file.touch()
    step = {"atc": {"target": "310P3", "flags": {"fusion_switch_file": "fusion.cfg", "log": "error"}}}
    job = SimpleNamespace(
        spec=JobSpec.parse(Map(Place("test"), {"prepare": [step]}), tmp_path),
        options=Options.parse(Map(Place("test"), {"atc_flags": {"insert_op_conf": "aipp.cfg"}}), tmp_path),
    )
    monkeypatch.setattr(compiling, "replace", lambda _job, spec: spec)
    fields = option_fields(compiling.with_host_step(job, None).prepare[0].options)
    assert list(fields["options"]["flags"].values()) == [*map(str, files), "error"]
    assert fields["extra_files"] == files
