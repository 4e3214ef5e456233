"""What `collect` matches, and what comes back."""

from pathlib import Path

import pytest

from orchestrator.devices.remote import collection


@pytest.mark.slow
def test_orchs_own_files_satisfy_no_pattern(project):
    patterns = ["*.json", "*/*.json", ".*", ".*/*.sh", "launch-1", "*"]
    results = project.run({f"j{index}": {"command": "true", "collect": one} for index, one in enumerate(patterns)})
    assert [one.error.message for one in results] == [f"the job left no '{one}' to collect" for one in patterns]


@pytest.mark.slow
def test_a_pattern_may_be_matched_in_any_launch_and_in_any_spelling(project):
    command = 'mkdir -p d; : >d/a.json; : >.hidden; if [ "$ORCH_LAUNCH" = 1 ]; then : >first; else rm first; fi'
    result = project.ok({"command": command, "launches": 2, "collect": ["first", "./d/", "d//?.json", "*/", ".h*"]})
    assert [Path(result.artifacts, name).is_file() for name in ("first", "d/a.json", ".hidden")] == [True] * 3


def test_a_wildcard_is_packed_a_few_names_at_a_time(project, any_device, monkeypatch):
    monkeypatch.setattr(collection, "_NAMES_AT_ONCE", 4)
    command = 'for n in 0 1 2 3 4 5 6 7 8 9; do echo $n >"$n .txt"; done; ln "0 .txt" "0 b.txt"'
    result = project.ok({"command": command, "collect": "*.txt"}, any_device)
    assert "".join(path.read_text() for path in sorted(Path(result.artifacts).glob("*.txt"))).split() == [
        *"00123456789"
    ]


@pytest.mark.slow
def test_a_wildcard_may_match_more_names_than_fit_on_a_command_line(project):
    # With its stack limited, Linux allows 128 kB of arguments.
    command = "n=0; while [ $n -lt 1000 ]; do n=$((n + 1)); : >${n}" + "x" * 200 + ".txt; done"
    shell = project.write("bin/sh", '#!/bin/sh\nulimit -s 512 && exec /bin/sh "$@"\n', 0o755)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(shell.parent), prepend=":")
        result = project.ok({"command": command, "collect": "*.txt"})
    assert len(list(Path(result.artifacts).glob("*.txt"))) == 1000
