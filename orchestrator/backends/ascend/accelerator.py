"""Huawei's Ascend cards, and the CANN environment that any program needs to use one."""

from __future__ import annotations

from orchestrator.devices.accelerators import Accelerator
from orchestrator.devices.shell import export, prepend

_ROOTS = ("/usr/local/Ascend", '"$HOME"/Ascend')
# The toolkit, under its old and its new name, comes before the packages that can only run models.
_PACKAGES = ("ascend-toolkit", "cann", "nnae", "nnrt")
# These are for a CANN whose own script is missing or cannot be run. Each path starts from its `latest` folder.
_SEARCH_PATHS = {
    "LD_LIBRARY_PATH": ("lib64", "fwkacllib/lib64", "acllib/lib64", "atc/lib64", "opp/op_proto/built-in"),
    "PYTHONPATH": tuple(f"{part}python/site-packages" for part in ("", "fwkacllib/", "acllib/", "toolkit/", "atc/")),
    "PATH": ("bin", "atc/bin", "atc/ccec_compiler/bin"),
}
_FOLDERS = {"ASCEND_AICPU_PATH": "", "ASCEND_OPP_PATH": "/opp", "TOOLCHAIN_HOME": "/toolkit"}


def _cann_setup() -> tuple[str, ...]:
    places = " ".join(f"{root}/{package}" for package in _PACKAGES for root in _ROOTS)
    driver = ":".join(f"/usr/local/Ascend/driver/{folder}" for folder in ("lib64", "lib64/driver", "lib64/common"))
    return (
        export("LD_LIBRARY_PATH", driver),
        f"for cann in {places} ''; do",
        '[ -z "$cann" ] || [ -r "$cann/set_env.sh" ] || [ -d "$cann/latest" ] && break',
        "done",
        # It is a bash script, which would end a plain sh. So bash runs it, and sh takes over the variables.
        """cann_env=$([ -n "$cann" ] && bash -c '[ -r "$0" ] || exit; cann_from=$PWD; . "$0" >&2; cd "$cann_from"; """
        """sh -c "export -p"' "$cann/set_env.sh" 2>/dev/null </dev/null)""",
        'if [ -n "$cann_env" ]; then eval "$cann_env"; elif [ -n "$cann" ]; then',
        '[ ! -d "$cann/latest" ] || cann=$cann/latest',  # The package called `cann` has no such folder.
        *(prepend(name, ":".join(f'"$cann"/{one}' for one in folders)) for name, folders in _SEARCH_PATHS.items()),
        *(f"{name}=${{{name}:-$cann{folder}}}; export {name}" for name, folder in _FOLDERS.items()),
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
