# What a lease's holder changes on a device, and puts back. Functions only: they follow lease.sh, whose $leases they use.
# shellcheck disable=SC2154 # lease.sh sets that variable.

# Prints a name for this boot. A container that restarts keeps the kernel's id, so the start time of init is added.
name_boot() {
    init=
    read -r boot </proc/sys/kernel/random/boot_id || boot=$(sysctl -n kern.bootsessionuuid)
    read -r init </proc/1/stat
    # shellcheck disable=SC2086 # The fields are wanted apart.
    set -- ${init##*") "}
    echo "boot|$boot.${20:-}"
} 2>/dev/null

# A launch that is running may have locked the clocks, and then they are its own to restore.
is_idle() {
    for running in "$leases"/*/running; do
        [ ! -e "$running" ] || return
    done
}

# change_setting TABLE NAME VALUE. The first value that was saved is the owner's, and a later one would be orch's own.
change_setting() {
    if ! grep -q "^$1 $2 " "$leases/.awake"; then
        before=$(settings get "$1" "$2")
        case $before in null) ;; '' | *[!0-9-]*) return ;; esac
        echo "$1 $2 $before" >>"$leases/.awake" || return
    fi
    settings put "$1" "$2" "$3"
}

# A wake lock leaves the screen dark, but only root may take one. Otherwise the screen must stay on.
stay_awake() {
    make_way "$leases/.awake" || return 0
    if [ -w /sys/power/wake_lock ]; then
        echo wake_lock >>"$leases/.awake" && echo orch >/sys/power/wake_lock
    elif command -v settings; then
        change_setting global stay_on_while_plugged_in 7
        change_setting system screen_off_timeout 2147483647
        input keyevent KEYCODE_WAKEUP
    fi
} >/dev/null 2>&1

let_sleep() {
    is_plain "$leases/.awake" || return 0
    failed=
    while read -r table name before; do
        case $table.$before in
        wake_lock.) echo orch >/sys/power/wake_unlock ;; # This fails harmlessly if a reboot has dropped the lock.
        *.null) settings delete "$table" "$name" </dev/null || failed=yes ;;
        *) settings put "$table" "$name" "$before" </dev/null || failed=yes ;;
        esac
    done <"$leases/.awake"
    [ -n "$failed" ] || rm -f "$leases/.awake" || true >"$leases/.awake" # A sticky folder keeps another user's file.
} >/dev/null 2>&1
