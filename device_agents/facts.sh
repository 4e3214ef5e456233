# Prints what the device is, as key=value lines. It changes nothing.
# The host sets $workdir, $python, $modules and $nodes (globs for NPU drivers) first, and puts tools.sh in front.
# Only tools that toybox and a minimal busybox share may be used, and few of them: each costs a process.
# shellcheck disable=SC2154 # The host sets those variables.

from_file() {
    [ -r "$2" ] || return
    read -r value <"$2"
    echo "$1=$value"
}

# A device tree's lists have a zero byte after each entry.
from_list() {
    [ -r "$2" ] || return
    xargs -0 echo "$1=" <"$2" || echo "$1=$(tr '\000' ' ' <"$2")"
}

hardware_facts() {
    grep -hE '^(processor|Hardware|model name|MemTotal)' /proc/cpuinfo /proc/meminfo | {
        cores=0
        while IFS=: read -r key value; do
            case $key in
            processor*) cores=$((cores + 1)) ;;
            MemTotal) echo "memory_kb=${value% kB}" ;;
            *) echo "cpu=$value" ;; # The last one counts.
            esac
        done
        echo "cores=$cores"
    }
    khz=
    for file in /sys/devices/system/cpu/cpu[0-9]*/cpufreq/cpuinfo_max_freq; do
        value=
        [ -r "$file" ] && read -r value <"$file"
        khz="$khz $value"
    done
    echo "core_khz=$khz"
}

android_facts() {
    echo os=android
    getprop | grep -E '^\[ro\.(product\.(brand|model|board|cpu\.abi)|build\.version\.|soc\.|board\.platform|chipname|hardware\])'
}

linux_facts() {
    echo os=linux
    # shellcheck disable=SC1091 # The file is the device's.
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

# A folder that only has a module's name, such as a clone of its sources in the home folder, does not count.
python_facts() {
    "$python" -c 'import importlib.util as u, sys
sys.path = [folder for folder in sys.path if folder]
print("python=Python " + sys.version.split()[0])
print("modules=" + " ".join(name for name in sys.argv[1].split() if getattr(u.find_spec(name), "has_location", 0)))' "$modules"
}

facts() {
    echo "workdir=$workdir"
    echo "uid=$(id -u)"
    # shellcheck disable=SC2046 # Its three words are wanted apart.
    set -- $(uname -srm)
    echo "kernel=$2"
    echo "machine=$3"
    if [ -x /system/bin/getprop ]; then
        android_facts
    elif [ "$1" = Darwin ]; then
        macos_facts
    else
        linux_facts
    fi
    from_list compatible /proc/device-tree/compatible || from_list compatible /sys/firmware/devicetree/base/compatible
    found=
    for node in $nodes; do [ -e "$node" ] && found="$found $node"; done
    echo "nodes=$found"
    [ -r /proc/cpuinfo ] && hardware_facts
    try_tools
    python_facts || echo "python=$("$python" -V 2>&1)"
    echo end=end
}

facts </dev/null 2>/dev/null
