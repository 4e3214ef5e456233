# The device's file cache, in which each file or tree is named by its content. Runs in a job's folder.
# The host puts remove.sh and owned.sh in front.
#
#   cache.sh list [verify]      describe the free space, and what .orch/needs and .orch/trees name
#   cache.sh unchanged FOLDER   replace that earlier job's folder, and succeed if all is still as its seal describes it
#   cache.sh receive [verify]   add the files in the tar stream on stdin to those in incoming/$ORCH_KEPT, then list
#   cache.sh trim               shorten the log of uses
set -u
: "${ls_dates:?}" "${ls_mask?}" "${describe_by:?}" "${hasher?}" # The host sets these, from what the device's tools can do.
cache=../../cache
incoming=../../incoming
used=../../state/used # Jobs add the names of their files here, which gives the order to evict them in.
# Not every busybox has stat, so ls describes the files. These variables would change what it prints.
unset TIME_STYLE BLOCK_SIZE BLOCKSIZE LS_BLOCK_SIZE QUOTING_STYLE CLICOLOR_FORCE

note_use() {
    [ -d ../../state ] || mkdir ../../state
    cat .orch/needs .orch/trees >>$used
} 2>/dev/null

# Passes on the names of the files that are as old as $1, which was unpacked with the same date as they were.
as_old_as() {
    while read -r name; do
        # shellcheck disable=SC3013 # Every shell that a device has knows these tests.
        [ "$name" -nt "$1" ] || [ "$name" -ot "$1" ] || [ ! -e "$name" ] || echo "$name"
    done
}

# The functions down to list_trees run in a tree's entry. It holds the tree itself, its size, a script that passes
# the names of its files to `each`, and a seal: what `describe` printed when it arrived.

# Leaves out what can change by itself: counts of blocks, and the dates that tar does not set.
describe() {
    if [ "$describe_by" = find ]; then # This is several times as fast as toybox's ls.
        find tree -type f -printf '%m %s %T@ %p\n' -o -printf '%p %l\n'
        return
    fi
    # Without -q, toybox prints different bytes each time for a name that is not ASCII.
    # shellcheck disable=SC2012 # This device's find cannot do it.
    TZ=UTC0 LC_ALL=C ls "-lnaR$ls_mask" tree | LC_ALL=C sed '/^-/b
/^tree/b
/^l/!d
s/^.* \([^ ]* -> \)/\1/'
}

# shellcheck disable=SC1091,SC2317,SC2329,SC3013 # The script calls the function. Every shell knows these tests.
has_its_dates() (
    each() {
        for name; do
            [ -f "$name" ] && [ ! "$name" -nt files ] && [ ! "$name" -ot files ] || return
        done
    }
    . ./files
)

# Going through the files in the shell is slower, so it is left for an ls that shows no dates or cannot descend.
is_intact() {
    [ -f seal ] && [ "$(describe)" = "$(cat seal)" ] || return
    [ "$describe_by" = find ] || { [ "$ls_dates" = yes ] && [ -s seal ]; } || has_its_dates
}

# shellcheck disable=SC1091,SC2317,SC2329 # The script calls the function.
hash_of_files() (
    each() { "$hasher" "$@"; }
    . ./files | LC_ALL=C sed -n 's/^\\*\([0-9a-f]*\)  tree\/.*/\1/p' | "$hasher"
)

# A damaged tree is removed at once, since the device may have no room for both it and its replacement.
list_trees() {
    while read -r tree; do
        if ! (cd "$tree" && is_intact) </dev/null; then
            remove "$tree"
        elif [ "$1" = verify ]; then
            hash=$(cd "$tree" && hash_of_files </dev/null)
            echo "${hash%% *} $tree"
        else
            echo "intact $tree"
        fi
    done
}

# xargs must read from a pipe. Busybox runs ls in a fork of xargs, which on exit moves their shared place in a file
# back to what it had not yet read. xargs then reads some names twice, and can join two into one.
# shellcheck disable=SC2002,SC2094 # The pipe is needed, and nothing writes to the file.
list_files() {
    if [ "$1" = verify ]; then
        cat "$needs" | xargs "$hasher"
    elif [ "$ls_dates" = yes ]; then
        cat "$needs" | LC_ALL=C xargs ls -lnd
    else
        as_old_as "$needs" <"$needs" | LC_ALL=C xargs ls -lnd
    fi
}

# The functions down to `follow` deal with a job's seal, which describes what the next job may use without the host's
# looking at it. The scripts .orch/cached and .orch/reusable pass the names of those files and folders to `each`.

