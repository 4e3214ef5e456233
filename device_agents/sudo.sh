# Lets a user's command line call sudo with no terminal. The password arrives on stdin, quoted as one shell word.
# It is kept in a function's body, since a bare `set` in the line would print any variable.
IFS= read -r orch_quoted
eval "orch_say_password() { orch_say $orch_quoted; }"
unset orch_quoted

# Only a built-in may see the password, since arguments are public. mksh has no printf, and nor has a small busybox.
orch_say() {
    if [ "$(command -v printf)" = printf ]; then
        printf '%s\n' "$1"
    elif [ -n "${KSH_VERSION:-}" ]; then
        print -r -- "$1"
    else
        echo "$1"
    fi
}

# The password goes to a sudo that runs nothing. Sent along with the command, it would become that command's input
# whenever sudo did not ask for it. sudo remembers it for one parent process, so the last line keeps this shell alive.
sudo() (
    set +x
    orch_say_password | command sudo -S -p '' -v || exit
    command sudo -n "$@"
    exit $?
)
