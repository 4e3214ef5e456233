"""A large file goes to a device and comes back, over a slow link that keeps being cut and over one that does not."""

import filecmp
import json
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from benchmarks.orchestration.rig import ORCH
from tests.lab.bad_link import BadLink

BYTES_PER_S = 10**6
CUT_EVERY_S = 20
KINDS = {"ssh": "openssh", "adb": "android"}


def cut_link(rig):
    """The four runs go at once, each with its own device and link, since they mostly wait."""
    data = rig.folder / "there-and-back"
    data.write_bytes(random.Random(0).randbytes(100 * 10**6))
    book = rig.folder / "cut-link.book"
    book.write_text(json.dumps({"jobs": {"job": {"files": data.name, "command": "true", "collect": data.name}}}))

    def run(device, every_s):
        with closing(BadLink(device, rig.folder, rate=BYTES_PER_S, every_s=every_s)) as link:
            store = rig.folder / f"store-{link.port}"
            inventory = store.with_suffix(".lab")
            inventory.write_text(json.dumps({"devices": {"device": {**link.entry, "retries": 0}}}))
            seconds = rig.time(f"{ORCH} run {book} --inventory {inventory} --store {store}").seconds
        (collected,) = store.glob(f"runs/*/*/{data.name}")
        assert filecmp.cmp(data, collected, shallow=False)
        return seconds, link.cuts

    with ThreadPoolExecutor(2 * len(KINDS)) as pool:
        runs = {
            name: [pool.submit(run, rig.lab.start(kind), every_s) for every_s in (CUT_EVERY_S, None)]
            for name, kind in KINDS.items()
        }
    for name, pair in runs.items():
        (cut, cuts), (uncut, _) = (one.result() for one in pair)
        case = f"100 MB each way over {name} at 1 MB/s, cut every {CUT_EVERY_S} s, against no cuts"
        yield case, f"{cut:.0f} s / {uncut:.0f} s; {cuts} cuts", cut / uncut, 1.5
