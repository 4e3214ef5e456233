# Holds the CPU, GPU, NPU and memory at their top clocks, and puts them back. Runs in a job's folder, or anywhere if
# $ORCH_STATE names the workdir's state folder.
#
#   clocks.sh lock                prints each governor as it reads back afterwards
#   clocks.sh hold FILE SECONDS   locks, and restores in the background once FILE exists or the time is up
#   clocks.sh restore             fails if a clock stays locked
#
# The old governors stay saved in the workdir until they are back, so that whoever comes next can restore them.
state=${ORCH_STATE:-../../state}
saved=$state/governors

# Calls $1 with $file set to each governor's file, and $governor to its value.
for_each_governor() {
    for file in /sys/devices/system/cpu/cpufreq/policy*/scaling_governor /sys/class/devfreq/*/governor; do
        case $file in
        *gpubw*) continue ;; # This is a bus, which follows the GPU's clock.
        */cpufreq/* | *gpu* | *mali* | *kgsl-3d* | *npu* | *dmc* | *ddr* | *memory-controller* | *cpubw*) ;;
        *) continue ;;
        esac
        read -r governor <"$file" && "$1"
    done
}

# Sets $before to the saved governor of $file.
look_up() {
    while read -r before path; do
        [ "$path" = "$file" ] && return
    done <"$saved"
    return 1
}

lock_one() {
    look_up || echo "$governor $file" >>"$saved" || return
    echo performance >"$file"
    read -r governor <"$file"
    folder=${file%/*}
    echo "${folder##*/} $governor"
}

# Any other governor was chosen after the lock, by a reboot or by someone's hand, and so it stays.
restore_one() {
    [ "$governor" = performance ] && look_up || return
    echo "$before" >"$file"
    read -r governor <"$file"
    [ "$governor" = "$before" ] || stuck=yes
}

lock() {
    # Root may own the record already. Its umask must not hide it from the supervisor, which reads the clocks back.
    [ -e "$saved" ] || (umask 022 && mkdir -p "$state" && : >"$saved") || exit
    for_each_governor lock_one
    return 0
}

restore() {
    [ -e "$saved" ] || return 0
    stuck=
    for_each_governor restore_one
    [ -z "$stuck" ] && rm -f "$saved" "$saved.holder"
}

is_holder() {
    read -r holder <"$saved.holder" && [ "$holder" = $$ ]
}

# This runs under sudo. The supervisor has no password, so a root process must stay behind in case the host dies.
hold() {
    lock
    echo $$ >"$saved.holder"
    (
        trap '' HUP
        left=$2
        while is_holder && [ ! -e "$1" ] && [ "$left" -gt 0 ]; do
            sleep 3
            left=$((left - 3))
        done
        is_holder && restore
    ) </dev/null >/dev/null 2>&1 &
}

# Redirecting only the call would keep a copy of the link's stderr open in the process that stays behind.
exec 2>/dev/null
"$@"
