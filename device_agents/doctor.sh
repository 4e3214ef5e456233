# Prints, as key=value lines, what `orch doctor` needs to know. The host sets $workdir first.
# It leaves nothing behind but the workdir.
# shellcheck disable=SC2154 # The host sets those variables.

examine() {
    # A standalone busybox shell gives no path for itself.
    shell=$(command -v sh)
    [ -r "$shell" ] || shell=/bin/sh
    trial=$workdir/doctor-$$
    while [ -e "$trial" ] || [ -h "$trial" ]; do trial=$trial-; done # What is there already is not ours to remove.
    if ! mkdir -p "$trial" || ! echo "#!$shell" >"$trial/program"; then
        echo "workdir=cannot be written to"
    elif ! ln -s program "$trial/link" && type ln >/dev/null; then
        echo "workdir=cannot hold symbolic links"
    elif ! chmod +x "$trial/program" || ! "$trial/program"; then
        echo "workdir=cannot run programs"
    fi
    rm -rf "$trial"
    df -Pk "$workdir" | sed -n '$s/^/df /p'
}

examine </dev/null 2>/dev/null
