# Tells what orch made on a device from all else, since a workdir may be any folder. Functions only.

hex4='[0-9a-f][0-9a-f][0-9a-f][0-9a-f]'
hex8=$hex4$hex4

# A job's folder is named RUN.DEVICE.TOKEN. It lacks .orch only if staging or removing it was cut short.
# shellcheck disable=SC2254 # The variables are patterns.
is_job() {
    [ -d "$1" ] && [ ! -h "$1" ] || return
    case ${1##*/} in
    $hex8-$hex4??-$hex4??.$hex8.$hex8 | replay-$hex8.$hex8.$hex8) ;;
    *.$hex8.$hex8) [ -d "$1/.orch" ] ;;
    *) return 1 ;;
    esac
}

# A push is unpacked in a folder named orch-PID. The first release used the bare pid, so there the files must tell.
# shellcheck disable=SC2254 # The variables are patterns.
is_push() {
    [ -d "$1" ] && [ ! -h "$1" ] || return
    pusher=${1##*/}
    pusher=${pusher#orch-}
    case $pusher in '' | *[!0-9]*) return 1 ;; esac
    for pushed in "$1"/* "$1"/.[!.]*; do
        case ${pushed##*/} in
        $hex8$hex8$hex8$hex8 | $hex8$hex8$hex8$hex8.[xt] | $hex8$hex8$hex8$hex8*.part-* | complete | '.[!.]*') ;;
        .mark | .kept-files | .kept-trees) ;;
        '*') [ "${1##*/}" != "$pusher" ] || return ;;
        *) return 1 ;;
        esac
    done
}

# leftovers WORKDIR CALL. Calls it with each job's folder and each unfinished push.
leftovers() {
    for left in "$1"/jobs/*; do ! is_job "$left" || "$2" "$left"; done
    for left in "$1"/incoming/*; do ! is_push "$left" || "$2" "$left"; done
}
