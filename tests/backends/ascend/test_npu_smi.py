import pytest

from orchestrator.backends.ascend.runtime.npu_smi import Chip, Usage, chosen_chip, read_chips, read_version
from tests.support import needs_recordings, published

pytestmark = needs_recordings

TABLES = {
    "310": ("21.0.3.1", "Ascend310", [Chip(0, 0, 0, "310", "OK", None, 12.8, 58, 0, Usage(5324, 8192), None)]),
    "310p3": (None, "Ascend310P3", [
        Chip(0, 0, 0, "310P3", "OK", "0000:82:00.0", 15.8, 42, 0, Usage(1074, 21534), None),
        Chip(1, 0, 1, "310P3", "OK", "0000:89:00.0", 15.4, 43, 0, Usage(1070, 21534), None),
    ]),
    "910a": ("21.0.2", "Ascend910A", [
        Chip(1, 0, None, "910A", "OK", "0000:3B:00.0", 64.3, 56, 0, Usage(1809, 15079), Usage(0, 32768)),
        Chip(4, 0, None, "910A", "OK", "0000:86:00.0", 65.6, 58, 0, Usage(1809, 15079), Usage(0, 32768)),
    ]),
    "910_two_chip_cut": ("24.1.rc3.7", "Ascend910", [
        Chip(0, 0, 0, "Ascend910", "OK", "0000:9D:00.0", 178.8, 36, 0, None, Usage(3397, 65536)),
        Chip(0, 1, 1, "Ascend910", "OK", "0000:9F:00.0", None, 36, 0, None, Usage(3186, 65536)),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("name", TABLES)
def test_a_published_table_is_read(name):
    text = published(f"npu_smi_{name}")
    chips = read_chips(text)
    assert (read_version(text), chips[0].soc_version, chips) == TABLES[name]


def test_a_chip_that_is_cut_in_half_is_left_out():
    text = published("npu_smi_910a")
    assert [chip.npu for chip in read_chips(text[: text.index("0000:86")])] == [1]


def test_device_ids_count_the_visible_chips():
    chips = read_chips(published("npu_smi_910a"))
    assert chosen_chip(chips, 1, None).npu == chosen_chip(chips, 0, "1").npu == 4
    assert chosen_chip(chips, 2, None) is chosen_chip(chips, 1, "1") is None
