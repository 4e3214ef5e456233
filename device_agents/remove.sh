# Deletes folders that orch made, even if a job has made parts of them read-only. Functions only.
# The host also joins these lines into one, so a comment must start its line.

# Some toybox's chmod -R follows links, which would reach the cache and the user's own files.
unlock() {
    [ -d "$1" ] && [ ! -h "$1" ] && chmod 700 "$1" || return 0
    for inner in "$1"/* "$1"/.[!.]* "$1"/..?*; do unlock "$inner"; done
}

remove() {
    for doomed; do
        rm -rf "$doomed" 2>/dev/null
        [ ! -e "$doomed" ] || { unlock "$doomed" 2>/dev/null && rm -rf "$doomed"; }
    done
}
