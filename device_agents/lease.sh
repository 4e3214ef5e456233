# Who may benchmark on this device. Functions only: the host and the supervisor each add the call that they need.
#
# A run holds the device while its entry is the only run's in a folder that every user can write. It proves that it is
# alive by writing the device's uptime there, so the wall clock is never trusted.

# Sets $leases to the first shared folder that works, else to one in the workdir.
find_leases() {
    for leases in "${ORCH_LEASE_DIR:-}" /data/local/tmp/orch-lease /tmp/orch-lease; do
        [ -n "$leases" ] || continue
        [ "$1" = create ] && mkdir -m 777 "$leases" 2>/dev/null
        [ -d "$leases" ] && [ -w "$leases" ] && [ ! -h "$leases" ] && return
    done
    leases=$2/lease
    [ "$1" != create ] || mkdir -p "$leases"
}

# Without /proc, any text that keeps changing will do.
read_stamp() {
    boot=unknown up=$$
    read -r boot </proc/sys/kernel/random/boot_id && read -r up _ </proc/uptime
    stamp="$boot $up"
} 2>/dev/null

# Fails if the entry is gone: someone found it expired.
beat() {
    read_stamp
    [ -d "$1" ] && echo "$stamp" >"$1/beat"
}

# Prints the entries of runs other than $1, and fails if there are none.
list_others() {
    read_stamp
    found=1
    for other in "$leases"/*; do
        case ${other##*/} in "$1".*) continue ;; esac
        [ -d "$other" ] || continue
        last= holder= running=no found=0
        read -r last <"$other/beat"
        read -r holder <"$other/holder"
        [ -e "$other/running" ] && running=yes
        printf 'held|%s|%s|%s|%s|%s\n' "${other##*/}" "$stamp" "$last" $running "$holder"
    done 2>/dev/null
    return $found
}

# take NAME HOLDER. It writes before it looks, so of two that come at once, at least one sees the other and steps back.
take() {
    entry=$leases/$1
    if [ ! -d "$entry" ]; then
        list_others "${1%%.*}" && return
        umask 0
        mkdir "$entry" || return
        printf '%s\n' "$2" >"$entry/holder"
        list_others "${1%%.*}" && rm -rf "$entry" && return
    fi
    beat "$entry"
    echo "taken|$entry"
}

# Stops and removes the jobs in workdir $1 that runs other than $2 left behind. Only the lease's holder may call it.
clear_leftovers() {
    for job in "$1"/jobs/*; do
        case ${job##*/} in "$2".*) continue ;; esac
        [ -e "$job/.orch/supervisor.sh" ] && (cd "$job" && sh .orch/supervisor.sh stop) && rm -rf "$job"
    done
}
