#!/bin/sh
# Reproduces one benchmark job. It needs nothing but a shell on the device.
#
#   sh reproduce.sh adb [-s SERIAL]   push this folder to a phone and run the job there
#   sh reproduce.sh                   run it here, after copying this folder to the device yourself
#
# jobs/job holds the job's files, and jobs/job/.orch/launch.sh its variables and command.
# If the job needs Python, run it on the device, and set PYTHON to choose one.
# If there is a file secret-names, export the variables that it lists first.
cd "$(dirname "$0")" || exit
names=
[ ! -f secret-names ] || names=$(cat secret-names)
for name in $names; do
    eval ": \"\${$name:?is a secret that this job needs, so export it first}\""
done

# The values travel on stdin, since anyone can read a command line.
print_exports() {
    for name in $names; do
        printenv "$name" | LC_ALL=C sed "s/'/'\\\\''/g; 1s/^/export $name='/; \$s/\$/'/"
    done
}

if [ "${1:-}" = adb ]; then
    there=/data/local/tmp/orch-reproduce
    ours="[ -e $there/reproduce.sh ] || [ -d $there/jobs/job/.orch ]"
    left=$("$@" shell "if $ours; then rm -rf $there; fi; [ ! -e $there ] || echo left") || exit
    case $left in *left*) echo "$there on the phone is in the way; move or remove it" >&2 && exit 1 ;; esac
    "$@" push "$PWD" $there >&2 || exit
    [ -n "$names" ] || exec "$@" shell "sh $there/reproduce.sh"
    print_exports | "$@" shell -T "chmod 700 $there && eval \"\$(cat)\" && sh $there/reproduce.sh"
    exit
fi
[ $# = 0 ] || { echo "usage: sh reproduce.sh [adb [-s SERIAL]]" >&2; exit 2; }
cd jobs/job && sh .orch/modes.sh && exec sh .orch/replay.sh
