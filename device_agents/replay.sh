# Runs a job once, in the foreground, with its output on the terminal. Runs in the job's folder.

# Not an EXIT trap, which mksh can skip when a signal arrives as it exits.
finish() {
    trap '' HUP INT PIPE TERM
    [ ! -e .orch/lock-clocks ] || sh .orch/clocks.sh restore
    exit "$1"
}

rm -rf .orch/out && mkdir .orch/out || exit
if [ -e .orch/lock-clocks ]; then
    trap 'finish 130' HUP INT PIPE TERM
    sh .orch/clocks.sh lock
fi
ORCH_LAUNCH=1 ORCH_MARK=${PWD##*/} sh .orch/launch.sh
status=$?
if [ -s .orch/out/result.json ]; then
    echo "the agent's report, from .orch/out/result.json:"
    cat .orch/out/result.json
    echo
fi
finish $status
