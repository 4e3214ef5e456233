"""Inputs on which a reader once crashed or hung. Those that hung would outlast any timeout at these sizes."""

import io
import struct
import zipfile

import pytest

from orchestrator.backends.ascend.runtime.npu_smi import read_chips
from orchestrator.backends.onnx.runtime.perf_test import _SIGNS as PERF_TEST_SIGNS
from orchestrator.backends.paddle.runtime.launch import known_flags
from orchestrator.backends.rknn.runtime.benchmark import read_report
from orchestrator.backends.rknn.runtime.logs import read_versions, require_core_mask
from orchestrator.backends.rknn.runtime.profile import read_profile
from orchestrator.errors import InputError, NotApplicable
from orchestrator.models.reading.opening import open_model
from orchestrator.runtimes.command_line import job_from
from orchestrator.runtimes.failures import first_sign, loader_failure
from tests.backends.rknn.support import STAND_INS, rknn_bytes
from tests.models.reading.test_opening import zipped
from tests.properties.test_parsers import NPU_SMI, RKNN

LONG = 1_000_000


def field(number, content):
    """A protobuf field that holds bytes."""
    size, length = len(content), b""
    while size > 127:
        size, length = size >> 7, length + bytes([size & 127 | 128])
    return bytes([number << 3 | 2, *length, size]) + content


def onnx_with(graph):
    return b"\x08\x07" + field(7, graph + field(12, field(1, b"y")))


def nested_graphs(depth):
    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return graph


def nb_of_shared_tables(count):
    """Every block is the same one, and so is every operator in it, and every input of that."""
    data = struct.pack("<I", 16)
    for number in (0, 3, 1, None):
        offsets = [4 * (slot == number) for slot in range(4)]
        items = [4 * (count - index) + 12 for index in range(count)]
        data += struct.pack(f"<6HiII{count}I", 12, 8, *offsets, 12, 4, count, *items)
    return struct.pack("<H16sQ", 1, b"v2.13", len(data)) + data


def rknn_with(old, new):
    data = rknn_bytes()
    size = int.from_bytes(data[16:24], "little") + len(new) - len(old)
    return data[:16] + struct.pack("<Q", size) + data[24:].replace(old, new, 1)


def damaged_zip(compression):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", compression) as archive:
        archive.writestr("m/data.pkl", bytes(range(256)))
    return data.getvalue()[:49] + b"\xff" * 20 + data.getvalue()[69:]


MODELS = {
    "dimensions.onnx": (onnx_with(field(5, field(1, b"\x7f" * 5000))), "a tensor of 5,000 dimensions"),
    "subgraphs.onnx": (onnx_with(nested_graphs(3000)), "nested too deeply"),
    "offset.onnx": (
        onnx_with(field(5, field(13, field(1, b"location")) + field(13, field(1, b"offset") + field(2, b"9" * 5000)))),
        "keeps its weights in",
    ),
    "shared.nb": (nb_of_shared_tables(2000), "the same data again and again"),
    "name.rknn": (rknn_with(b"'x'", b"7"), "damaged"),
    "size.rknn": (rknn_with(b"[1, 3", b"[1j, 3"), "damaged"),
    "dynamic.rknn": (rknn_bytes(shapes=[(1, 3, "4", 2), (1, 3, 2, 2)]), "damaged"),
    "large.rknn": (rknn_with(b"[1, 3", b"[1, 0x" + b"f" * 5000), "damaged"),
    "signs.rknn": (rknn_with(b"[1, 3", b"[1, " + b"-" * 50_000 + b"3"), "damaged|more memory"),
    "lzma.pt": (damaged_zip(zipfile.ZIP_LZMA), "cut short or damaged"),
    "bzip2.pt": (damaged_zip(zipfile.ZIP_BZIP2), "cut short or damaged"),
    "folders.zip": (zipped({"a/" * 1500 + "m.onnx": b"x"}), "cannot (unpack|read)"),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_model_is_refused_with_a_reason(project, name):
    content, said = MODELS[name]
    with pytest.raises(InputError, match=said) as raised:
        open_model(project.write(name, content))
    assert raised.value.fix


@pytest.mark.slow
def test_a_version_of_any_type_is_printed(project):
    data = rknn_bytes().replace(b'"target_platform": ["rk3588"]', b'"version": [[1], 2]'.ljust(29))
    assert "[1], 2" in project.orch("model", "inspect", project.write("m.rknn", data)).stdout


def test_a_loaders_error_is_found_after_a_very_long_word():
    error = loader_failure("=" * LONG + "\n./run: /lib/libnpu.so: undefined symbol: start")
    assert error.message.startswith("libnpu.so needs the symbol start")


def test_a_missing_provider_is_found_after_a_very_long_word():
    error = first_sign(PERF_TEST_SIGNS, "a" * LONG + "\nNNAPI is not supported in this build")
    assert error.message == "this build lacks NNAPI"


def test_logs_are_read_after_very_many_blank_lines():
    blank = "\n" * LONG + "then\n"
    assert read_report(blank + RKNN) == read_report(RKNN)
    assert read_versions(blank + "  API: 1.7.3\n  DRV: 1.7.0") == {"rknn-runtime": "1.7.3", "rknn-driver": "1.7.0"}
    assert known_flags(blank + "    -warmup (runs)") == {"warmup"}


def test_npu_smis_chips_are_found_after_a_very_wide_row():
    assert read_chips("| 0" + " " * LONG + "|\n" + NPU_SMI) == read_chips(NPU_SMI) != []


def test_an_ignored_core_mask_is_found_after_a_very_long_line():
    with pytest.raises(NotApplicable, match="mask: failed to set core mask\n"):
        require_core_mask("] " * LONG + "\nE RKNN: [00:00:01.000] failed to set core mask")


def test_a_profile_is_read_with_a_very_wide_row():
    table = (STAND_INS / "rknn_layers.txt").read_text()
    assert read_profile(table.replace(" Sin:y", " " * LONG + "Sin:y")) == read_profile(table) != []


def test_a_pasted_line_is_read_with_a_very_long_word():
    job, _ = job_from(f"--threads=2 --backend='{'x' * 10 * LONG}'", None)
    assert len(job["options"]["backend"]) == 10 * LONG


def test_a_profile_is_read_from_very_many_tables():
    table = " Time(us) \n1 Sin INT8 CPU (1) (1) 0/0/0 7 Sin:y\n"
    assert read_profile(table * 100_000) == read_profile(table) != []
