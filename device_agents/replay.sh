# Runs a job once, in the foreground, with its output on the terminal. Runs in the job's folder.
rm -rf .orch/out && mkdir .orch/out || exit
if [ -e .orch/lock-clocks ]; then
    trap 'sh .orch/clocks.sh restore' EXIT
    trap 'exit 130' HUP INT TERM
    sh .orch/clocks.sh lock
fi
ORCH_LAUNCH=1 ORCH_MARK=${PWD##*/} sh .orch/launch.sh
status=$?
if [ -s .orch/out/result.json ]; then
    echo "the agent's report, from .orch/out/result.json:"
    cat .orch/out/result.json
    echo
fi
exit $status
