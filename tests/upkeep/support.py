"""What the tests of looking after devices share."""

import json

PASSWORD = " s3cret 'pa$$\\n\" %s word"
SETTINGS = b"""#!/system/bin/sh
file=/data/local/tmp/settings/$2.$3
case $1 in
get) cat $file 2>/dev/null || echo null ;;
put) echo "$4" >$file ;;
delete) rm -f $file ;;
*) exit 255 ;;
esac
"""


def executed(project, *args, status=0):
    done = project.orch("exec", "--json", *args)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout)["results"]


def diary(device):
    """The words that `note` has left on a device."""
    path = device.home / "diary"
    return path.read_text().split() if path.exists() else []


def note(device, word):
    return f"echo {word} >>{'/data/local/tmp' if device.kind == 'android' else '~'}/diary"


def with_keys(device, **keys):
    return {device.kind: {**device.entry, **keys}}
