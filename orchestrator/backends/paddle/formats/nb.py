"""Reads Paddle Lite's `.nb` files: a header, a flatbuffer topology (`framework.fbs`), then the weights."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

from orchestrator.backends.paddle.formats.program import DENSE_TENSOR, DTYPES, Operator, Program, dimensions
from orchestrator.errors import InputError
from orchestrator.models.model import Model, TensorInfo
from orchestrator.models.reading.flatbuffer import Table, read_number
from orchestrator.models.reading.formats import Format, Reader
from orchestrator.models.reading.identify import Content, Kind
from orchestrator.models.reading.protobuf import Malformed, mapped
from orchestrator.models.toolchains.tools import Tool

_VERSION, _TOPOLOGY_SIZE, _TOPOLOGY = 2, 18, 26  # These are offsets in the file.

_BLOCKS = 0  # ProgramDesc
_VARS, _OPS = 2, 3  # BlockDesc
_VAR_NAME, _VAR_TYPE, _PERSISTABLE = 0, 1, 2  # VarDesc
_KIND, _DENSE = 0, 2  # VarType
_DTYPE, _DIMS = 0, 1  # TensorDesc
_OP_TYPE, _OP_INPUTS, _OP_OUTPUTS, _ATTRS = 0, 1, 2, 3  # OpDesc
_ATTR_NAME, _INTEGER, _TEXT = 0, 2, 4  # Attr

_KERNEL = "__@kernel_type_attr@__"
_TARGETS = {"1": "host", "2": "x86", "4": "arm", "5": "opencl", "9": "xpu", "17": "metal", "18": "nnadapter"}
_ARM_FP16 = ["4", "5"]  # These are a kernel's target and precision.
_CONVERT_AGAIN = "Convert its source model again with a newer opt, or give orch the source model."


@dataclass(frozen=True)
class Kernel:
    operator: str
    target: str
    is_arm_fp16: bool = False


def read_nb(path: Path) -> Model:
    data = mapped(path)
    program, end = _read_topology(path, data)
    if read_number(data, 0, "H") == 2:
        _check_weights(data, end)
    version = bytes(data[_VERSION:_TOPOLOGY_SIZE]).partition(b"\0")[0]  # Stray memory follows the NUL.
    targets = sorted({kernel.target for kernel in _kernels(program)})
    model = program.model("nb", [path], path.parent, version=version.decode(errors="replace"), targets=targets)
    return replace(model, foreign_hardware=tuple(target for target in targets if target not in ("host", "x86")))


def nb_kernels(path: Path) -> list[Kernel]:
    """The kernels that execute, feeds and fetches aside. The file may end right after its topology."""
    try:
        return _kernels(_read_topology(path, mapped(path))[0])
    except Malformed as error:
        raise InputError(f"{path} is not a Paddle Lite model: {error}", "Convert the model again.") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}", "Check the path and its permissions.") from error


def _kernels(program: Program) -> list[Kernel]:
    """An operator inside a subgraph has no kernel of its own: the accelerator runs the subgraph as a whole."""
    chosen = [(one.type, one.kernel.split("/")) for block in program.blocks for one in block if one.computes]
    return [
        Kernel(name, _TARGETS.get(parts[-3], parts[-3]), is_arm_fp16=parts[-3:-1] == _ARM_FP16)
        for name, parts in chosen
        if len(parts) >= 5
    ]


def _read_topology(path: Path, data: memoryview) -> tuple[Program, int]:
    """The program, and where it ends."""
    meta_version = read_number(data, 0, "H")
    if meta_version == 0:
        raise InputError(f"{path} is in the format of Paddle Lite before 2.7, or is not a model", _CONVERT_AGAIN)
    if meta_version > 2:
        raise Malformed("it does not start as one")
    end = _TOPOLOGY + read_number(data, _TOPOLOGY_SIZE, "Q")
    if end > len(data):
        raise Malformed("it is cut short")
    blocks = Table(data[_TOPOLOGY:end]).tables(_BLOCKS)
    if not blocks:
        raise Malformed("it holds no program")
    tensors = {}
    weights = set()
    for variable in (variable for block in blocks for variable in block.tables(_VARS)):
        name, kind = variable.text(_VAR_NAME), variable.table(_VAR_TYPE)
        if kind and kind.integer(_KIND) == DENSE_TENSOR:
            tensors[name] = _tensor_info(name, kind.table(_DENSE, 0))
            if variable.integer(_PERSISTABLE, "B"):
                weights.add(name)
    return Program([list(map(_operator, block.tables(_OPS))) for block in blocks], tensors, sorted(weights)), end


def _tensor_info(name: str, tensor: Table | None) -> TensorInfo:
    """A converter that did not know a tensor leaves its description empty, which would read as a boolean scalar."""
    if tensor is None or not (tensor.longs(_DIMS) or tensor.integer(_DTYPE)):
        return TensorInfo(name)
    return TensorInfo(name, DTYPES.get(tensor.integer(_DTYPE)), dimensions(tensor.longs(_DIMS)) or None)


def _operator(operator: Table) -> Operator:
    inputs, outputs = (
        [name for slot in operator.tables(side) for name in slot.texts(1)] for side in (_OP_INPUTS, _OP_OUTPUTS)
    )
    attributes = {attribute.text(_ATTR_NAME): attribute for attribute in operator.tables(_ATTRS)}
    column = attributes["col"].integer(_INTEGER) if "col" in attributes else 0
    kernel = attributes[_KERNEL].text(_TEXT) if _KERNEL in attributes else ""
    return Operator(operator.text(_OP_TYPE), inputs, outputs, frozenset(attributes), column, kernel)


def _check_weights(data: memoryview, position: int) -> None:
    """After a version come two headers and then each weight, all led by their lengths."""
    position += 4 + read_number(data, position + 2, "H")
    count = read_number(data, position + 2, "H")
    position += 2 + read_number(data, position, "H")
    for _ in range(count):
        position += 4 + read_number(data, position, "I")
    if position > len(data):
        raise Malformed("it is cut short")


def _identify(content: Content) -> Kind | None:
    size = int.from_bytes(content.head[_TOPOLOGY_SIZE:_TOPOLOGY], "little")
    if content.head[:2] in (b"\x01\0", b"\x02\0") and 0 < size < content.path.stat().st_size:
        return NB
    # The old program starts with its number of blocks in eight bytes. Its weights are known only by lying beside it.
    if content.path.name == "__model__.nb":
        return _OLD_PROGRAM if content.head[2:8] == bytes(6) else None
    return _OLD_WEIGHTS if content.path.suffix == ".nb" and content.path.with_name("__model__.nb").exists() else None


NB = Kind("a Paddle Lite model", ".nb")
_OLD_PROGRAM = Kind(
    "part of a model in Paddle Lite's old two-file form (__model__.nb and param.nb), which benchmark_bin cannot load",
    fix=_CONVERT_AGAIN,
)
_OLD_WEIGHTS = replace(_OLD_PROGRAM, is_part=True)
RUN_WITH_LITE = Tool("paddlelite", "orchestrator.backends.paddle.workers.lite:run", ("paddlelite",))
NB_FORMAT = Format(
    "nb",
    runtime="paddle-lite",
    readers=[Reader(NB.description, lambda file: read_nb(file.path), (".nb",), kinds=(NB, None), rank=1)],
    identify=_identify,
    file_name="model.nb",
    stock_names=("opt.nb",),
    references=[RUN_WITH_LITE],
)
