"""The bundle that runs `benchmark_bin`. Every path on its command line is orch's own, so none needs quoting."""

from __future__ import annotations

import re
from pathlib import Path
from shlex import join, quote
from typing import Any

from orchestrator.backends.paddle.kits import BINARY
from orchestrator.backends.paddle.nnadapter import DEVICE_IDS_PROPERTIES
from orchestrator.backends.paddle.runtime.hardware import Hardware
from orchestrator.backends.paddle.runtime.options import RESTATED, Options
from orchestrator.backends.paddle.runtime.outputs import UNTIMED_LOG, output_flags
from orchestrator.backends.paddle.runtime.threads import note_chip, pinning_flags
from orchestrator.devices.artifacts import OUT
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import PRIVATE, File, Tree, fingerprint
from orchestrator.errors import InputError, JobError, NotApplicable
from orchestrator.host.cache import cached, key_of
from orchestrator.lazy import np
from orchestrator.models.data.inputs import Input
from orchestrator.runtimes.agent import MODEL, model_files, program_bundle
from orchestrator.runtimes.base import Job, Target

CONVERTED = f"{PRIVATE}/opt.nb"
TOPOLOGY = "topology.nb"  # This is the part of the converted model that names its kernels.
OPENCL_STAMP = "opencl-stamp.txt"  # This is the line of the kernel cache that says which platform compiled it.
CACHES = ("opencl_cache", "opencl_tuning_cache")

_DTYPES = ("float32", "int32", "int64")
_ONLY_WHEN_TIMED = ("model_file", "param_file", "uncombined_model_dir", "result_path", "enable_memory_profile")
_SAVE_TOPOLOGY = (
    f"size=$(od -An -tu4 -j18 -N4 {CONVERTED} 2>/dev/null)\n"
    f"head -c $((${{size:-4000000}} + 26)) {CONVERTED} >{OUT}/{TOPOLOGY} 2>/dev/null ||\n"
    f"cat {CONVERTED} >{OUT}/{TOPOLOGY} 2>/dev/null"  # Old toybox has no `head -c`, so there the whole file comes back.
)


def known_flags(help_text: str | None) -> set[str] | None:
    """`None` if the help was not read or lists no flags, as with some wrapper scripts."""
    return set(re.findall(r"^[ \t]+--?(\w+) \(", help_text or "", re.MULTILINE)) or None


def benchmark_bundle(
    job: Job[Options], target: Target, hardware: Hardware, known: set[str] | None, beside: Tree
) -> Bundle:
    """`known` are the flags that this build has, and `beside` the other files in the job's folder."""
    options = job.options
    if known and "backend" not in known:
        fix = "Build benchmark_bin from Paddle Lite v2.10 or later."
        raise JobError("unsupported-option", "this benchmark_bin is the different program of v2.9 and older", fix)
    flags, files = _model(job)
    flags |= options.model_dump(exclude={*RESTATED, "device_id"}, exclude_defaults=True)
    flags |= {"backend": hardware.flag, "warmup": job.spec.warmup, "repeats": job.spec.repeats}
    _add_inputs(job, target, flags, files)
    timed, untimed = output_flags(job, known)
    flags |= timed | pinning_flags(job, hardware)
    flags.pop("nnadapter_device_names", None)
    if hardware.npus:
        flags |= _nnadapter(options, hardware)
    before, after = _opencl_cache(job, target, flags, beside) if hardware.offload == "opencl" else ([], [])
    after += note_chip(job, hardware)
    if job.model.format == "paddle" and (hardware.offload or options.cpu_precision == "fp16"):
        after.append(_SAVE_TOPOLOGY)
    if untimed:
        after.append(_untimed_run(flags | untimed, known))
    collect = [*options.output_data_path, *filter(None, [options.result_path])]
    if options.optimized_model_file not in (None, job.spec.model):
        collect.append(Path(str(options.optimized_model_file)).name)
        after.append(f"cp -f {flags['optimized_model_file']} {quote('./' + collect[-1])} 2>/dev/null")

    bundle = program_bundle(target, [f"./{BINARY}", *_arguments(flags, known)], files, before, after)
    bundle.collect += collect
    return bundle


def _untimed_run(flags: dict[str, Any], known: set[str] | None) -> str:
    """One inference after the first launch, of the `.nb` that the launch used. It leaves the launch's files alone."""
    once = {name: value for name, value in flags.items() if name not in _ONLY_WHEN_TIMED} | {"warmup": 0, "repeats": 1}
    command = join([f"./{BINARY}", *_arguments(once, known)])
    return f'[ "$status$ORCH_LAUNCH" = 01 ] && {command} >{OUT}/{UNTIMED_LOG} 2>{OUT}/outputs-stderr.log'


