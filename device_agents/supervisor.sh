# Runs .orch/launch.sh detached from the link to the host, under a deadline. Runs in a job's folder.
#
#   supervisor.sh run NUMBER SECONDS   start launch NUMBER and wait for it
#   supervisor.sh stop                 end the launch that is running
#
# A launch leaves stdout.log, stderr.log, sensors.log, result.json and, last of all, status in .orch/out.
set -u
out=.orch/out
mark=${PWD##*/}

# Start a command in the background as the leader of a new process group. macOS has no setsid.
detach() {
    if command -v setsid >/dev/null; then
        setsid "$@" &
    else
        set -m
        "$@" &
        set +m
    fi
}

# The leader goes first, in case it has not made its group yet.
kill_group() {
    kill -KILL "$1" 2>/dev/null
    kill -KILL "-$1" 2>/dev/null
}

# Also reaches a process that left its group, or never got one, by the mark in its environment.
kill_marked() {
    for path in $(grep -l "ORCH_MARK=$mark" /proc/[0-9]*/environ 2>/dev/null); do
        path=${path#/proc/}
        kill -KILL "${path%/environ}" 2>/dev/null
    done
}

# Centiseconds since boot: the one fine clock that needs no tool, and it fits mksh's 32-bit arithmetic.
read_clock() {
    clock=
    [ -r /proc/uptime ] && read -r clock _ </proc/uptime
    clock=${clock%.*}${clock#*.}
}

watchdog() {
    sleep "$2"
    : >$out/timed-out
    kill -TERM "-$1" || kill -TERM "$1"
    sleep 2
    kill_group "$1"
}

sample() {
    while sleep 5; do sh .orch/sensors.sh; done
}

supervise() {
    if [ -e .orch/lock-clocks ]; then
        sh .orch/clocks.sh lock >$out/clocks.log
    elif [ -e ../../state/governors ]; then
        sh .orch/clocks.sh restore
    fi
    sh .orch/sensors.sh full >$out/sensors.log
    detach env "ORCH_MARK=$mark" sh "$0" sample >>$out/sensors.log
    sampler=$!
    read_clock
    started=$clock
    detach env "ORCH_MARK=$mark" sh .orch/launch.sh >$out/stdout.log 2>$out/stderr.log
    job=$!
    echo $job >$out/pid
    [ -e .orch/stopped ] && kill_group $job
    detach env "ORCH_MARK=$mark" sh "$0" watchdog $job "$1"
    guard=$!
    wait $job
    status=$?
    read_clock
    kill_group $guard
    kill_group $job
    kill_group $sampler
    kill_marked
    rm -f $out/pid
    sh .orch/sensors.sh full >>$out/sensors.log
    [ -e .orch/lock-clocks ] && sh .orch/clocks.sh restore

    wall=null
    [ -n "$started" ] && wall=$(((clock - started) * 10))
    if [ ! -s $out/result.json ]; then
        echo "{\"schema\": 1, \"agent\": \"sh\", \"exit_status\": $status, \"wall_ms\": $wall}" >$out/result.json
    fi
    [ -e $out/timed-out ] && status=timeout
    echo $status >$out/status.part && mv $out/status.part $out/status
}

# Lets the host tell a long job from a frozen device.
heartbeat() {
    while sleep 10 2>/dev/null && [ ! -e $out/status ] && echo >&2; do :; done
}

run() {
    rm -rf $out && mkdir $out || exit
    export ORCH_LAUNCH="$1"
    detach sh "$0" supervise "$2" </dev/null >/dev/null 2>&1
    supervisor=$!
    detach sh "$0" heartbeat </dev/null >/dev/null
    wait $supervisor
    kill_group $!
    exit 0
}

stop() {
    : >.orch/stopped
    # After a reboot the pid may be another process's, so it is used only where there are no marks to go by.
    [ ! -d /proc/self ] && [ -s $out/pid ] && kill_group "$(cat $out/pid)"
    kill_marked
    exit 0
}

"$@"
