# Lets a user's command line call sudo with no terminal. The password arrives on stdin, and is never exported.
IFS= read -r orch_password

# Only a built-in may see the password, since arguments are public. mksh has no printf, and nor has a small busybox.
orch_say_password() {
    if [ "$(command -v printf)" = printf ]; then
        printf '%s\n' "$orch_password"
    elif [ -n "${KSH_VERSION:-}" ]; then
        print -r -- "$orch_password"
    else
        echo "$orch_password"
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
