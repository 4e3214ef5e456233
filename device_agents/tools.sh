# What the device's own tools and file systems can do. Functions only: other scripts call those that they need.
# The host sets $wanted and $late_header for try_tools, $dump_by for dump, and $workdir for mounts.
# shellcheck disable=SC2154 # The host sets those variables.

# Prints a line as it is. Some shells' echo expands backslashes, but not that of a busybox that has no printf.
say() {
    if [ -n "${KSH_VERSION:-}" ]; then print -r -- "$1"; else printf '%s\n' "$1" 2>/dev/null || echo "$1"; fi
}

# Prints a file's first 20 bytes in octal.
dump() {
    case $dump_by in
    od) od -b -N 20 "$1" ;;
    dd) dd "if=$1" bs=20 count=1 | od -b ;;
    hexdump) hexdump -b -n 20 "$1" ;;
    esac
}

# The workdir may not exist yet. It will be on the same file system as its nearest parent that does.
mounts() {
    while [ -n "$workdir" ] && [ ! -d "$workdir" ] && [ "$workdir" != "${workdir%/*}" ]; do workdir=${workdir%/*}; done
    echo "workdir=$(cd "$workdir/" && pwd -P)"
    sed 's/^/mount=/' /proc/mounts
}

# shellcheck disable=SC2059,SC3037 # The text is all escapes. Each shell that may lack printf has this echo.
expand_octal() {
    printf "$1" || echo -ne "$(say "$1" | sed 's/\\/\\0/g')"
}

# Each tool is tried as the scripts use it, since its name and version say little about how it was built.
try_tools() {
    lacks=
    for tool in $wanted; do type "$tool" >/dev/null || lacks="$lacks $tool"; done
    echo "lacks=$lacks"
    setsid sh -c 'exit 7' &
    wait $!
    echo "setsid_status=$?"
    echo "head_bytes=$(echo ab | head -c 1)"
    echo "ls_row=$(LC_ALL=C ls -lnd /)"
    echo "ls_masked=$(ls -dq /)"
    echo "find_row=$(find / -maxdepth 0 -printf '%m %s %T@ %p%l')"
    echo "tar_row=$(expand_octal "$late_header" | tar -tvf -)"

    # A standalone busybox shell gives no path for itself.
    shell=$(command -v sh)
    [ -r "$shell" ] || shell=/bin/sh
    for dump_by in od dd hexdump none; do
        header=$(dump "$shell")
        [ -n "$header" ] && break
    done
    echo "dump_by=$dump_by"
    # shellcheck disable=SC2086 # Splitting puts the dump on one line.
    echo elf_header= $header
}
