"""Synthetic `npu-smi info` tables, one for each family's columns."""

import pytest

from orchestrator.backends.ascend.runtime.npu_smi import Chip, Usage, chosen_chip, read_chips, read_version

BOARD = """| npu-smi 1.2.rc3      Version: 1.2.rc3 |
| NPU   Name   | Health | Power(W)   Temp(C)          |
| Chip  Device | Bus-Id | AICore(%)  Memory-Usage(MB) |
| 2     310B1  | Alarm  | NA         33               |
| 0     5      | NA     | 17         700/ 4000        |
"""
CARDS = """| NPU   Name | Health       | Power(W)   Temp(C)           Hugepages-Usage(page) |
| Chip       | Bus-Id       | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB)         |
| 3     910A | OK           | 70.5       40                9  / 9                |
| 0          | 0000:0A:00.0 | 25         100 / 2000        30 / 4000             |
| 7     910A | Warning      | 80.5       50                0  / 0                |
| 0          | 0000:0B:00.0 | 0          200 / 2000        0  / 4000             |
+------------+--------------+--------------+--------------------+
| NPU   Chip | Process id   | Process name | Process memory(MB) |
| 3     0    | 11           | serve        | 30                 |
| 3     0    | 12           | serve        | 30                 |
"""
TWO_CHIPS = """| NPU   Name      | Health       | Power(W)   Temp(C)                         |
| Chip  Phy-ID    | Bus-Id       | AICore(%)  Memory-Usage(MB)  HBM-Usage(MB) |
| 1     Ascend910 | OK           | 150.0      44                              |
| 0     2         | 0000:0C:00.0 | 99         0 / 0             500 / 6000    |
| 1     Ascend910 | OK           | -          45                              |
| 1     3         | 0000:0D:00.0 | 1          0 / 0             600 / 6000    |
"""
TABLES = {
    "Ascend310B1": (BOARD, "1.2.rc3", [Chip(2, 0, 5, "310B1", "Alarm", None, None, 33, 17, Usage(700, 4000), None)]),
    "Ascend910A": (CARDS, None, [
        Chip(3, 0, None, "910A", "OK", "0000:0A:00.0", 70.5, 40, 25, Usage(100, 2000), Usage(30, 4000)),
        Chip(7, 0, None, "910A", "Warning", "0000:0B:00.0", 80.5, 50, 0, Usage(200, 2000), Usage(0, 4000)),
    ]),
    "Ascend910": (TWO_CHIPS, None, [
        Chip(1, 0, 2, "Ascend910", "OK", "0000:0C:00.0", 150, 44, 99, None, Usage(500, 6000)),
        Chip(1, 1, 3, "Ascend910", "OK", "0000:0D:00.0", None, 45, 1, None, Usage(600, 6000)),
    ]),
}  # fmt: skip


@pytest.mark.parametrize("soc", TABLES)
def test_each_familys_columns_are_read(soc):
    text, version, chips = TABLES[soc]
    assert (read_version(text), read_chips(text)) == (version, chips)
    assert {chip.soc_version for chip in read_chips(text)} == {soc}


def test_a_chip_needs_both_its_rows():
    assert [chip.npu for chip in read_chips(CARDS.partition("0000:0B")[0])] == [3]


@pytest.mark.parametrize(
    ("device_id", "visible", "card"),
    [(0, None, 3), (1, "", 7), (0, "1", 7), (1, "1,0", 3), (2, None, None), (1, "1", None), (0, "7", None)],
)
def test_a_device_id_is_a_position_among_the_visible_chips(device_id, visible, card):
    chip = chosen_chip(read_chips(CARDS), device_id, visible)
    assert (chip and chip.npu) == card
