#!/bin/sh
# Reproduces one benchmark job. It needs nothing but a shell on the device.
#
#   sh reproduce.sh adb [-s SERIAL]   push this folder to a phone and run the job there
#   sh reproduce.sh                   run it here, after copying this folder to the device yourself
#
# jobs/job holds the job's files, and jobs/job/.orch/launch.sh its variables and command.
# If the job needs Python, run it on the device, and set PYTHON to choose one.
cd "$(dirname "$0")" || exit
if [ "${1:-}" = adb ]; then
    there=/data/local/tmp/orch-reproduce
    "$@" shell "rm -rf $there" && "$@" push "$PWD" $there >&2 || exit
    exec "$@" shell "sh $there/reproduce.sh"
fi
[ $# = 0 ] || { echo "usage: sh reproduce.sh [adb [-s SERIAL]]" >&2; exit 2; }
cd jobs/job && sh .orch/modes.sh && exec sh .orch/replay.sh
