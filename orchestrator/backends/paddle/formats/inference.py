"""Reads a Paddle inference model in either layout. The field numbers are those of `framework.proto`."""

from __future__ import annotations

from pathlib import Path

from orchestrator.backends.paddle.formats.nb import RUN_WITH_LITE
from orchestrator.backends.paddle.formats.program import DENSE_TENSOR, DTYPES, Operator, Program, dimensions
from orchestrator.errors import InputError
from orchestrator.models.data.tensors import numpy_dtype
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.flatbuffer import read_number
from orchestrator.models.reading.formats import Format, Reader, element_count, join_files
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed, Message, mapped
from orchestrator.models.toolchains.tools import Tool

_BLOCKS = 1  # ProgramDesc
_VARS, _OPS = 3, 4  # BlockDesc
_VAR_NAME, _VAR_TYPE, _PERSISTABLE = 1, 2, 3  # VarDesc
_KIND, _DENSE = 1, 3  # VarType
_DTYPE, _DIMS = 1, 2  # TensorDesc
_OP_INPUTS, _OP_OUTPUTS, _OP_TYPE, _ATTRS = 1, 2, 3, 4  # OpDesc

_PARAMS_OF = {"model": "params", "__model__": "__params__"}
_COPY_AGAIN = "Copy or export the model again; if it is in Git LFS, run `git lfs pull`."


def program_file(path: Path) -> Path | None:
    """The model file of the Paddle model that `path` is named as a part of, if it is."""
    if path.suffix in (".pdmodel", ".pdiparams"):
        return path.with_suffix(".pdmodel")
    return next((path.with_name(pair[0]) for pair in _PARAMS_OF.items() if path.name in pair), None)


def read_paddle(path: Path, weights: Path | None = None) -> Model:
    program = _read_program(path)
    params = weights or path.with_name(_PARAMS_OF.get(path.name, f"{path.stem}.pdiparams"))
    if params.is_file():
        _check_weights(params, len(program.weights))
        return program.model("paddle", [path, params], path.parent, layout="combined")
    if weights or (program.weights and path.name != "__model__"):
        raise InputError(f"{path} keeps its weights in {params.name}, which is missing", f"Put it in {params.parent}.")
    for name in program.weights:
        if name.startswith("/") or ".." in name.split("/"):
            raise InputError(f"{path} names weights outside its folder: {name}", "Export the model again.")
        if not (path.parent / name).is_file():
            fix = "Put each weight's file, or __params__, beside the model."
            raise InputError(f"{path} needs the weight file {name}, which is missing", fix)
        _check_weights(path.parent / name, 1)
    model = program.model(
        "paddle", [path, *(path.parent / name for name in program.weights)], path.parent, layout="uncombined"
    )
    if not program.weights:  # Paddle writes no weights file for such a model, and loaders find it by this name.
        model.files["__model__"] = model.files.pop(path.name)
    return model


def _read_program(path: Path) -> Program:
    blocks = Message.from_file(path).messages(_BLOCKS)
    if not blocks:
        raise Malformed("it holds no Paddle program")
    tensors = {}
    weights = set()
    for variable in (variable for block in blocks for variable in block.messages(_VARS)):
        name, kind = variable.text(_VAR_NAME), variable.message(_VAR_TYPE)
        if kind.integer(_KIND) == DENSE_TENSOR:
            tensor = kind.message(_DENSE, 1)
            tensors[name] = TensorInfo(name, DTYPES.get(tensor.integer(_DTYPE)), dimensions(tensor.integers(_DIMS)))
            if variable.integer(_PERSISTABLE):
                weights.add(name)
    return Program([list(map(_operator, block.messages(_OPS))) for block in blocks], tensors, sorted(weights))


