# Who may benchmark on this device. Functions only: the host and the supervisor each add the call that they need.
#
# A run holds the device while its entry is the only run's in a folder that every user can write. It proves that it is
# alive by writing the device's uptime there, so the wall clock is never trusted.

# Prints a line as it is. Some shells' echo expands backslashes, but not that of a busybox that has no printf.
say() {
    if [ -n "${KSH_VERSION:-}" ]; then print -r -- "$1"; else printf '%s\n' "$1" 2>/dev/null || echo "$1"; fi
}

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
    if read -r boot </proc/sys/kernel/random/boot_id && read -r up _ </proc/uptime; then
        stamp="$boot $up"
    else
        stamp="unknown $(date +%s)"
    fi
} 2>/dev/null

# Fails only if the entry is gone: someone found it expired. A full disk is no loss of the lease.
beat() {
    read_stamp
    [ -d "$1" ] || return
    echo "$stamp" >"$1/beat" || true
}

# expire NAME BEAT. Its holder may have come back since the host saw that beat.
expire() {
    last=
    read -r last <"$leases/$1/beat"
    [ "$last" = "$2" ] && rm -rf "${leases:?}/$1"
}

# Prints the entries of runs other than $1, and fails if there are none.
list_others() {
    read_stamp
    found=1
    for other in "$leases"/*; do
        case ${other##*/} in "$1".*) continue ;; esac
        [ -d "$other" ] || continue
        last='' holder='' running=no found=0
        read -r last <"$other/beat"
        read -r holder <"$other/holder"
        [ -e "$other/running" ] && running=yes
        say "held|${other##*/}|$stamp|$last|$running|$holder"
    done 2>/dev/null
    return $found
}

# take NAME HOLDER. It writes before it looks, so of two that come at once, at least one sees the other and steps back.
take() {
    entry=$leases/$1
    umask 0
    if [ ! -e "$entry/beat" ]; then
        [ ! -d "$entry" ] && list_others "${1%%.*}" && return
        mkdir -p "$entry" || { echo "unwritable|$entry"; return; }
    fi
    say "$2" >"$entry/holder" # A resumed run has its old entry, but a new process.
    [ ! -e "$entry/beat" ] && list_others "${1%%.*}" && rm -rf "$entry" && return
    beat "$entry"
    echo "taken|$entry"
}

# clear_leftovers WORKDIR NAME KEEP. Stops and removes jobs, whose folders are named RUN.DEVICE.TOKEN. It spares those
# in the list KEEP, and those of the run's other devices, which may be this same machine. Only for the lease's holder.
clear_leftovers() {
    for job in "$1"/jobs/*.????????.????????; do
        case " $3 " in *" ${job##*/} "*) continue ;; esac
        case ${job##*/} in "$2".*) ;; "${2%%.*}".*) continue ;; esac
        (cd "$job" && sh .orch/supervisor.sh stop) 2>/dev/null
        rm -rf "$job"
    done
}
