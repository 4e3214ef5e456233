# Prints what a job's programs would find on the device, as key=value lines. It changes nothing.
# The host puts tools.sh in front, and sets these first, with one item on each line of a list:
#
#   $environment                  the job's setup and variables, to be run in the folder $stand_in
#   $interpreters, $libraries     what to look for, the latter also in the folders of $run_path
#   $versioned                    the libraries whose symbol versions ($version_pattern) matter
#   $nodes, $driver_command       the NPU driver's globs, and what prints its version
#   $workdir
# shellcheck disable=SC2154 # The host sets those variables.
newline='
'

say_each() {
    for item; do say "$item"; done
}

# The folders that an ld.so.conf names, and those of the files that it includes.
configured_folders() {
    [ -r "$1" ] && [ "$2" -lt 5 ] || return
    while IFS=' 	' read -r word rest || [ -n "$word" ]; do
        case $word in
        include) (cd "${1%/*}" && for file in $rest; do
            case $file in /*) ;; *) file=$PWD/$file ;; esac
            configured_folders "$file" $(($2 + 1))
        done) ;;
        /*) echo "$word" ;;
        esac
    done <"$1"
}

# Every folder that a loader may search. A folder too many can only let a job through, never refuse one.
search_path() {
    # shellcheck disable=SC2046,SC2086 # Both lists are split at colons.
    (IFS=: && say_each $library_path $(cat /etc/ld-musl-*.path))
    echo "$run_path"
    configured_folders /etc/ld.so.conf 0
    say_each /lib /lib32 /lib64 /lib/*-linux-* /usr/lib /usr/lib32 /usr/lib64 /usr/lib/*-linux-* /usr/local/lib
    # The shell user may not list /apex, but each one is a mount.
    apexes=$(sed -n 's|^[^ ]* \(/apex/[^ /]*\) .*|\1|p' /proc/mounts)
    for top in /system /system/vendor /system_ext /vendor /odm /product /apex/* $apexes; do
        say_each "$top"/lib "$top"/lib64 "$top"/lib*/bionic "$top"/lib*/egl "$top"/lib*/hw "$top"/lib*/vndk*
    done
}

# All of them or none, since a part would refuse a good program. Busybox's and toybox's grep stop at a NUL.
# A device with no printf has one of those, and rightly fails the trial.
symbol_versions() {
    if [ "$(printf 'a\000a\n' | grep -a -o a)" = "a${newline}a" ]; then
        LC_ALL=C grep -a -o -E "$version_pattern" "$1"
    else
        strings "$1" | grep -o -E "$version_pattern"
    fi
}

describe_library() {
    [ -f "$2" ] || return
    for earlier in $described; do [ "$earlier" -ef "$2" ] && return; done
    described=$described$newline$2
    versions=
    case $newline$versioned$newline in
    *"$newline$1$newline"*) versions=$(symbol_versions "$2" | sort -u) ;;
    esac
    # shellcheck disable=SC2027,SC2046,SC2086 # Splitting puts the dump and the versions on one line.
    echo "library=$1|"$(dump "$2")"|"$versions"|$2"
}

libraries() {
    folders=$(for folder in $(search_path); do [ -d "$folder" ] && echo "$folder"; done)
    # The cache also knows folders that were only ever named on ldconfig's command line.
    cached=$([ -r /etc/ld.so.cache ] && PATH=$PATH:/sbin:/usr/sbin ldconfig -p | sed -n 's/.* => //p')
    for name in $libraries; do
        described=
        case $name in /*) describe_library "$name" "$name" ;; esac
        for folder in $folders; do describe_library "$name" "$folder/$name"; done
        for path in $cached; do
            case $path in */"$name") describe_library "$name" "$path" ;; esac
        done
    done
}

driver() {
    set -f
    # shellcheck disable=SC2086 # The list is split, with globbing off.
    set -- $nodes
    set +f
    for pattern; do
        state=absent
        for node in $pattern; do
            [ -e "$node" ] && [ $state = absent ] && state=denied
            [ -r "$node" ] && [ -w "$node" ] && state=usable
        done
        echo "node=$state $pattern"
    done
    echo "driver=$(eval "$driver_command" | tail -n 1)"
}

survey() {
    cd "$stand_in" || return
    library_path=$(eval "$environment" >/dev/null && say "$LD_LIBRARY_PATH")
    IFS=$newline
    say "library_path=$library_path"
    echo "machine=$(uname -m)"
    # shellcheck disable=SC2046 # Splitting puts the names on one line.
    echo emulators=$(ls /proc/sys/fs/binfmt_misc)
    # shellcheck disable=SC2027,SC2046 # Splitting puts the dump on one line.
    for path in $interpreters; do [ -e "$path" ] && echo "interpreter="$(dump "$path")"|$path"; done
    for path in /system/bin/linker /system/bin/linker64 /lib/ld-*.so.[0-9] /lib64/ld-*.so.[0-9]; do
        [ -e "$path" ] && echo "loader=$path"
    done
    libraries
    driver
    mounts
    echo end=end
}

survey </dev/null 2>/dev/null
