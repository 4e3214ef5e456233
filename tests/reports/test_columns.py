import io

import pytest
from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from orchestrator.reports.terminal.console import coloured, labelled, table


def printed(renderable, width=80, encoding="utf-8", **options):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    Console(file=file, width=width, **options).print(renderable)
    return file.buffer.getvalue().decode().splitlines()


def test_columns_line_up_by_their_width_on_screen():
    rows = [["手机", 1.5, "one\ntwo"], ["[b]\x1b", None, coloured("ok")]]
    assert printed(table(["device", ">avg ms", "notes"], rows)) == [
        "device  avg ms  notes",
        "─────────────────────",
        "手机       1.5  one",
        "                two",
        "[b]\ufffd         -  ok",
    ]


@pytest.mark.parametrize("width", [20, 33, 60])
def test_a_narrow_console_wraps_text_and_keeps_numbers_whole(width):
    lines = printed(table(["a", ">b", "c"], [["x" * 50, 1234567, "中" * 40]]), width)
    assert max(map(cell_len, lines)) <= width
    assert ["".join(lines).count(text) for text in ("x", "1234567", "中")] == [50, 1, 40]


def test_a_terminal_gets_the_colours():
    verdict = Text(" ").join([coloured("match"), coloured("noisy")])
    lines = printed(labelled([("a", coloured("failed")), ("b", verdict)]), color_system="standard", force_terminal=True)
    assert lines == [
        "\x1b[2ma\x1b[0m  \x1b[31mfailed\x1b[0m",
        "\x1b[2mb\x1b[0m  \x1b[32mmatch\x1b[0m \x1b[33mnoisy\x1b[0m",
    ]


@pytest.mark.parametrize("width", [20, 80])
def test_a_log_has_the_layout_of_a_terminal(width):
    columns = table(["a", ">b", "c"], [["±5% at 40 °C", 1.5, coloured("ok")], ["{0}", None, ""]])
    on_screen = printed(columns, width, color_system="standard", force_terminal=True)
    assert printed(columns, width) == [Text.from_ansi(line).plain for line in on_screen]


def test_an_empty_table_in_ascii_has_its_headers():
    assert printed(table(["a", "b"], []), encoding="ascii") == ["a  b", "----"]
