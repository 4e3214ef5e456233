# Holds the CPU, GPU and NPU at their top clocks, and puts them back. Runs in a job's folder.
#
#   clocks.sh lock      prints each governor as it reads back afterwards
#   clocks.sh restore
#
# The old governors are saved in the workdir first, so that the next job restores them even if this one could not.
saved=../../state/governors

restore() {
    [ -e $saved ] || return 0
    while read -r governor file; do
        echo "$governor" >"$file"
    done <$saved
    rm -f $saved
}

lock() {
    restore
    mkdir -p ../../state || exit
    for file in /sys/devices/system/cpu/cpufreq/policy*/scaling_governor \
        /sys/class/devfreq/*gpu*/governor /sys/class/devfreq/*mali*/governor /sys/class/devfreq/*kgsl-3d*/governor \
        /sys/class/devfreq/*npu*/governor; do
        read -r governor <"$file" || continue
        grep -qF "$file" $saved || echo "$governor $file" >>$saved || continue
        echo performance >"$file"
        read -r governor <"$file"
        folder=${file%/*}
        echo "${folder##*/} $governor"
    done
}

"$1" 2>/dev/null
