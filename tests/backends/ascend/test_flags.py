"""The files that atc's flags name, when the host compiles."""

from orchestrator.backends.ascend.runtime import compiling
from orchestrator.backends.ascend.runtime.options import Options
from orchestrator.models.toolchains.request import option_fields
from orchestrator.models.toolchains.tools import content_of
from orchestrator.runtimes.base import Job
from orchestrator.spec.document import Map, Place
from orchestrator.spec.playbook import JobSpec


def test_they_are_found_from_the_playbook_and_hashed(tmp_path):
    files = [tmp_path / "aipp.cfg", tmp_path / "fusion.cfg"]
    for file in files:
        file.touch()
    step = {"atc": {"target": "310P3", "flags": {"fusion_switch_file": "fusion.cfg", "log": "error"}}}
    spec = JobSpec.parse(Map(Place("test"), {"prepare": [step]}), tmp_path)
    options = Options.parse(Map(Place("test"), {"atc_flags": {"insert_op_conf": "aipp.cfg"}}), tmp_path)
    fields = option_fields(compiling.with_host_step(Job("job", {}, spec, options, {}), "").spec.prepare[0].options)
    assert list(fields["options"]["flags"].values()) == [*files, "error"]
    before = content_of(fields)
    files[0].write_text("edited")
    assert content_of(fields) != before