# shellcheck disable=SC1091,SC2317,SC2329 # The script calls the function.
describe_cached() {
    [ -s .orch/needs ] || return 0
    job=$PWD needs=$PWD/.orch/needs
    each() { find "$@" -maxdepth 0 -printf '%m %s %T@ %p\n'; }
    cd $cache || return
    if [ "$describe_by" = find ]; then . "$job/.orch/cached"; else list_files dates; fi
    described=$?
    cd "$job" && return $described
}

# Only links and folders pass from job to job. Every plain file goes, since copy.sh makes the job's own anew.
# shellcheck disable=SC1091,SC2317,SC2329 # The script calls the function.
sweep_reusable() {
    each() { find "$@" -type f -delete -o -printf '%M %p %l\n'; }
    . ./.orch/reusable
}

seal_job() {
    { sweep_reusable && describe_cached; } >.orch/seal
} 2>/dev/null

# shellcheck disable=SC1091,SC2317,SC2329 # The script calls the function.
take_reusable() {
    from=$1
    each() {
        for name; do
            shift
            set -- "$@" "$from/$name"
        done
        mv "$@" .
    }
    . ./.orch/reusable
}

seal_matches_stdin() {
    if command -v cmp >/dev/null; then cmp -s .orch/seal -; else [ "$(cat .orch/seal)" = "$(cat)" ]; fi
}

trees_are_intact() {
    [ -s .orch/trees ] || return 0
    while read -r tree; do (cd "$cache/$tree" && is_intact) </dev/null || return; done <.orch/trees
}

# The job before has noted the use of these files.
follow() {
    [ ! -h "$1" ] && [ -f "$1/.orch/seal" ] && exec <"$1/.orch/seal" && take_reusable "$1" || return
    remove "$1" &
    seal_job && seal_matches_stdin && trees_are_intact
    is_unchanged=$?
    wait
    return $is_unchanged
}

# The seal is made first, so the host's check of the listing vouches for it too.
list() (
    [ "${1:-}" = verify ] || seal_job
    needs=$PWD/.orch/needs
    trees=$PWD/.orch/trees
    [ -d $cache ] || mkdir -p $cache
    cd $cache || exit
    exec 2>/dev/null
    [ ! -s "$needs" ] || list_files "${1:-}" # With no names, xargs would still run ls.
    [ ! -s "$trees" ] || list_trees "${1:-}" <"$trees"
    exit 0
)

# Checks and seals each tree that has arrived, and clears its place in the cache.
seal_trees() {
    for tree in *.t; do
        [ -d "$tree" ] || return 0
        (cd "$tree" && has_its_dates) || { echo "tar did not unpack all the files of a tree" >&2 && return 1; }
        (cd "$tree" && describe >seal) && remove "${cache:?}/$tree" || return
    done
}

# Files are unpacked aside, and enter the cache only if the stream's last member arrived. Else they stay for resume.sh.
receive() (
    # shellcheck disable=SC1091 # It exists only in a job's folder.
    . ./.orch/resume.sh
    push=$incoming/orch-$$
    if [ "$ORCH_KEPT" != orch-$$ ]; then
        ! is_push $push || remove $push
        [ ! -e $push ] || { echo "incoming/orch-$$ is in the way" >&2 && exit 1; }
        [ -z "$ORCH_KEPT" ] || mv "$incoming/$ORCH_KEPT" $push
    fi
    mkdir -p $push && cd $push && echo "$ORCH_PUSH" >.mark || exit
    trap : HUP PIPE TERM # These end tar alone, since mksh can skip an EXIT trap when one arrives as it exits.
    # GNU tar would move only 10 kB at a time.
    ORCH_UNPACKING=$ORCH_PUSH TAR_OPTIONS='-B -b 256' tar -xof - && [ -e complete ] || exit
    trap '' HUP PIPE TERM # The rest needs no link, and may take longer than one lasts.
    # shellcheck disable=SC2011,SC2016 # The names are hashes, and the inner shell expands its own arguments.
    join_parts && check_kept && seal_trees && rm complete &&
        ls | xargs sh -c '[ $# = 0 ] || mv -f "$@" "$0"' $cache
    status=$?
    cd .. && rm -rf orch-$$
    exit $status
)

case $1 in
list)
    note_use
    list "${2:-}" || exit
    df -Pk . 2>/dev/null | sed -n '$s/^/df /p'
    ;;
unchanged) follow "$2" ;;
receive) receive && list "${2:-}" && du -sk $cache | sed 's/^/du /' ;;
trim) tail -n 50000 $used >$used.new && mv $used.new $used ;;
esac
