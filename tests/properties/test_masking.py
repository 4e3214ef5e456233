"""A secret is hidden however it is spelt, and wherever a stream is cut."""

import base64
import io
import json
import random
import shlex
import tarfile
from urllib.parse import quote

import pytest

from orchestrator.devices.artifacts import OUT, unpack
from orchestrator.host.masking import Mask

SECRET = "tök/en 'a' \"b\" $c\\d"


def streamed(mask, pieces, **options):
    written = bytearray()
    with mask.stream(written.extend, **options) as write:
        for piece in pieces:
            write(piece)
    return bytes(written)


def unpacked(folder, files, secret):
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    archive.seek(0)
    unpack(archive, folder, "launch-1", mask=Mask([secret]))
    return folder


@pytest.mark.parametrize("spell", [str, json.dumps, repr, quote, shlex.quote])
def test_common_spellings_are_hidden(spell):
    assert Mask([SECRET]).text(f"<{spell(SECRET)}>").replace('"', "").replace("'", "") == "<***>"


@pytest.mark.parametrize("user", ["a:", "ab:", "abc:"])
def test_base64_is_hidden_wherever_the_secret_starts_in_it(user):
    before, after = Mask([SECRET]).text(base64.b64encode((user + SECRET).encode()).decode()).split("***")
    assert (len(before) <= 6, len(after) <= 3) == (True, True)


def test_each_line_of_a_key_is_hidden_but_not_its_punctuation():
    assert Mask(['{\n  "key": "abc"\n}']).text('{}\r\n"key": "abc"\r\n') == "{}\r\n***\r\n"


def test_a_stream_is_masked_alike_wherever_it_is_cut():
    draw = random.Random(0)
    for _ in range(500):
        values = ["".join(draw.choices("ab", k=draw.randint(4, 7))) for _ in range(draw.randint(1, 3))]
        text = "".join(draw.choices([*values, "a", "b", "c"], k=12))
        cuts = sorted(draw.choices(range(len(text)), k=draw.randint(0, 20)))
        pieces = [text[start:end].encode() for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        masked = streamed(Mask(values), pieces).decode()
        assert masked == Mask(values).text(text)
        assert not any(value in masked for value in values)


def test_a_live_stream_holds_back_only_what_may_be_a_secret():
    written = bytearray()
    with Mask(["password"]).stream(written.extend) as write:
        write(b"50% done, pass")
        assert written == b"50% done, "
    assert written == b"50% done, pass"


def test_binary_files_keep_their_layout_and_tensors_their_chance_matches(tmp_path):
    assert (unpacked(tmp_path, {"core": b"\0long-secret\1"}, "long-secret") / "core").read_bytes() == b"\0***********\1"
    files = {f"{OUT}/output-0.bin": b"abcde", f"{OUT}/stdout.log": b"\0abcde"}
    launch = unpacked(tmp_path, files, "abcd") / "launch-1"
    assert [(launch / name).read_bytes() for name in ("output-0.bin", "stdout.log")] == [b"abcde", b"\0***e"]


def test_the_cut_in_a_long_log_leaves_no_half_of_a_secret(tmp_path):
    files = {f"{OUT}/stdout.log": b"." * 50 + b"ZZZZ", f"{OUT}/stdout.log.tail": b"QQQQ" + b"." * 50}
    head, _, tail = (unpacked(tmp_path, files, "ZZZZQQQQ") / "launch-1/stdout.log").read_text().split("\n")
    assert set(head) == set(tail) == {"."}
