import jsonschema
import pytest

from orchestrator.errors import InputError
from orchestrator.spec.playbook import load_playbook
from orchestrator.spec.schema import schema_of
from tests.support import stdout_of

BOOK = """\
defaults: {dims: {batch: 1}, options: {threads: 4, profile: true}, repeats: 5}
jobs:
  bert:
    model: builtin:mobilenet_v1
    dims: {heads: 2}
    matrix:
      dims.sequence: [64, 128]
      variant:
        float:
        int8: {prepare: [{quantize: dynamic}], options: {threads: 2}, dims: {batch: 8}, repeats: 9}
"""


def test_dimensions_and_variants_are_axes(project):
    cells = load_playbook(project.write("book.yaml", BOOK)).cells
    assert [cell.params for cell in cells] == [
        {"dims.sequence": size, "variant": label} for size in (64, 128) for label in ("float", "int8")
    ]
    plain, quantized = cells[0], cells[3]
    assert (plain.spec.dims, plain.spec.repeats, plain.spec.prepare) == (
        {"batch": 1, "heads": 2, "sequence": 64},
        5,
        [],
    )
    assert (quantized.spec.dims, quantized.spec.repeats) == ({"batch": 8, "heads": 2, "sequence": 128}, 9)
    assert [step.name for step in quantized.spec.prepare] == ["quantize"]
    assert [cell.options for cell in (plain, quantized)] == [{"threads": n, "profile": True} for n in (4, 2)]


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("repeats: 9", "repeets: 9", r"book.yaml:10: unknown key 'repeets'"),
        ("[64, 128]", "[64, long]", r"book.yaml:7: sequence: 'long' is not accepted"),
        ("batch: 8", "sequence: 8", r"book.yaml:10: variant 'int8' sets 'dims.sequence', which is also an axis"),
        ("repeats: 9", "matrix: {seed: [1]}", "book.yaml:10: a variant cannot have a matrix"),
        ("float:", "float: fast", "book.yaml:9: 'float' must be a mapping"),
    ],
)
def test_a_mistake_in_an_axis_has_its_line(project, old, new, problem):
    with pytest.raises(InputError, match=problem):
        load_playbook(project.write("book.yaml", BOOK.replace(old, new)))


def test_a_commands_own_options_may_still_have_these_names():
    options = {"variant": "small", "dims": 64, "duration": 5, "evaluate": True, "load": 0.5, "metrics": "all"}
    job = {"matrix": {**{name: [value] for name, value in options.items()}, "command": ["true"]}}
    (cell,) = load_playbook({"defaults": {"duration": "1m"}, "jobs": {"job": job}}).cells
    assert (cell.options, cell.spec.duration) == (options, None)


@pytest.mark.slow
def test_a_command_is_told_its_variant_and_dimensions(project):
    matrix = {"dims.rows": [3], "variant": {"loud": {"env": {"WORD": "HI"}}}}
    result = project.ok({"command": "echo $ORCH_OPT_VARIANT $ORCH_OPT_DIMS_ROWS $WORD", "matrix": matrix})
    assert stdout_of(result) == "loud 3 HI\n"


def test_the_schema_knows_a_variants_keys():
    def is_valid(variant):
        job = {"dims": {"n": 1}, "inputs": [{"value": [1]}], "matrix": {"dims.n": [1], "variant": variant}}
        return jsonschema.Draft202012Validator(schema).is_valid({"jobs": {"job": job}})

    schema = schema_of("playbook")
    assert [is_valid(one) for one in ({"a": {"repeats": 2}, "b": None}, ["a"], {"a": {"repeets": 2}})] == [1, 1, 0]
