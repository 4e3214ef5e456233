# Runs .orch/launch.sh detached from the link to the host, under a deadline. Runs in a job's folder.
#
#   supervisor.sh run NUMBER SECONDS   start launch NUMBER unless it has been started already, and wait for it
#   supervisor.sh stop                 end the launch that is running
#
# A launch leaves stdout.log, stderr.log, sensors.log, result.json and, last of all, status in .orch/out.
# `run` exits with 75 if the lease was lost, and with 76 if the launch was, as in a reboot.
# shellcheck disable=SC1091 # The sourced files exist only in a job's folder.
set -u
: "${detach_by:?}" "${cut_logs:?}" # The host sets these, from what the device's tools can do.
out=.orch/out
mark=${PWD##*/}
log_limit=4000000
. ./.orch/lease.sh # This also sets $lease, which is empty if there is none.
. ./.orch/load.sh

# Start a command in the background as the leader of a new process group, whose pid is then in $!.
if [ "$detach_by" = setsid ]; then
    detach() { setsid "$@" & }
else
    detach() {
        set -m
        "$@" &
        set +m
    }
fi

# The leader goes first, in case it has not made its group yet.
kill_group() {
    kill -KILL "$1" 2>/dev/null
    kill -KILL "-$1" 2>/dev/null
}

# Also reaches a process that left its group, or never got one, by the mark in its environment. One that cleared its
# environment is known by descriptor 9, on which the job inherits its own folder. Any of them may fork meanwhile.
kill_marked() {
    for _ in 1 2 3 4 5 6 7 8 9; do
        marked=$(grep -l "$1=$mark" /proc/[0-9]*/environ 2>/dev/null)
        if [ "$1" = ORCH_MARK ]; then
            for path in /proc/[0-9]*/fd/9; do
                # shellcheck disable=SC3013 # Every device's shell has this test.
                [ ! "$path" -ef .orch ] || marked="$marked $path"
            done
        fi
        [ -n "$marked" ] || return 0
        for path in $marked; do
            path=${path#/proc/}
            kill_group "${path%%/*}"
        done
    done
}

# When process $1 started, which tells it from another that has its pid after a reboot. Fails if it has ended.
read_birth() {
    birth=unknown
    [ -d /proc/self ] || { kill -0 "$1"; return; }
    read_stat "$1" || return
    # shellcheck disable=SC2086,SC2154 # read_stat sets it, and the fields are wanted apart.
    set -- $stat
    birth=${20}
    [ "$1" != Z ]
} 2>/dev/null

# Says that process $1 now looks after this turn. It appends, since ext4 starts a write when a file is overwritten.
sign_turn() {
    read_birth "$1" && echo "$1 $birth" >>"$turn/pid"
}

is_attended() {
    signed=
    while read -r line; do signed=$line; done <"$turn/pid"
    [ -n "$signed" ] && read_birth "${signed% *}" && [ "$birth" = "${signed#* }" ]
} 2>/dev/null

# Centiseconds since boot: the one fine clock that needs no tool, and it fits mksh's 32-bit arithmetic.
read_clock() {
    clock=
    [ -r /proc/uptime ] && read -r clock _ </proc/uptime
    clock=${clock%.*}${clock#*.}
}

read_sensors() {
    . ./.orch/sensors.sh
}

# A long launch asks for one reading in each of its windows, so the log is as short after an hour as after a minute.
follow_windows() {
    last=
    while sleep 1 && kill -0 "$1"; do
        read -r window <.orch/window && [ -n "$window" ] && [ "$window" != "$last" ] || continue
        last=$window
        read_sensors full
        echo "window|$window"
    done
} 2>/dev/null

# Reads the sensors and renews the lease every 5 s. If the job has ended by then, something holds its logs open.
follow_device() {
    while sleep 5 && [ ! -e "$turn/ended" ] && kill -0 $$; do
        if [ ! -e .orch/long-launch ]; then
            read -r job <$out/pid && note_threads "$job"
            read_sensors brief
        fi >>$out/sensors.log
        beat "$lease"
    done
    [ ! -e "$turn/ended" ] || release_logs
}

enforce_deadline() {
    sleep "$2"
    : >$out/timed-out
    kill -TERM "-$1" || kill -TERM "$1"
    sleep 2
    kill_group "$1"
}

# Starts what runs beside job $1, and lists it in $watchers. These are forks, which cost far less than new shells.
# A fork may hold the logs' pipes open, so each also ends by itself, in case the job kills the shell that waits for it.
watch() {
    enforce_deadline "$@" &
    watchers=$!
    follow_threads "$1" >>$out/sensors.log &
    watchers="$watchers $!"
    [ -e .orch/long-launch ] || return 0
    follow_windows "$1" >>$out/sensors.log &
    watchers="$watchers $!"
}

# A job may print without end, so only a log's head and tail are kept, where `head` can count bytes.
keep_log() {
    export ORCH_LOG="$mark"
    [ "$cut_logs" = yes ] || exec cat >"$out/$1"
    head -c $log_limit >"$out/$1" && [ -f "$out/$1" ] && [ ! -s "$out/$1" ] && return
    exec tail -c $log_limit >"$out/$1.tail"
} 2>/dev/null

# A process that escaped being killed would hold the logs' pipes open for ever. When one reader ends, the next starts.
release_logs() {
    for pause in 3 1 1 1; do
        sleep $pause
        kill_marked ORCH_LOG
    done
}

# Runs the job with its stdout on ours and its stderr on descriptor 3.
attend() {
    { note_allowed_cores; note_cores; echo "load|end|"; } >>$out/sensors.log
    read_clock
    started=$clock
    export ORCH_MARK="$mark"
    detach sh .orch/launch.sh 2>&3 3>&- 9<.orch
    job=$!
    unset ORCH_MARK
    exec >/dev/null 3>&-
    echo $job >$out/pid
    [ -e .orch/stopped ] && kill_group $job
    watch $job "$1"
    wait $job
    status=$?
    # launch.sh notes its own pid. If another process was waited for, this status says nothing about the job.
    launched=
    read -r launched <$out/launched
    [ "$launched" = $job ] || [ $status != 0 ] || status=unseen
    read_clock
    note_cores >>$out/sensors.log
    # shellcheck disable=SC2086 # It is a list.
    kill -KILL $watchers
    kill_group $job
    kill_marked ORCH_MARK
    echo "$status ${started:+$(((clock - started) * 10))}" >"$turn/ended" && return
    sh "$0" release_logs & # follow_device cannot learn that the job has ended.
}

supervise() {
    turn=$1
    unset ORCH_SUPERVISOR # The mark stays on this shell and its forks, and must not reach the job.
    # Whatever the watchers started is in this shell's group.
    trap 'kill -KILL -$$ || kill_marked ORCH_SUPERVISOR' EXIT
    sign_turn $$
    is_entry "$lease" && write_in "$lease" running true
    if [ -e .orch/lock-clocks ]; then
        sh .orch/clocks.sh lock >$out/clocks.log
    elif [ -e ../../state/governors ]; then
        sh .orch/clocks.sh restore
    fi
    read_sensors full >$out/sensors.log

    follow_device &
    follower=$!
    { attend "$2" | keep_log stdout.log 3>&-; } 3>&1 >/dev/null | keep_log stderr.log
    kill -KILL $follower

    read_sensors full >>$out/sensors.log
    [ -e .orch/lock-clocks ] && sh .orch/clocks.sh restore
    beat_if_due "$lease"
    rm -f $out/pid $out/launched ${lease:+"$lease/running"}
    read -r status wall <"$turn/ended" || { kill_marked ORCH_MARK; exit; }
    if [ ! -s $out/result.json ] && [ "$status" != unseen ]; then
        echo "{\"schema\": 1, \"agent\": \"sh\", \"exit_status\": $status, \"wall_ms\": ${wall:-null}}" >$out/result.json
    fi
    [ -e $out/timed-out ] && status=timeout
    echo "$status" >$out/status && : >"$turn/done"
}

# Lets the host tell a long job from a frozen device.
heartbeat() {
    exec 3>&2 </dev/null >/dev/null 2>&1
    set +u # The signal may come before there is a $!.
    trap 'kill -KILL $!; exit' TERM
    while :; do
        sleep 5 3>&- &
        wait $! && [ -d "$turn" ] && [ ! -e "$turn/done" ] && echo >&3 || exit
    done
}

start() {
    sign_turn $$
    [ -z "$lease" ] || beat_if_due "$lease" || return 75
    if [ "$1" = 1 ]; then . ./.orch/copy.sh; else remove $out; fi || return
    [ -d $out ] || mkdir $out || return
    export ORCH_LAUNCH="$1" ORCH_SUPERVISOR="$mark"
    detach sh "$0" supervise "$turn" "$2" </dev/null >/dev/null 2>&1
    wait $! 2>/dev/null # It ends by killing its own group, which some shells would announce.
    return 0
}

rejoin() {
    [ ! -d ".orch/turn-$(($1 + 1))" ] || return 76 # A later launch has replaced this one's files.
    until [ -e "$turn/done" ]; do
        sleep 1
        is_attended || [ -e "$turn/done" ] || return 76
    done
}

run() {
    turn=.orch/turn-$1
    heartbeat &
    beating=$!
    trap 'kill $beating 2>/dev/null' EXIT
    # mkdir is atomic, so a command that is sent again after a dropped link cannot start the launch twice.
    if mkdir "$turn" 2>/dev/null; then start "$@"; elif [ -d "$turn" ]; then rejoin "$1"; else mkdir "$turn"; fi
    exit $?
}

stop() {
    : >.orch/stopped
    # After a reboot the pid may be another process's, so it is used only where there are no marks to go by.
    [ ! -d /proc/self ] && [ -s $out/pid ] && kill_group "$(cat $out/pid)"
    kill_marked ORCH_MARK
    # The supervisor still has clocks to restore.
    for turn in .orch/turn-*; do
        for _ in 1 2 3 4 5; do [ ! -e "$turn/done" ] && is_attended && sleep 1; done
        [ ! -d "$turn" ] || [ -e "$turn/done" ] || { is_attended && exit 0; abandoned=yes; }
    done
    [ -z "${abandoned:-}" ] || kill_marked ORCH_SUPERVISOR # One that was killed leaves its watchers behind.
    exit 0
}

"$@"
