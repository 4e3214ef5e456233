"""The fastest variant, in the terminal and in Markdown."""

from orchestrator.cli.show import show_run
from orchestrator.reports.files import markdown
from tests.reports.samples import report_of, timed


def threads(device, count, ms, **fields):
    return timed(device, "net", ms, params={"threads": count, "size": "s"}, **fields)


REPORT = report_of(
    threads("phone", 1, 20),
    threads("phone", 2, 10, verdict={"thermal": "throttled"}),
    threads("phone", 4, 1, verdict={"accuracy": "mismatch"}),
    threads("tv", 1, 30),
    threads("tv", 2, 10.2),
    threads("tv", 4, 10),
)


def test_the_terminal_leads_with_the_answer(capsys):
    show_run(REPORT.run, as_json=False, details=True)
    assert capsys.readouterr().out.splitlines()[:7] == [
        "fastest on each device",
        "  phone: net size=s: threads=2 at 10 ms",
        "    2.00x as fast as threads=1 (95% interval 2.00 to 2.00)",
        "    in doubt: throttled; 1 left out: mismatch",
        "  tv: net size=s: tie: threads=4, threads=2 at 10 ms",
        "    2.0% apart, too close to call; threads=4 is 3.00x as fast as threads=1 (95% interval 2.99 to 3.01)",
        "",
    ]


def test_a_run_with_no_variants_has_no_answer(capsys):
    show_run(report_of(timed("phone"), timed("tv")).run, as_json=False, details=False)
    assert capsys.readouterr().out.startswith("device ")


def test_markdown_leads_with_the_answer():
    first_row = next(line for line in markdown.render(REPORT).splitlines() if line.startswith("| phone"))
    assert first_row.startswith("| phone | net size=s | threads=2 | 10 ms | 2.00x as fast as threads=1")
