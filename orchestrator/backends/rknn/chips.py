"""Rockchip's chips, and the words that each generation of its toolkit uses."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from orchestrator.spec.fields import Problem, choose


@dataclass(frozen=True)
class Generation:
    """A file of one generation never runs on the other's chips."""

    name: str
    toolchain: str
    accelerator: str
    families: tuple[tuple[str, ...], ...]  # The chips of a family run the same files.
    dtypes: tuple[str, ...]  # The default is first.
    algorithms: tuple[str, ...]
    newest_opset: int

    @property
    def chips(self) -> tuple[str, ...]:
        return tuple(chip for family in self.families for chip in family)


TOOLKIT_1 = Generation(
    "toolkit 1",
    toolchain="rknn1",
    accelerator="rknpu1",
    families=(("rk3399pro", "rk1806", "rk1808"), ("rv1109", "rv1126")),
    dtypes=("asymmetric_quantized-u8", "dynamic_fixed_point-i8", "dynamic_fixed_point-i16"),
    algorithms=("normal", "mmse", "kl_divergence", "moving_average"),
    newest_opset=12,
)
TOOLKIT_2 = Generation(
    "toolkit 2",
    toolchain="rknn",
    accelerator="rknpu2",
    families=(
        *(("rk3562",), ("rk3566", "rk3568"), ("rk3576",), ("rk3588",), ("rk2118",)),
        *(("rv1103", "rv1106"), ("rv1103b", "rv1106b"), ("rv1126b",)),
    ),
    dtypes=("w8a8", "w8a16", "w4a16", "w16a16i", "w16a16i_dfp"),
    algorithms=("normal", "mmse", "kl_divergence", "gdq"),
    newest_opset=19,
)
GENERATIONS = (TOOLKIT_1, TOOLKIT_2)
ALGORITHMS = sorted({*TOOLKIT_1.algorithms, *TOOLKIT_2.algorithms})

# What boards call themselves, and the chip to build for.
CHIP_ALIASES = {"rk3588s": "rk3588", "rk356x": "rk3566"}
CHIP_NAMES = (*TOOLKIT_1.chips, *TOOLKIT_2.chips, *CHIP_ALIASES)
_DTYPE_ALIASES = {
    "asymmetric_affine-u8": "asymmetric_quantized-u8",
    "dynamic_fixed_point-8": "dynamic_fixed_point-i8",
    "dynamic_fixed_point-16": "dynamic_fixed_point-i16",
    "asymmetric_quantized-8": "w8a8",
}
# Each dtype's nearest in the other generation.
_COUNTERPARTS = {
    "asymmetric_quantized-u8": "w8a8",
    "dynamic_fixed_point-i8": "w8a8",
    "dynamic_fixed_point-i16": "w16a16i_dfp",
    "w8a8": "asymmetric_quantized-u8",
    **dict.fromkeys(TOOLKIT_2.dtypes[1:], "dynamic_fixed_point-i16"),
}
_INT8_ONLY = ("rv1103", "rv1106")

_GIVE_SAMPLES = "Give the number of calibration images as 'samples', and orch derives batch_size and epochs."
# The toolkit's parameters that the step does not take, and what to write instead.
VENDOR_KEYS = {
    "batch_size": f"{_GIVE_SAMPLES} The batch of an inference is 'rknn_batch_size'.",
    "epochs": _GIVE_SAMPLES,
    "dataset": "Name a folder of images or of .npy files as 'calibration'.",
    "data_type": "Remove it: it is the type of the input's array, and has nothing to do with quantization.",
    "mean_values": "Did you mean 'mean'?",
    "std_values": "Did you mean 'std'?",
    "target_platform": "Did you mean 'target'?",
    "channel_mean_value": "Did you mean 'mean' and 'std'?",
    "quant_img_RGB2BGR": "Did you mean 'channels: bgr'?",
}


def generation_of(chip: str | None) -> Generation:
    return TOOLKIT_1 if chip in TOOLKIT_1.chips else TOOLKIT_2


def family_of(chip: str) -> tuple[str, ...]:
    return next((family for family in generation_of(chip).families if chip in family), (chip,))


def chip_named(value: Any) -> str:
    chip = choose(CHIP_NAMES, value)
    return CHIP_ALIASES.get(chip, chip)


def dtype_named(value: Any) -> str:
    return choose([*_COUNTERPARTS], _DTYPE_ALIASES.get(str(value).lower(), value))


def check_build(
    chip: str, dtype: str | None, algorithm: str | None, *, quantizes: bool, analyses: bool, is_dynamic: bool
) -> None:
    generation = generation_of(chip)
    uses = f"{chip} uses {generation.name}, which has no"
    if dtype and dtype not in generation.dtypes:
        raise Problem(f"{uses} quantized_dtype '{dtype}'", f"Write '{_COUNTERPARTS[dtype]}', its nearest.")
    if algorithm and algorithm not in generation.algorithms:
        raise Problem(f"{uses} quantized_algorithm '{algorithm}'", f"Choose from: {', '.join(generation.algorithms)}.")
    if analyses and generation is TOOLKIT_1:
        raise Problem(f"{uses} analysis that orch can read", "Remove 'accuracy_analysis'.")
    if is_dynamic and generation is TOOLKIT_1:
        raise Problem(f"{uses} dynamic shapes", "Remove 'dynamic_input', and build once for each shape.")
    if chip in _INT8_ONLY and not quantizes:
        raise Problem(f"{chip} runs only quantized models", "Give the rknn step 'calibration'.")
