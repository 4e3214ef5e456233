"""The accelerator table: what each NPU needs, and how to recognise it."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import filter as matching

from orchestrator.devices.bundle import Bundle
from orchestrator.devices.shell import export
from orchestrator.errors import InputError, suggest
from orchestrator.spec import rknn

NNADAPTER = "libnnadapter.so"


@dataclass(frozen=True, eq=False)
class Accelerator:
    name: str
    chips: tuple[str, ...]  # as devices spell them, in lower case
    platforms: tuple[str, ...]  # OS/ABI, in the words of `Facts`
    hal: str | None = None  # the library that NNAdapter loads by name, if NNAdapter drives this accelerator
    ddk: tuple[str, ...] = ()  # the vendor's libraries; "A or B" where either will do
    env: Mapping[str, str] = field(default_factory=dict)
    setup: tuple[str, ...] = ()  # sh lines that run before the job's variables are set
    needs_root: bool = False
    int8_only: bool = False
    device_ids_property: str | None = None  # the NNAdapter context property that chooses among several NPUs
    driver_nodes: tuple[str, ...] = ()  # globs; the first one shows that the NPU is there
    driver_versions: Mapping[str, str] = field(default_factory=dict)  # by chip: how the right version starts
    driver_version_command: str | None = None  # prints a text that ends with the version
    families: Mapping[str, str] = field(default_factory=dict)  # the chip behind a name that it shares with others
    is_card: bool = False  # it plugs into any host, so the host's chip says nothing
    toolchain: str | None = None  # what builds its models, if the user must supply that

    @property
    def loads(self) -> list[str]:
        return [NNADAPTER, self.hal] if self.hal else []

    def chip_of(self, soc: str | None) -> str | None:
        """Which of this row's chips a device with that SoC would have."""
        chips = (self.families.get(word, word) for word in _words(soc))
        return next((chip for chip in chips if chip in self.chips), None)

    def is_present(self, soc: str | None, nodes: Sequence[str]) -> bool:
        """The chip's own name is proof. A card, or a family in which some chips have no NPU, needs the driver too."""
        if any(word in self.chips for word in _words(soc)):
            return True
        has_driver = any(matching(nodes, pattern) for pattern in self.driver_nodes[:1])
        return has_driver and (self.is_card or self.chip_of(soc) is not None)


def _words(soc: str | None) -> list[str]:
    """Whole words, because an rv1126b is not an rv1126. "Kirin 990" is one word."""
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z]) (?=\d)", "", (soc or "").lower()))


def _libraries(names: str) -> tuple[str, ...]:
    return tuple(f"lib{name}.so" for name in names.split())


def _cann_setup() -> tuple[str, ...]:
    def folders(parent: str, children: str) -> str:
        return ":".join(f"{parent}/{child}" for child in children.split())

    toolkit = "/usr/local/Ascend/ascend-toolkit/latest"
    documented = {
        "LD_LIBRARY_PATH": folders(toolkit, "fwkacllib/lib64 acllib/lib64 atc/lib64 opp/op_proto/built-in"),
        "PYTHONPATH": ":".join(
            f"{toolkit}/{part}/python/site-packages" for part in ("fwkacllib", "acllib", "toolkit", "atc")
        ),
        "PATH": folders(toolkit, "atc/bin atc/ccec_compiler/bin"),
        "ASCEND_AICPU_PATH": toolkit,
        "ASCEND_OPP_PATH": f"{toolkit}/opp",
        "TOOLCHAIN_HOME": f"{toolkit}/toolkit",
    }
    return (
        export("LD_LIBRARY_PATH", folders("/usr/local/Ascend/driver", "lib64 lib64/driver lib64/common")),
        "cann=/usr/local/Ascend/ascend-toolkit/set_env.sh",
        '[ -r "$cann" ] || cann=$HOME/Ascend/ascend-toolkit/set_env.sh',
        # It is a bash script, which would end a plain sh. So bash runs it, and sh takes over the variables.
        """cann=$(bash -c '[ -r "$0" ] || exit; cann_from=$PWD; . "$0" >&2; cd "$cann_from"; sh -c "export -p"' """
        '"$cann" 2>/dev/null </dev/null)',
        'if [ -n "$cann" ]; then eval "$cann"; else',
        *(export(name, value) for name, value in documented.items()),
        "fi",
    )


_VIVANTE = "GAL VSC OpenVX OpenVXU OpenCL NNArchPerf NNGPUBinary NNVXCBinary Ovx12VXCBinary"
_GALCORE_VERSION = "dmesg | grep 'Galcore version' || cat /sys/module/galcore/version"
_AMLOGIC = ("a311d", "s905d3", "c308x")
_AMLOGIC_FAMILIES = {"g12b": "a311d", "sm1": "s905d3"}
_ROCKCHIP = ("rk1808", "rv1109", "rv1126")

