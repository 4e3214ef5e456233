"""CANN's compiler, from ONNX to `.om`. The `ascend` runtime calls it on a device by the same rules."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Iterable, Mapping, Sequence

from orchestrator.models.toolchains.workers.protocol import Refusal, Request

# atc has no flag for its version. The file that holds it has moved from one release to the next.
IDENTIFY = """\
if atc=$(command -v atc) && atc=$(readlink -f "$atc"); then
    echo "atc_build=$atc $(cksum <"$atc")"
    for folder in .. ../compiler ../../compiler; do
        sed -n 's/^Version=/atc=/p' "${atc%/*}/$folder/version.info" 2>/dev/null
    done
fi"""


def identity(printed: str) -> dict[str, str]:
    """What tells one atc from another, from the output of `IDENTIFY`. Empty if there is none."""
    return dict(re.findall(r"^(atc|atc_build)=(.+)$", printed, re.MULTILINE))


def host_identity() -> dict[str, str]:
    return identity(subprocess.run(IDENTIFY, shell=True, capture_output=True, text=True, check=False).stdout)


def command(
    model: str, stem: str, soc: str, shapes: Iterable[tuple[str | None, Sequence[int] | None]], flags: Mapping[str, str]
) -> list[str]:
    """It writes `stem` plus `.om`; for a dynamic graph it puts the OS and CPU in between."""
    input_shape = ";".join(f"{name}:{','.join(map(str, shape))}" for name, shape in shapes if shape)
    own = {"framework": "5", "model": model, "output": stem, "soc_version": soc, "input_shape": input_shape}
    return ["atc", *(f"--{name}={value}" for name, value in {**own, **flags}.items() if value)]


def explain(log: str) -> tuple[str, str]:
    """The cause of a failure, and its fix."""
    coded = re.search(r"\bE[A-Z\d]\d{4}\b.*", log)
    said = [line for line in log.splitlines() if line.strip(". ") and not line.startswith("ATC ")]
    cause = (coded[0] if coded else said[-1] if said else "it gave no reason").strip()[:400]
    if "No parser is registered" in cause or "No supported Ops kernel" in cause:
        return cause, "This CANN lacks the operator. Try an older opset, as with prepare: [{opset: 13}], or cut it off."
    if "soc_version" in cause:
        return cause, "Name the chip as aclrtGetSocName does, such as Ascend310P3."
    return cause, "Check that CANN's toolkit is whole, with the Python packages that atc needs."


def convert(request: Request) -> None:
    if not shutil.which("atc"):
        raise Refusal("atc is not on this machine's PATH", "Install CANN's toolkit, and source its set_env.sh.")
    shapes = [(one.name, one.shape) for one in request.inputs]
    argv = command(request.model, "built", request.options["target"], shapes, request.options["flags"])
    status = subprocess.call(argv)
    built = next(request.folder.glob("built*.om"), None)
    if status != 0 or built is None:
        raise Refusal(*explain((request.folder / "tool.log").read_text(encoding="utf-8", errors="replace")))
    built.rename(request.output)
