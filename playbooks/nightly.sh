#!/bin/sh
# Deletes old runs, runs a sweep against last night's, and gives its failed jobs a second chance.
# Usage: nightly.sh PLAYBOOK INVENTORY [BASELINE]. See docs/how-to/ci.md for the exit status.

if [ $# -lt 2 ] || [ $# -gt 3 ]; then
    echo "usage: $0 PLAYBOOK INVENTORY [BASELINE]" >&2
    exit 2
fi
baseline=${3:-latest}

# Reads a finished run's JSON, and prints its id, how many jobs failed, and how many of the others regressed.
summarise() {
    python3 -c '
import json, sys

run = json.loads(sys.stdin.read() or "{}")
if run.get("state") != "finished":
    sys.exit(1)
name = lambda one: (one["device"], one["job"], one["params"])
failed = [name(one) for one in run["results"] if one["status"] == "failed"]
differences = run.get("comparison", {}).get("differences", [])
regressed = [one for one in differences if one["outcome"] == "regression" and name(one) not in failed]
print(run["run_id"], len(failed), len(regressed))
'
}

# Sets status, run, failed and regressed. The run is known by its id, since another sweep may have become `latest`.
sweep() {
    json=$(orch run "$@" --baseline "$baseline" --wait 2h --json)
    status=$?
    summary=$(printf %s "$json" | summarise) || exit $((status ? status : 1))
    read -r run failed regressed <<END
$summary
END
    orch report "$run" --format md
}

orch clean --older-than 90d --keep 30 # It comes first, so that a full disk can mend itself.

sweep "$1" --inventory "$2"
first_status=$status
first_regressed=$regressed
if [ "$failed" -gt 0 ]; then
    sweep --rerun-failed "$run"
fi

[ $((first_regressed + regressed)) -eq 0 ] || exit 3
[ "$failed" -eq 0 ] || exit 1
[ "$first_status" -ne 2 ] || exit 2
