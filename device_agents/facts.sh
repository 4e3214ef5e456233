# Prints what the device is, as key=value lines. It changes nothing.
# The host sets $workdir, $python and $nodes (globs for NPU drivers) first.
# Only tools that toybox and a minimal busybox share may be used.

from_file() {
    [ -r "$2" ] && echo "$1=$(xargs -0 echo <"$2" | head -n 1)"
}

android_facts() {
    echo os=android
    getprop | grep -E '^\[ro\.(product\.(brand|model|board|cpu\.abi)|build\.version\.|soc\.|board\.platform|chipname|hardware\])'
}

linux_facts() {
    echo os=linux
    [ -r /etc/os-release ] && (. /etc/os-release && echo "os_version=${PRETTY_NAME:-$NAME $VERSION_ID}")
    from_file model /proc/device-tree/model || from_file model /sys/firmware/devicetree/base/model ||
        from_file model /sys/class/dmi/id/product_name
    from_file brand /sys/class/dmi/id/sys_vendor
}

macos_facts() {
    echo os=macos
    echo brand=Apple
    echo "os_version=$(sw_vers -productVersion)"
    echo "model=$(sysctl -n hw.model)"
    echo "cpu=$(sysctl -n machdep.cpu.brand_string)"
    echo "cores=$(sysctl -n hw.ncpu)"
    echo "memory_bytes=$(sysctl -n hw.memsize)"
}

facts() {
    echo "workdir=$workdir"
    echo "uid=$(id -u)"
    echo "kernel=$(uname -r)"
    echo "machine=$(uname -m)"
    if [ -x /system/bin/getprop ]; then
        android_facts
    elif [ "$(uname -s)" = Darwin ]; then
        macos_facts
    else
        linux_facts
    fi
    from_file compatible /proc/device-tree/compatible || from_file compatible /sys/firmware/devicetree/base/compatible
    echo "nodes=$(for node in $nodes; do [ -e "$node" ] && printf '%s ' "$node"; done)"
    if [ -r /proc/cpuinfo ]; then
        echo "cores=$(grep -c '^processor' /proc/cpuinfo)"
        echo "cpu=$(sed -n -e 's/^Hardware[^:]*: *//p' -e 's/^model name[^:]*: *//p' /proc/cpuinfo | tail -n 1)"
        echo "core_khz=$(cat /sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq | xargs echo)"
        echo "memory_kb=$(sed -n 's/^MemTotal: *\([0-9]*\).*/\1/p' /proc/meminfo)"
    fi
    # A 64-bit kernel often runs a 32-bit userland, which the shell's own ELF header gives away.
    echo "elf_header=$(od -b -N 20 "$(command -v sh)" | cut -c 8- | xargs echo)"
    echo "python=$("$python" -V 2>&1)"
    echo end=end
}

facts </dev/null 2>/dev/null
