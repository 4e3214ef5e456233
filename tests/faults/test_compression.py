"""Pushes are compressed only where that pays, and survive what plain ones do."""

import hashlib
import math
import random
from types import SimpleNamespace

import pytest

from orchestrator.devices.remote import compression
from orchestrator.devices.remote.compression import time_link
from orchestrator.devices.remote.link import Link
from tests.faults.test_transfers import MB, PUSH, incoming, through
from tests.lab.dialects import Dialect
from tests.support import stdout_of

NOISE = random.Random(0).randbytes(6 * MB)
DATA = NOISE.translate(b"abcd" * 64)  # It shrinks to about a third.
ZCAT = "toybox zcat"


@pytest.fixture
def push(project, monkeypatch):
    """Pushes the data over a link that is taken to have this speed, and says how often it was timed."""

    def run(link, data=DATA, bytes_per_s=MB):
        timed = []
        monkeypatch.setattr(compression, "time_link", lambda *_: timed.append(1) or bytes_per_s)
        project.write("data", data)
        result = project.ok(PUSH, through(link))
        assert (stdout_of(result).split()[0], result.attempts) == (hashlib.md5(data).hexdigest(), [])
        return len(timed)

    return run


def test_a_slow_link_carries_fewer_bytes(push, openssh, bad_link):
    link = bad_link(openssh)
    assert (push(link), link.carried < len(DATA) / 2) == (1, True)


@pytest.mark.parametrize(
    ("name", "unpacker"), [("android", "zcat"), ("android-6", "zcat"), ("dropbear", "gzip -dc"), ("openssh", "-dc")]
)
def test_a_compressed_push_goes_on_after_each_cut(push, start_device, start_dialect, bad_link, caplog, name, unpacker):
    """Even compressed, the file is more than the link carries between two cuts."""
    caplog.set_level("DEBUG", "orch.commands")
    device = start_dialect(name) if "-" in name else start_device(name)
    assert (push(bad_link(device, every_bytes=1.3 * MB)), incoming(device)) == (1, [])
    pushes = [line for line in caplog.messages if "cache.sh receive" in line]
    assert (len(pushes) > 1, f"{unpacker} | " in pushes[0]) == (True, True)


def test_a_device_that_never_hears_of_the_cut_is_left_with_no_waiting_unpacker(push, start_device, bad_link):
    device = start_device("dropbear")
    link = bad_link(device, every_bytes=1.3 * MB, silent=True)
    push(link)
    assert (link.cuts > 0, [line for line in device.processes() if "gzip -dc" in line]) == (True, [])


def test_data_that_does_not_compress_costs_no_question(push, dropbear, bad_link):
    assert push(bad_link(dropbear), NOISE) == 0


def test_a_fast_link_gets_the_plain_bytes(push, dropbear, bad_link):
    link = bad_link(dropbear)
    assert (push(link, bytes_per_s=100 * MB), link.carried > len(DATA)) == (1, True)


@pytest.mark.parametrize(
    "zcat",
    [
        "exit 127",
        f"{ZCAT} | head -n 8",
        f"{ZCAT} | head -c 100000",
    ],
    ids=["absent", "reads only one frame", "fails during the push"],
)
def test_a_device_that_cannot_unpack_gets_the_plain_bytes(push, start_dialect, bad_link, zcat):
    device = start_dialect(Dialect("android", wrapped={"zcat": zcat}))
    link = bad_link(device)
    assert (push(link), link.carried > len(DATA), incoming(device)) == (1, True, [])


def test_no_question_about_compression_outlasts_a_silent_devices_stall(project, dropbear, bad_link, monkeypatch):
    stalls = {}
    run = Link.run

    def noting(self, command, **arguments):
        stalls[command] = arguments.get("stall")
        return run(self, command, **arguments)

    monkeypatch.setattr(Link, "run", noting)
    monkeypatch.setattr(compression, "time_link", lambda *arguments: min(time_link(*arguments), MB))
    project.write("data", DATA)
    project.ok(PUSH, through(bad_link(dropbear), stall=45))
    assert (stalls["cat >/dev/null"], stalls["gzip -dc || echo failed"]) == (45, 45)


@pytest.mark.parametrize("delays", [[], [1], [0, 1]], ids=["steady", "first delayed", "second delayed"])
def test_a_links_speed_leaves_out_what_any_command_costs(monkeypatch, delays):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    delays = iter(delays)

    def run(_command, stdin, timeout, stall):
        clock.now += 0.3 + next(delays, 0) + sum(map(len, stdin)) / (5 * MB)

    monkeypatch.setattr(compression, "time", clock)
    assert time_link(SimpleNamespace(run=run), 60) == pytest.approx(5 * MB, rel=0.01)


@pytest.mark.parametrize("codec", compression._CODECS[:2], ids=["zstd", "gzip"])
def test_the_piece_that_completes_a_push_has_a_frame_to_itself(codec):
    *_, last = codec.pack([DATA, b"small", b"complete"])
    assert last[-4:] == codec.compress(b"complete", codec.levels[0])[-4:]


def test_the_level_falls_only_once_the_link_has_taken_more_than_its_buffers_hold(monkeypatch):
    steps = []

    def slower_than_any_link(_codec, _block, step):
        steps.append(step)
        return bytes(MB), math.inf

    monkeypatch.setattr(compression.Codec, "_timed", slower_than_any_link)
    list(compression._CODECS[0].pack([bytes(5 * MB)] * 9))
    assert steps == [2, 2, 2, 2, 2, 2, 1, 0, 0]
