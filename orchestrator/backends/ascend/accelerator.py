"""Huawei's Ascend cards, and the CANN environment that any program needs to use one."""

from __future__ import annotations

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.shell import export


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


ASCEND = Accelerator(
    "huawei_ascend_npu",
    chips=("ascend310", "ascend310p", "ascend910"),
    platforms=("linux/x86_64", "linux/arm64"),
    loads=("libnnadapter.so", "libhuawei_ascend_npu.so"),
    ddk=("libascendcl.so", "libge_compiler.so"),
    setup=_cann_setup(),
    driver_nodes=("/dev/davinci[0-9]*", "/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"),
    is_card=True,
)
