# Prints one reading of heat, clocks and battery. It runs beside timed jobs, so it uses only shell built-ins.
#
#   sensors.sh [full]   "full" also asks Android's services, which costs a few processes

# Prints a label, and the first line of each of a folder's files, with "|" between them.
show() {
    line=$1 folder=$2
    shift 2
    [ -d "$folder" ] || return
    for file; do
        value=
        read -r value <"$folder/$file"
        line="$line|$value"
    done
    echo "$line"
}

# The supervisor sources this file, so it must neither exit nor redirect for good.
{
    show reading /proc uptime || echo "reading|"
    for zone in /sys/class/thermal/thermal_zone*; do show zone "$zone" type temp; done
    for cooler in /sys/class/thermal/cooling_device*; do show cooling "$cooler" type cur_state; done
    for policy in /sys/devices/system/cpu/cpufreq/policy*; do
        show "cpu|${policy##*/}" "$policy" scaling_cur_freq scaling_max_freq
    done
    for unit in /sys/class/devfreq/*; do show "devfreq|${unit##*/}" "$unit" cur_freq; done
    for supply in /sys/class/power_supply/*; do show supply "$supply" type capacity status scope present; done
    if [ "${1:-}" = full ] && command -v dumpsys >/dev/null; then
        { dumpsys thermalservice; dumpsys battery; } </dev/null |
            grep -E '^ *(Thermal Status|level|status|present):|^[[:space:]]*Temperature\{|^Current cooling|^Current temp' || :
    fi
} 2>/dev/null