# Where two rows drive the same chip, the better one comes first.
_ROWS = [
    Accelerator(
        "huawei_kirin_npu",
        chips=("kirin810", "kirin820", "kirin985", "kirin990", "kirin9000", "kirin9000e"),
        platforms=("android/arm64-v8a", "android/armeabi-v7a"),
        hal="libhuawei_kirin_npu.so",
        ddk=_libraries("hiai hiai_ir hiai_ir_build hcl"),
        needs_root=True,
    ),
    Accelerator(
        "huawei_ascend_npu",
        chips=("ascend310", "ascend310p", "ascend910"),
        platforms=("linux/x86_64", "linux/arm64"),
        hal="libhuawei_ascend_npu.so",
        ddk=_libraries("ascendcl ge_compiler"),
        setup=_cann_setup(),
        device_ids_property="HUAWEI_ASCEND_NPU_SELECTED_DEVICE_IDS",
        driver_nodes=("/dev/davinci[0-9]*", "/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"),
        is_card=True,
    ),
    Accelerator(
        "verisilicon_timvx",
        chips=(*_AMLOGIC, *_ROCKCHIP, "imx8mp"),
        platforms=("linux/arm64", "linux/armhf", "android/armeabi-v7a"),
        hal="libverisilicon_timvx.so",
        ddk=_libraries(f"tim-vx ArchModelSw CLC {_VIVANTE}"),
        env={"VIV_VX_ENABLE_GRAPH_TRANSFORM": "-pcq:1", "VIV_VX_SET_PER_CHANNEL_ENTROPY": "100"},
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys(_AMLOGIC, "6.4.4.3")
        | dict.fromkeys(_ROCKCHIP, "6.4.6.5")
        | {"imx8mp": "6.4.3.p1"},
        driver_version_command=_GALCORE_VERSION,
        families=_AMLOGIC_FAMILIES,
    ),
    Accelerator(
        "rockchip_npu",
        chips=(*_ROCKCHIP, "rk1806"),
        platforms=("linux/arm64", "linux/armhf"),
        hal="librockchip_npu.so",
        ddk=(*_libraries("rknpu_ddk rknn_runtime GAL OpenVX VSC"), "libgomp.so.1"),
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys((*_ROCKCHIP, "rk1806"), "6.4.0"),
        driver_version_command=_GALCORE_VERSION,
    ),
    Accelerator(
        "amlogic_npu",
        chips=_AMLOGIC,
        platforms=("linux/arm64", "android/armeabi-v7a"),
        hal="libamlogic_npu.so",
        ddk=_libraries(f"amlnpu_ddk nnrt nnsdk_lite ovxlib archmodelSw {_VIVANTE}"),
        int8_only=True,
        driver_nodes=("/dev/galcore",),
        driver_versions=dict.fromkeys(_AMLOGIC, "6.4.4.3"),
        driver_version_command=_GALCORE_VERSION,
        families=_AMLOGIC_FAMILIES,
    ),
    Accelerator(
        "imagination_nna",
        chips=("t7510",),
        platforms=("linux/arm64",),
        hal="libimagination_nna.so",
        ddk=_libraries("imgdnn nnasession crypto"),
        int8_only=True,
    ),
    Accelerator(
        "mediatek_apu",
        chips=("mt8168", "mt8175"),
        platforms=("android/armeabi-v7a", "android/arm64-v8a"),
        hal="libmediatek_apu.so",
        ddk=("libneuron_adapter.so or libneuron_adapter_mgvi.so",),
        int8_only=True,
    ),
    Accelerator(
        rknn.TOOLKIT_2.accelerator,
        chips=(*rknn.TOOLKIT_2.chips, *rknn.CHIP_ALIASES),
        platforms=("linux/arm64", "linux/armhf", "android/arm64-v8a", "android/armeabi-v7a"),
        ddk=("librknnrt.so or librknnmrt.so",),
        families=rknn.CHIP_ALIASES,
    ),
    Accelerator(
        rknn.TOOLKIT_1.accelerator,
        chips=rknn.TOOLKIT_1.chips,
        platforms=("linux/arm64", "linux/armhf"),
        toolchain=rknn.TOOLKIT_1.toolchain,
    ),
]
ACCELERATORS: dict[str, Accelerator] = {row.name: row for row in _ROWS}


def find_accelerator(name: str) -> Accelerator:
    word = name.strip().lower()
    if word in ACCELERATORS:
        return ACCELERATORS[word]
    meant = [row.name for row in _ROWS if word in row.name.split("_") or row.chip_of(word)]  # a vendor, or a chip
    fix = "Did you mean " + " or ".join(f"'{one}'" for one in meant) + "?" if meant else suggest(word, ACCELERATORS)
    raise InputError(f"unknown accelerator '{name}'", fix)


def equip(bundle: Bundle, accelerator: Accelerator) -> None:
    """Add what the accelerator needs. Its variables go first, so that everyone else's win."""
    bundle.env[:0] = accelerator.env.items()
    bundle.setup[:0] = accelerator.setup
    bundle.loads += [name for name in accelerator.loads if name not in bundle.loads]