def _operator(operator: Message) -> Operator:
    inputs, outputs = (
        [name for slot in operator.messages(side) for name in slot.texts(2)] for side in (_OP_INPUTS, _OP_OUTPUTS)
    )
    attributes = {attribute.text(1): attribute for attribute in operator.messages(_ATTRS)}
    column = attributes["col"].integer(3) if "col" in attributes else 0
    return Operator(operator.text(_OP_TYPE), inputs, outputs, frozenset(attributes), column)


def _check_weights(path: Path, count: int) -> None:
    """Paddle Lite aborts on a short file, without naming it."""
    data = mapped(path)
    position = 0
    try:
        for _ in range(count):
            position = _end_of_tensor(data, position)
    except Malformed as error:
        raise InputError(f"{path} does not hold all of the model's weights: {error}", _COPY_AGAIN) from error
    if position < len(data):
        raise InputError(f"{path} holds more weights than the model has", "Use the file that was exported with it.")


def _end_of_tensor(data: memoryview, position: int) -> int:
    """A tensor is a version, its sequence offsets, another version, a TensorDesc with its length, and the elements."""
    levels = read_number(data, position + 4, "Q")
    position = position + 12
    for _ in range(levels):
        position += 8 + read_number(data, position, "Q")
    start = position + 8
    end = start + read_number(data, position + 4, "I")
    tensor = Message(data[start:end])
    if not tensor.has(_DTYPE) or tensor.integer(_DTYPE) not in DTYPES:
        raise Malformed("it is cut short or damaged")
    end += element_count(tensor.integers(_DIMS)) * numpy_dtype(DTYPES[tensor.integer(_DTYPE)]).itemsize
    if not start < end <= len(data):
        raise Malformed("it is cut short")
    return end


def _main_file(path: Path) -> Path:
    program = program_file(path)
    if program is None or program.exists():
        return program or path
    if program.with_suffix(".json").exists():  # This is Paddle 3's format, which is refused with an explanation.
        return program.with_suffix(".json")
    raise InputError(f"{path} holds a Paddle model's weights, and {program.name} is missing", "Put it beside them.")


def _identify(content: Content) -> Kind | None:
    if content.text.startswith(b"{") and (b'"base_code"' in content.text or b'"pir"' in content.text):
        return PADDLE_JSON
    # The format has no signature, so it is known by a block with an operator.
    return PADDLE if content.protobuf.message(_BLOCKS, _OPS).text(_OP_TYPE).isidentifier() else None


def _write(model: Model, output: Path) -> None:
    if output.suffix != ".pdmodel":
        for name, file in model.files.items():
            join_files([file], output / name)
        return
    program, *weights = model.files.values()
    join_files([program], output)
    if weights:  # A combined file is the separate ones, one after the other.
        join_files(weights, output.with_suffix(".pdiparams"))


PADDLE = Kind("a Paddle model", ".pdmodel")
PADDLE_JSON = Kind(
    "a model in Paddle 3's JSON format, which Paddle Lite cannot load",
    fix="Export it again with FLAGS_enable_pir_api=0 set, which writes a .pdmodel file.",
)
_READER = Reader(
    PADDLE.description,
    lambda file: read_paddle(file.path, file.weights),
    suffixes=(".pdmodel",),
    names=(*_PARAMS_OF,),
    kinds=(PADDLE, None),
    rank=0,
    takes_weights=True,
)
PADDLE_FORMAT = Format(
    "paddle",
    runtime="paddle-lite",
    readers=[_READER],
    identify=_identify,
    file_name="model.pdmodel",
    write=_write,
    weights_beside=lambda output: output.with_suffix(".pdiparams") if output.suffix == ".pdmodel" else None,
    may_be_folder=True,
    stock_names=(
        *(f"{stem}.{suffix}" for stem in ("inference", "model") for suffix in ("pdmodel", "pdiparams")),
        *(name for pair in _PARAMS_OF.items() for name in pair),
    ),
    references=[Tool("paddle", "orchestrator.backends.paddle.workers.framework:run", ("paddlepaddle",)), RUN_WITH_LITE],
    main_file=_main_file,
    stray_suffixes=(".pdiparams", ".pdparams"),
)