def _arguments(flags: dict[str, Any], known: set[str] | None) -> list[str]:
    if known and "optimized_model_path" in known:  # The flag had this name up to v2.10-rc.
        flags = {name.replace("optimized_model_file", "optimized_model_path"): value for name, value in flags.items()}
    if lacking := [name for name in flags if known and name not in known]:
        fix = "Remove the option, or use a newer build. Integer inputs and output files need v2.13."
        raise JobError("unsupported-option", f"this benchmark_bin has no --{lacking[0]}", fix)
    return [f"--{name}={str(value).lower() if isinstance(value, bool) else value}" for name, value in flags.items()]


def _model(job: Job[Options]) -> tuple[dict[str, Any], Tree]:
    model = job.model
    if model.format == "nb":
        return {"optimized_model_file": f"{MODEL}/model.nb"}, {f"{MODEL}/model.nb": File(model.path)}
    if model.details["layout"] == "uncombined":
        return {"uncombined_model_dir": MODEL, "optimized_model_file": CONVERTED}, model_files(model)
    flags = {"model_file": f"{MODEL}/model.pdmodel", "param_file": f"{MODEL}/model.pdiparams"}
    files: Tree = {name: File(path) for name, path in zip(flags.values(), model.files.values(), strict=True)}
    return {**flags, "optimized_model_file": CONVERTED}, files


def _add_inputs(job: Job[Options], target: Target, flags: dict[str, Any], files: Tree) -> None:
    flags["input_shape"] = ":".join(",".join(map(str, one.shape or [1])) for one in job.inputs)
    if job.options.config_path:  # The validation set's images are the input.
        if target.facts.os != "android":
            raise NotApplicable("not-applicable", "validation works only on Android", "Narrow the job's 'devices'.")
        flags["config_path"] = f"{PRIVATE}/validation.txt"
        files[flags["config_path"]] = File(job.options.config_path)
        return
    texts = {f"{PRIVATE}/input-{index}.txt": File(text_file(one)) for index, one in enumerate(job.inputs)}
    files |= texts
    flags["input_data_path"] = ":".join(texts)
    if any(one.dtype != "float32" for one in job.inputs):
        flags["input_data_type"] = ":".join(one.dtype for one in job.inputs)


def text_file(one: Input) -> Path:
    """The binary stops reading, silently, at the first word that it cannot parse, and computes on unset memory."""
    if one.dtype not in _DTYPES:
        fix = f"Export the model with {', '.join(_DTYPES)} inputs."
        raise InputError(f"input '{one.name}' is {one.dtype}, which {BINARY} cannot feed", fix)

    def write(folder: Path) -> None:
        values = one.array().ravel()
        if not np.isfinite(values).all():
            raise InputError(f"input '{one.name}' holds NaN or infinity, which {BINARY} cannot read", "Remove them.")
        if one.dtype == "float32":  # libc++ takes a subnormal number for an error.
            values = np.where(abs(values) < np.finfo("float32").tiny, 0, values)
        values.tofile(folder / "text", sep="\n", format="%.9g" if one.dtype == "float32" else "%d")

    return cached("inputs", f"{one.key}-text", write) / "text"


def _nnadapter(options: Options, hardware: Hardware) -> dict[str, str]:
    properties = [(options.nnadapter_context_properties or "").strip(";")]
    if options.device_id:
        if "DEVICE_IDS" in properties[0]:
            raise InputError("the device ids are given twice", "Keep either 'device_id' or the property.")
        name = DEVICE_IDS_PROPERTIES.get(hardware.npus[0])
        if name is None:
            raise NotApplicable("not-applicable", f"{hardware.npus[0]} has no device ids", "Remove 'device_id'.")
        properties.append(f"{name}={','.join(map(str, options.device_id))}")
    flags = {
        "nnadapter_device_names": ",".join(hardware.npus),
        "nnadapter_context_properties": ";".join(filter(None, properties)),
    }
    return {name: value for name, value in flags.items() if value}


def _opencl_cache(
    job: Job[Options], target: Target, flags: dict[str, Any], beside: Tree
) -> tuple[list[str], list[str]]:
    """By default all models would share one pair of files.

    Returns the shell lines that note whether ours exist before the launch, and which platform made them after it.
    """
    tuning = [flags.get(name) for name in ("backend", "input_shape", "gpu_precision", "opencl_tune_mode")]
    key = key_of(
        fingerprint(model_files(job.model)),
        fingerprint(beside),
        tuning,
        target.facts.os_version,
        target.facts.kernel,
    )
    folder = flags.setdefault("opencl_cache_dir", "../../state/opencl")
    names = [
        flags.setdefault("opencl_kernel_cache_file", f"{key}.bin"),
        flags.setdefault("opencl_tuned_file", f"{key}.params"),
    ]
    before = [
        f"mkdir -p -- {folder}",
        *(f"[ -s {folder}/{name} ] || : >{OUT}/cold-{cache}" for name, cache in zip(names, CACHES, strict=True)),
    ]
    stamp = f"LC_ALL=C grep -a -o 'Precision: FP[ -~]*place_holder' -- {folder}/{names[0]}"
    return before, [f"{stamp} >{OUT}/{OPENCL_STAMP} 2>/dev/null"]
