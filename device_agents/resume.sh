# Taking up a push that the link cut short. Functions only: cache.sh and the host each add the calls that they need.
# Both put remove.sh and owned.sh in front.
#
# A push unpacks into incoming/orch-PID, which stays if its stream ends early. Every process that works there has the same
# ORCH_PUSH in its environment, RUN.DEVICE.TOKEN, and the folder's .mark repeats it.
# shellcheck disable=SC2154 # The host sets $hasher.

# A file comes in parts if it is too large for the device's tar, or if its start is here already. In a tree, the parts
# are named after a link to their file. Each is removed as soon as it has been appended.
join_parts() {
    for part in *.part-* *.t/*.part-*; do
        [ -e "$part" ] || continue
        whole=${part%.part-*}
        [ ! -e "$whole" ] || [ -w "$whole" ] || chmod 644 "$whole" || return
        cat "$part" >>"$whole" || return
        case $part in *-last)
            case $whole in *.x) mode=555 ;; *) mode=444 ;; esac
            chmod $mode "$whole" && touch -r "$part" "$whole" || return
            ;;
        esac
        rm -f "$part" || return
    done
    for link in *.t/cut*; do [ ! -h "$link" ] || rm -f "$link"; done
}

# Removes whatever was kept from an earlier push and does not have the hash that the host has listed for it.
# A cut may have come before tar dated a whole file, so those are dated again.
# shellcheck disable=SC2094 # Nothing writes to the list.
check_kept() {
    if [ -s .kept-files ]; then
        sed 's/.* //' .kept-files | xargs touch -r complete
        sed 's/.* //' .kept-files | xargs "$hasher" | while read -r wanted name <&3; do
            read -r found _
            [ "$found" = "$wanted" ] || rm -f "$name"
        done 3<.kept-files
    fi
    [ -s .kept-trees ] || return 0
    while read -r wanted name; do
        found=$(cd "$name" && has_its_dates && hash_of_files) </dev/null
        [ "${found%% *}" = "$wanted" ] || rm -rf "$name"
    done <.kept-trees
}

processes_with() {
    grep -l "$1" /proc/[0-9]*/environ
}

# A link that died in silence leaves tar waiting for ever. Any later step ends by itself, and is worth the wait.
wait_for_push() {
    while [ -n "$(processes_with "ORCH_PUSH=$1")" ]; do
        for path in $(processes_with "ORCH_UNPACKING=$1"); do
            path=${path#/proc/}
            kill -KILL "${path%/environ}"
        done
        sleep 0.1 || sleep 1
    done
}

# Whether the folder $1 is a push that nothing works on any more. The run's other devices may be this same machine.
is_abandoned() {
    is_push "$1" || return
    if read -r mark <"$1/.mark"; then
        case $mark in "${ORCH_PUSH%.*}".*) ;; "${ORCH_PUSH%%.*}".*) return 1 ;; esac
        [ "$mark" = "$ORCH_PUSH" ] || wait_for_push "$mark"
    elif kill -0 "${1#orch-}"; then
        return 1
    fi
    [ -d "$1" ] # It may have finished meanwhile.
} </dev/null 2>/dev/null

# Prints how many of a tree's files have begun to arrive, and the last of those. They arrive in the order of the list.
# shellcheck disable=SC1091,SC2012,SC2317,SC2329 # The script calls the function. Only the first line of ls is used.
describe_kept_tree() (
    cd "$1" && [ -d tree ] || exit
    count=0
    each() {
        for name; do
            [ -f "$name" ] || return
            count=$((count + 1)) last=$name
        done
    }
    . ./files
    [ $count = 0 ] || LC_ALL=C ls -lnd "$last" | LC_ALL=C sed -n "1s/^\([-0-9A-Za-z.+@ ]*\).*/kept $1 $count \1 ./p"
)

# Runs in the workdir. Describes what one abandoned push holds, less the entries in the arguments, and removes the rest.
# shellcheck disable=SC2012 # The names are hashes.
survey_pushes() (
    unset TIME_STYLE BLOCK_SIZE BLOCKSIZE LS_BLOCK_SIZE QUOTING_STYLE CLICOLOR_FORCE
    cd incoming || exit 0
    kept=
    for push in *; do
        is_abandoned "$push" || continue
        if [ -z "$kept" ] && [ -s "$push/.mark" ] && echo "$ORCH_PUSH" >"$push/.mark" && (cd "$push" && join_parts); then
            kept=$push
        else
            remove "$push"
        fi
    done
    [ -n "$kept" ] && cd "$kept" || exit 0
    rm -f complete .kept-files .kept-trees
    for name; do rm -rf "./$name"; done
    echo "kept-in $kept"
    LC_ALL=C ls -ln | sed -n 's/^\(.*\) \([0-9a-f]\{32\}[.xt]*\)$/kept \2 1 \1 ./p'
    for tree in *.t; do [ ! -d "$tree" ] || describe_kept_tree "$tree"; done
    exit 0
) </dev/null 2>/dev/null

# Runs in the workdir. Prints the name of each abandoned push that it removes.
discard_pushes() (
    cd incoming || exit 0
    for push in *; do is_abandoned "$push" && remove "$push" && [ ! -e "$push" ] && echo "$push"; done
    exit 0
) </dev/null 2>/dev/null
