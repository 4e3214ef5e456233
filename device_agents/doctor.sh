# Prints, as key=value lines, what `orch doctor` needs to know. The host sets $workdir, $python and $modules first.
# It leaves nothing behind but the workdir.
# shellcheck disable=SC2154 # The host sets those variables.

examine() {
    for tool in tar ls xargs mv cp rm mkdir sed grep sleep cat tail env; do
        command -v $tool >/dev/null || echo "lacks=$tool"
    done
    command -v setsid >/dev/null || [ ! -d /proc/self ] || echo "would_use=setsid"
    command -v sha256sum >/dev/null || command -v shasum >/dev/null || echo "would_use=sha256sum"

    trial=$workdir/doctor-$$
    if ! mkdir -p "$trial" || ! printf '#!%s\nexit 0\n' "$(command -v sh)" >"$trial/program"; then
        echo "workdir=cannot be written to"
    elif ! ln -s program "$trial/link"; then
        echo "workdir=cannot hold symbolic links"
    elif ! chmod +x "$trial/program" || ! "$trial/link"; then
        echo "workdir=cannot run programs"
    fi
    rm -rf "$trial"
    df -Pk "$workdir" | sed -n '$s/^/df /p'

    "$python" -c 'import importlib.util as u, sys
for name in sys.argv[1].split():
    if u.find_spec(name): print("engine=" + name)' "$modules"
}

examine </dev/null 2>/dev/null
