# The device's file cache, in which each file is named by its content. Runs in a job's folder.
#
#   cache.sh list [verify]      describe the free space, and the cached files that .orch/needs names
#   cache.sh unchanged          succeed if those files are still just as .orch/listing describes them
#   cache.sh receive [verify]   add the files in the tar stream on stdin, then list
#   cache.sh trim               shorten the log of uses
set -u
: "${ls_dates:?}" "${hasher?}" # The host sets these, from what the device's tools can do.
cache=../../cache
incoming=../../incoming
used=../../state/used # Jobs add the names of their files here, which gives the order to evict them in.

note_use() {
    [ -d ../../state ] || mkdir ../../state
    cat .orch/needs >>$used
} 2>/dev/null

# Passes on the names of the files that are as old as $1, which was unpacked with the same date as they were.
as_old_as() {
    while read -r name; do
        # shellcheck disable=SC3013 # Every shell that a device has knows these tests.
        [ "$name" -nt "$1" ] || [ "$name" -ot "$1" ] || [ ! -e "$name" ] || echo "$name"
    done
}

list() (
    needs=$PWD/.orch/needs
    exec <"$needs"
    [ -d $cache ] || mkdir -p $cache
    [ -s "$needs" ] || exit 0 # xargs would still run ls.
    cd $cache || exit
    # Not every busybox has stat. These variables would change what ls prints.
    unset TIME_STYLE BLOCK_SIZE BLOCKSIZE LS_BLOCK_SIZE QUOTING_STYLE CLICOLOR_FORCE
    if [ "${1:-}" = verify ]; then
        xargs "$hasher"
    elif [ "$ls_dates" = yes ]; then
        LC_ALL=C xargs ls -lnd
    else
        as_old_as "$needs" | LC_ALL=C xargs ls -lnd
    fi 2>/dev/null
    exit 0
)

# A file too large for the device's tar comes in parts, each of which is removed as soon as it has been appended.
join_parts() {
    for part in *.part-*; do
        [ -e "$part" ] || return 0
        whole=${part%.part-*}
        cat "$part" >>"$whole" && rm -f "$part" || return
        case $part in *-last)
            case $whole in *.x) mode=555 ;; *) mode=444 ;; esac
            chmod $mode "$whole" && touch -r complete "$whole" || return
            ;;
        esac
    done
}

# Files are unpacked aside, and enter the cache only if the stream's last member arrived.
receive() (
    for old in "$incoming"/*; do
        [ -d "$old" ] && ! kill -0 "${old##*/}" 2>/dev/null && rm -rf "$old"
    done
    rm -rf "${incoming:?}/$$"
    mkdir -p $incoming/$$ && cd $incoming/$$ || exit
    trap : HUP PIPE TERM # These end tar alone, since mksh can skip an EXIT trap when one arrives as it exits.
    # GNU tar would move only 10 kB at a time.
    # shellcheck disable=SC2011,SC2016 # The names are hashes, and the inner shell expands its own arguments.
    TAR_OPTIONS='-B -b 256' tar -xof - && [ -e complete ] && join_parts && rm complete &&
        ls | xargs sh -c 'mv -f "$@" "$0"' $cache
    status=$?
    trap '' HUP PIPE TERM
    cd .. && rm -rf $$
    exit $status
)

case $1 in
list)
    note_use
    df -Pk . 2>/dev/null | sed -n '$s/^/df /p'
    list "${2:-}"
    ;;
unchanged) [ "$(list)" = "$(cat .orch/listing)" ] ;; # The job before has noted their use.
receive) receive && list "${2:-}" && du -sk $cache | sed 's/^/du /' ;;
trim) tail -n 50000 $used >$used.new && mv $used.new $used ;;
esac
