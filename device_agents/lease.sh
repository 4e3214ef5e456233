# Who may benchmark on this device. Functions only: the host and the supervisor each add the call that they need.
# They put remove.sh and owned.sh in front, and the host also tools.sh.
#
# A run holds the device while its entry is the only one in a folder that every user can write. It proves that it is
# alive by writing the device's uptime there, so the wall clock is never trusted.
# shellcheck disable=SC2154,SC2254 # owned.sh sets those variables, which are patterns.
expired=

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

is_plain() {
    [ -f "$1" ] && [ ! -h "$1" ]
}

# Any user may have left a link or a pipe where a file is about to be written. Fails if that cannot be removed.
make_way() {
    is_plain "$1" || { [ ! -e "$1" ] && [ ! -h "$1" ]; } || { rm -f "$1" && [ ! -e "$1" ] && [ ! -h "$1" ]; }
} 2>/dev/null

# write_in ENTRY NAME COMMAND... Another user may swap the entry or its file for a link at any moment. So the entry is
# checked from inside, and the file is made anew. `set -C` would still open a device, hence the last test.
write_in() (
    cd -P "$1" && [ "${PWD##*/}" = "${1##*/}" ] || exit
    file=$2
    shift 2
    { [ ! -e "$file" ] && [ ! -h "$file" ]; } || rm -f "$file" || exit
    umask 0
    set -C
    { [ ! -b /proc/self/fd/1 ] && [ ! -c /proc/self/fd/1 ] && "$@"; } >"$file"
) 2>/dev/null

# An entry is named RUN.DEVICE. In a sticky folder another user can only empty it, so an empty one counts for nothing.
is_entry() {
    case $1 in *.$hex8) ;; *) return 1 ;; esac
    [ ! -h "$1" ] && { is_plain "$1/holder" || is_plain "$1/beat"; }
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
    is_entry "$1" || return
    write_in "$1" beat echo "$stamp"
    return 0
}

# Writing a beat costs two processes, so one from the same ten seconds of uptime is left as it is.
beat_if_due() {
    read_stamp
    read_beat "$1" 2>/dev/null
    case $stamp in
    "${last%?.??}"[0-9].[0-9][0-9]) is_entry "$1" ;;
    *) beat "$1" ;;
    esac
}

read_beat() {
    last=
    ! is_plain "$1/beat" || read -r last <"$1/beat"
}

# expire NAME BEAT. Its holder may have come back since the host saw that beat.
expire() {
    read_beat "$leases/$1"
    is_entry "$leases/$1" && [ "$last" = "$2" ] || return
    expired="$expired $1" # It holds nobody up, even if this user cannot remove it.
    rm -rf "${leases:?}/$1"
}

# Prints the entries other than $1, and fails if there are none.
list_others() {
    read_stamp
    found=1
    for other in "$leases"/*; do
        case " $1 $expired " in *" ${other##*/} "*) continue ;; esac
        is_entry "$other" || continue
        holder='' running=no found=0
        read_beat "$other"
        ! is_plain "$other/holder" || read -r holder <"$other/holder"
        [ -e "$other/running" ] && running=yes
        say "held|${other##*/}|$stamp|$last|$running|$holder"
    done 2>/dev/null
    return $found
}

# In a sticky folder these wait for their owner, or for root.
# shellcheck disable=SC2231 # The variables are patterns.
clear_emptied() {
    for other in "$leases"/*-??*$hex4.$hex8; do
        [ ! -d "$other" ] || is_entry "$other" || rmdir "$other"
    done
} 2>/dev/null

# take NAME HOLDER. It writes before it looks, so of two that come at once, at least one sees the other and steps back.
# Sets $entry if the lease is taken.
take() {
    entry='' mine=$leases/$1
    umask 0
    if [ -h "$mine" ] || ! is_plain "$mine/beat"; then
        [ ! -d "$mine" ] && list_others "$1" && return
        [ ! -h "$mine" ] || make_way "$mine" || { say "blocked|$mine" && return; }
        mkdir -p "$mine"
    fi
    { make_way "$mine/holder" && make_way "$mine/beat"; } || { say "blocked|$mine" && return; }
    write_in "$mine" holder say "$2" # A resumed run has its old entry, but a new process.
    if [ ! -e "$mine/beat" ] && list_others "$1"; then
        rm -rf "$mine"
    elif beat "$mine"; then
        entry=$mine
        say "taken|$entry"
        clear_emptied
    else
        say "unwritable|$mine"
    fi
}

# clear_leftovers WORKDIR NAME KEEP. Stops and removes jobs. It spares those in the list KEEP, and those of the run's
# other devices, which may be this same machine. Only for the lease's holder.
clear_leftovers() {
    for job in "$1"/jobs/*; do
        case " $3 " in *" ${job##*/} "*) continue ;; esac
        case ${job##*/} in "$2".*) ;; "${2%%.*}".*) continue ;; esac
        is_job "$job" || continue
        (cd "$job" && sh .orch/supervisor.sh stop) 2>/dev/null
        remove "$job"
    done
}
