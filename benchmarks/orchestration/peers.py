"""What people do without orch. Each is one shell command, and most push the bundle, run it and pull a file."""

import json
import subprocess
from contextlib import contextmanager

RUN = "cd work && sh bundle/run.sh"


def _options(board):
    key, known = board.entry["identity_file"], board.entry["known_hosts"]
    return f"-F /dev/null -o Port={board.port} -o User=lab -i {key} -o UserKnownHostsFile={known}"


def in_parallel(recipe, boards, bundle):
    starts = [f"({recipe(board, bundle)}) & job{number}=$!" for number, board in enumerate(boards)]
    return "\n".join([*starts, *(f"wait $job{number}" for number in range(len(boards)))])


def shell_recipe(board, bundle):
    ssh, scp = f"ssh {_options(board)} 127.0.0.1", f"scp -q {_options(board)}"
    steps = [f"{ssh} 'rm -rf work; mkdir work'", f"{scp} -r {bundle} 127.0.0.1:work/", f"{ssh} '{RUN}'"]
    return " && ".join([*steps, f"{scp} 127.0.0.1:work/out.txt {board.name}.txt"])


def rsync(board, bundle, flags=""):
    ssh = f"ssh {_options(board)}"
    copy = f"rsync -a {flags} -e '{ssh}'"
    return (
        f"{copy} {bundle} 127.0.0.1:work/ && {ssh} 127.0.0.1 '{RUN}' && {copy} 127.0.0.1:work/out.txt {board.name}.txt"
    )


@contextmanager
def open_connection(board, folder):
    """Gives an ssh command line that shares one connection, and fails rather than make another."""
    ssh = f"ssh {_options(board)} -S {folder}/shared"
    subprocess.run(f"{ssh} -M -N -f 127.0.0.1", shell=True, check=True)
    try:
        yield f"{ssh} -o ProxyCommand=false 127.0.0.1"
    finally:
        subprocess.run(f"{ssh} -q -O exit 127.0.0.1", shell=True, check=False)


def listings(ssh, count):
    return f"for n in $(seq {count}); do {ssh} ls -ln work/bundle; done"


def jobs_alone(bundle, jobs):
    return f"cd {bundle.parent}; for n in $(seq {jobs}); do sh bundle/run.sh; done"


def adb_loop(adb, bundle, jobs):
    work = "/data/local/tmp/work"
    run = f'{adb} shell "cd {work} && N=$n sh bundle/run.sh"'
    job = f"{adb} push --sync {bundle} {work}/; {run}; {adb} pull {work}/out.txt"
    return f"{adb} shell mkdir -p {work}; for n in $(seq {jobs}); do {job}; done"


def ansible(program, boards, bundle, folder):
    """With pipelining, one fork for each device, and an archive that was made beforehand."""
    hosts = {
        board.name: {
            "ansible_host": "127.0.0.1",
            "ansible_ssh_common_args": _options(board),
            "ansible_python_interpreter": board.entry["python"],
            "ansible_remote_tmp": f"{board.home}/.ansible",
            "work": f"{board.home}/work",
        }
        for board in boards
    }
    tasks = [
        {"file": {"path": "{{ work }}", "state": "directory"}},
        {"unarchive": {"src": f"{bundle}.tar", "dest": "{{ work }}", "extra_opts": ["--no-same-owner"]}},
        {"command": {"cmd": "sh bundle/run.sh", "chdir": "{{ work }}"}},
        {"fetch": {"src": "{{ work }}/out.txt", "dest": "fetched"}},
    ]
    (folder / "hosts.json").write_text(json.dumps({"all": {"hosts": hosts}}))
    (folder / "play.json").write_text(json.dumps([{"hosts": "all", "gather_facts": False, "tasks": tasks}]))
    settings = "LC_ALL=C.UTF-8 ANSIBLE_PIPELINING=1 ANSIBLE_SSH_ARGS='-o ControlMaster=auto -o ControlPersist=2s'"
    return f"{settings} ANSIBLE_SSH_CONTROL_PATH='{folder}/%%p' {program} -f {len(boards)} -i hosts.json play.json"
