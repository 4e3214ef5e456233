import pytest

from orchestrator.errors import InputError
from orchestrator.spec.playbook import load_playbook
from orchestrator.sweep.metrics.finding import NoNumber, in_json, in_text


@pytest.mark.parametrize(
    ("text", "path", "expected"),
    [
        ('{"decode": {"rate": 42}}', "decode.rate", 42),
        ('{"decode": {"rate": "42.5"}}', "$.decode.rate", 42.5),
        ('{"a.b": {"c": -1e-3}, "a": {"b": 7}}', "a.b.c", -0.001),
        ('{"runs": [{"ms": 1}, {"ms": 2}]}', "runs[-1].ms", 2),
        ('[{"ts": 1}, {"ts": 2}]', "0.ts", 1),
        ('[{"ts": 1}, {"ts": 2}]', "ts", 2),
        ('{"ts": 1}\r\n\r\n{"ts": 0}\r\n{"done": true}\r\n', "ts", 0),
        ('{"ts": 1}\n{"ts": 2}', "[0].ts", 1),
        ('{\n "ts": 1\n}\n{\n "ts": 2\n}\n', "ts", 2),
        ("3.5\n", "anything", 3.5),
    ],
)
def test_a_path_finds_its_number(text, path, expected):
    assert in_json(text, path) == expected


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (" \n", "empty"),
        ('{"a": {"rat": 1, "z": 2}}', r"no 'a.rate' \(the nearest keys are rat, z\)"),
        ("[]", "no 'a.rate'"),
        ('{"a": {"rate": 1}}\n{"a": {"ra', "line 2 is not JSON"),
        ('{"a": {"rate": 1}}\n{"a": {"rate": null}}', "null is not a number"),
        ('{"a": {"rate": true}}', "true is not a number"),
        ('{"a": {"rate": [1]}}', "is not a number"),
        ('{"a": {"rate": NaN}}', "nan is not a finite"),
        ('{"a": {"rate": "-inf"}}', "inf is not a finite"),
        ('{"a": {"rate": 1e200}}', "not a finite number below"),
        pytest.param('{"a": {"rate": ' + "9" * 5000 + "}}", "not a finite", id="long"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
    ],
)
def test_json_without_the_number_says_what_is_there(text, reason):
    with pytest.raises(NoNumber, match=reason):
        in_json(text, "a.rate")


@pytest.mark.parametrize(
    ("text", "regex", "expected"),
    [
        ("t = 1\nt = 2.5.\n", "t = ([0-9.]+)", 2.5),
        ("t = \x1b[32m7\x1b[0m\r\n", r"^t = (\d+)$", 7),
        ("t = 1\rt = 2\r", r"^t = (\d+)$", 2),
        ("took 1,250.5 ms", r"took (\S+)", 1250.5),
        ("3 and 0", r"\d+", 0),
        ("nothing", r"\d+", None),
    ],
)
def test_a_pattern_finds_its_last_match(text, regex, expected):
    assert in_text(text, regex) == expected


@pytest.mark.parametrize("word", ["1,250", "nan", "n/a"])
def test_a_last_match_that_is_no_number_is_not_passed_over(word):
    with pytest.raises(NoNumber):
        in_text(f"t = 1\nt = {word}", r"t = (\S+)")


@pytest.mark.parametrize(
    ("metric", "budget", "problem"),
    [
        ("{regex: x}", "{}", "3: better is missing"),
        ("{regex: x, better: faster}", "{}", "unknown value 'faster'"),
        ("{path: a, better: lower}", "{}", "3: rate: it does not say where"),
        ("{file: a, path: a, regex: x, better: lower}", "{}", "both 'path' and 'regex'"),
        ("{regex: '(', better: lower}", "{}", "not a regular expression"),
        ("{regex: '(a)(b)', better: lower}", "{}", "2 groups"),
        ("{file: ../a, better: lower}", "{}", "not one of the job's own files"),
        ("{file: .orch/launch.sh, better: lower}", "{}", "not one of the job's own files"),
        ("{file: '*.json', better: lower}", "{}", "wildcard"),
        ("{file: a, better: lower}", "{rates: 1}", "4: unknown key 'rates'.*Did you mean 'rate'"),
        ("{file: a, better: lower}", "{rate: fast}", "4: rate: 'fast' is not accepted"),
    ],
)
def test_a_mistake_in_the_playbook_is_named_with_its_line(project, metric, budget, problem):
    book = project.write("book.yaml", f"jobs:\n  job:\n    metrics: {{rate: {metric}}}\n    budget: {budget}\n")
    with pytest.raises(InputError, match=f"(?s){problem}"):
        load_playbook(book)
