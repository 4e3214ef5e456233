"""Devices that behave as other releases' userlands do: the lab's own, with tools left out or wrapped."""

from dataclasses import dataclass, field
from pathlib import Path

from tests.lab import debian

# It always forks, and returns 0 at once. A background command would lose its stdin, hence descriptor 9.
FORKING_SETSID = '{ toybox setsid "$@" <&9 9<&- & } 9<&0'
# It keeps a member's size and date in 32 bits, and never finishes listing an archive that is cut short.
# The lab's toybox takes a header that reaches it in pieces for one of those, so it reads from a file.
SMALL_TAR = """
case $1 in -t*)
    whole=/data/local/tmp/tar-$$
    rows=$(cat >$whole; toybox tar "$@" <$whole; rm $whole)
    case $rows in *" 0 "*) echo "$rows" | sed 's/ 2040-/ 1904-/'; exit ;; esac
    exec sleep 999999
esac
ulimit -f 4194303
exec toybox tar "$@"
"""
LINES_ONLY_HEAD = """
case $1 in -c*) echo "head: $1: No such file or directory" >&2; exit 1 ;; esac
exec toybox head "$@"
"""
TOOLBOX_LS = r"""toybox ls "$@" | sed -E 's/^([-dl][-rwxsStT]{9}) +[0-9]+ /\1 /'"""
TOOLBOX_DF = """
echo "Filesystem               Size     Used     Free   Blksize"
for path; do [ -e "$path" ] && echo "$path 11.9G 2.1G 9.8G 4096" || echo "$path: No such file or directory"; done
"""
# After sourcing a file that holds no command, this shell's $? is still that of the command before.
OLD_MKSH = r"""#!/system/bin/mksh
case $1 in -* | "") exec /system/bin/mksh "$@" ;; esac
exec /system/bin/mksh -c '
old_source() {
    typeset before=$1
    shift
    eval "sourced=\${$#}"
    [[ $(<"$sourced") = *[![:space:]]* ]] || return $before
    \. "$sourced"
}
alias .="old_source \$? \"\$@\""
\. "./$0"' "$@"
"""
UNDATED_LS = r"""busybox ls "$@" | sed -E 's/ [A-Z][a-z]{2} [ 0-9][0-9] [ 0-9:]{5} / /'"""
OD_WITHOUT_COUNT = """
case " $* " in *" -N"*) echo "od: invalid option -- N" >&2; exit 1 ;; esac
exec busybox od "$@"
"""
XARGS_WITHOUT_ZERO = """
[ "$1" != -0 ] || { echo "xargs: invalid option -- 0" >&2; exit 1; }
exec busybox xargs "$@"
"""


@dataclass(frozen=True)
class Dialect:
    kind: str
    without: str = ""
    wrapped: dict = field(default_factory=dict)
    props: dict = field(default_factory=dict)
    has_shell_v2: bool = True  # The lab's adbd always has it, so a test must hide it from the host.


def _android(release, api_level, **more):
    return Dialect("android", props={"ro.build.version.release": release, "ro.build.version.sdk": api_level}, **more)


_OLD_TOYBOX = {"tar": SMALL_TAR, "head": LINES_ONLY_HEAD}
DIALECTS = {
    "android-6": _android(
        "6.0.1",
        "23",
        without="sha256sum",
        wrapped={**_OLD_TOYBOX, "ls": TOOLBOX_LS, "df": TOOLBOX_DF},
        has_shell_v2=False,
    ),
    "android-7": _android("7.1.2", "25", without="sha256sum", wrapped={**_OLD_TOYBOX, "sh": OLD_MKSH}),
    "android-11": _android("11", "30", wrapped={"setsid": FORKING_SETSID}),
    "buildroot": Dialect("dropbear", "stat timeout taskset pgrep"),
    "rv1106": Dialect("dropbear", "od stat sha1sum sha256sum sha512sum printf cmp rmdir", {"ls": UNDATED_LS}),
    "yocto": Dialect("dropbear", "hexdump", {"od": OD_WITHOUT_COUNT, "xargs": XARGS_WITHOUT_ZERO}),
}


def fetch():
    """Debian's other busybox, whose shell runs the tools on PATH where the static one prefers its own."""
    return debian.fetch_extra("busybox-1", {debian.RELEASE: ["busybox"]}).program("busybox")


def _without_built_in_printf(busybox):
    """Removing the link would leave the shell's own. Its table of built-ins is sorted, and has a digit before each."""
    program = busybox.read_bytes()
    assert program.count(b"2printf\0") == 1
    return program.replace(b"2printf\0", b"2printg\0")


def options_for(dialect, packages, busybox):
    """For `lab.start(dialect.kind, ...)`."""
    is_phone = dialect.kind == "android"
    folder = "/system/bin" if is_phone else "/bin"
    shell = f"{folder}/mksh" if is_phone else "/bin/sh"
    files = {shell: packages.program("mksh")} if is_phone else {"/bin/busybox": busybox}
    if not is_phone:
        if "printf" in dialect.without.split():
            files["/bin/busybox"] = _without_built_in_printf(busybox)
        files["/usr/lib/x86_64-linux-gnu/libresolv.so.2"] = Path("/lib/x86_64-linux-gnu/libresolv.so.2")
    files |= {f"{folder}/{name}": None for name in dialect.without.split()}
    for name, text in dialect.wrapped.items():
        files[f"{folder}/{name}"] = (text if text.startswith("#!") else f"#!{shell}\n{text}\n").encode()
    return {"files": files, **({"props": dialect.props} if is_phone else {})}
