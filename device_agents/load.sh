# Rows for sensors.log that show whether other work held the job up. They are written beside timed jobs, so these
# functions use only shell built-ins. The Python agent writes the same rows around its timed inferences.

# Sets $stat to the fields after the name of process $1. A name may hold ") ", and dash is slow to cut a longest match.
read_stat() {
    read -r stat <"/proc/$1/stat" || return
    while :; do
        case $stat in
        *") "*) stat=${stat#*") "} ;;
        *) return 0 ;;
        esac
    done
}

# The time, the cores that may be used, what each core has done, and the clock ticks of the children that have ended.
note_cores() {
    read -r uptime _ </proc/uptime && read_stat self || return
    echo "load|at|$uptime"
    # shellcheck disable=SC2086 # The fields are wanted apart.
    set -- $stat
    echo "load|ticks|$((${14} + ${15}))"
    while read -r name ticks && [ "${name#cpu}" != "$name" ]; do echo "load|$name|$ticks"; done </proc/stat
} 2>/dev/null

note_allowed_cores() {
    while read -r name cores; do
        [ "$name" != Cpus_allowed_list: ] || echo "load|allowed|$cores"
    done </proc/self/status
} 2>/dev/null

# Whether process $1 is in group $2. A shell reads a byte at a time, so the answer is kept in $members or $strangers.
is_member() {
    case " $2 $members " in *" $1 "*) return 0 ;; esac
    case " $strangers " in *" $1 "*) return 1 ;; esac
    read_stat "$1" || return
    # shellcheck disable=SC2086 # The fields are wanted apart.
    set -- "$1" "$2" $stat
    [ "${5:-}" = "$2" ] || { strangers="$strangers $1" && return 1; }
    members="$members $1"
}

# How long each thread of process group $1 has run, and has waited for a core.
note_threads() {
    members='' strangers=''
    note_threads_again "$1"
}

# Only for a short while after note_threads, since pids are reused.
note_threads_again() {
    group=$1
    [ ! -e .orch/sees-own-load ] && read -r _ _ _ _ newest </proc/loadavg || return
    for process in /proc/[0-9]*; do
        # A phone has hundreds of processes, and only those started since the job are worth reading. Pids wrap around.
        pid=${process#/proc/}
        [ "$pid" -ge "$group" ] || { [ "$newest" -lt "$group" ] && [ "$pid" -le "$newest" ]; } || continue
        is_member "$pid" "$group" || continue
        for thread in "$process"/task/*; do
            read -r times <"$thread/schedstat" && echo "load|thread ${thread##*/}|$times"
        done
    done
    return 0
} 2>/dev/null

# A thread's counts go when it ends, so a young job is looked at often. Some boards sleep only whole seconds.
follow_threads() {
    note=note_threads
    for pause in 0.05 0.1 0.1 0.15 0.2 0.2 0.3 0.4 0.5 0.5 1 1 1 2 2 3; do
        sleep $pause || sleep 1
        $note "$1" || return
        note=note_threads_again
    done
}
