"""Preflight against real loaders: what it refuses must really fail on the device, and what it passes must run."""

import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from orchestrator import registry
from orchestrator.devices.accelerators import equip
from orchestrator.devices.bundle.contents import Bundle
from orchestrator.devices.bundle.files import gather
from orchestrator.devices.facts import read_device
from orchestrator.devices.preflight import Preflight
from orchestrator.devices.remote.link import connect
from orchestrator.errors import JobError
from orchestrator.spec.inventory import DeviceSpec
from tests.support import workspace_on

ARM64, ARM = 183, 40
TIMVX = registry.accelerators()["verisilicon_timvx"]
# Loads each argument by name, as benchmark_bin loads NNAdapter.
MAIN = """
#include <dlfcn.h>
int main(int count, char **names) { while (--count) if (!dlopen(names[count], RTLD_NOW)) return 1; return 0; }
"""
CALLER = "int feature(void); int main(void) { return feature(); }"


class Kit:
    """A folder of small real programs and libraries."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def program(self, *flags, source=MAIN):
        return self._compile("tool", source, flags)

    def library(self, name, *flags, version=None, source="int feature(void) { return 0; }"):
        if version:
            script = self.folder.with_name("versions")
            script.write_text(f"{version} {{ global: *; }};")
            flags += (f"-Wl,--version-script={script}",)
        return self._compile(name, source, ("-shared", "-fPIC", f"-Wl,-soname,{Path(name).name}", *flags))

    def script(self, text):
        (self.folder / "tool").write_bytes(text)
        (self.folder / "tool").chmod(0o755)

    def bundle(self, loads=(), **more):
        files = gather(sorted(self.folder.iterdir()))
        return Bundle(" ".join(["./tool", *loads]), files, programs=["tool"], loads=list(loads), **more)

    def _compile(self, name, source, flags):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True)
        linking = ["-Wl,--no-as-needed,--allow-shlib-undefined", *flags]
        subprocess.run(["gcc", "-xc", "-", "-xnone", "-o", path, *linking], input=source, text=True, check=True)
        return path


class Link:
    def __init__(self, transport, spec, artifacts):
        self.transport, self.artifacts, self.trips = transport, artifacts, 0
        self.facts, self.tools = read_device(transport, spec)
        self.check = Preflight(self, self.facts, self.tools).check

    def run(self, *args, **options):
        self.trips += 1
        return self.transport.run(*args, **options)

    def really_runs(self, bundle):
        workspace = workspace_on(self.transport, self.facts, self.tools)
        folder = workspace.stage(bundle, lambda sent, total: None)
        return folder.launch(1, 30, Path(tempfile.mkdtemp(dir=self.artifacts))).exit_status == 0

    def passes(self, bundle):
        assert self.check(bundle, None) == []
        assert self.really_runs(bundle)

    def refuses(self, bundle, code, message):
        with pytest.raises(JobError, match=message) as caught:
            self.check(bundle, None)
        assert caught.value.code == code
        assert not self.really_runs(bundle)
        return caught.value.fix


def retarget(path, machine):
    content = path.read_bytes()
    path.write_bytes(content[:18] + machine.to_bytes(2, "little") + content[20:])
    return path


@pytest.fixture
def kit(tmp_path):
    return Kit(tmp_path / "the kit")


@pytest.fixture
def link(tmp_path):
    with ExitStack() as cleanup:

        def open_link(device, **settings):
            spec = DeviceSpec.model_validate({**device.entry, **settings})
            return Link(cleanup.enter_context(closing(connect(spec, print))), spec, tmp_path)

        yield open_link


@pytest.fixture
def board(link, dropbear):
    return link(dropbear)


def test_libraries_are_followed_through_the_hal(kit, link, any_device):
    device, ddk = link(any_device), kit.library("libddk.so.1")
    kit.library("libhal.so", ddk)
    kit.program()
    device.passes(kit.bundle(["libhal.so"]))
    ddk.unlink()
    assert "Add libddk.so.1" in device.refuses(kit.bundle(["libhal.so"]), "missing-library", "libhal.so needs libddk")
    device.refuses(kit.bundle(["libother.so"]), "missing-library", "the job loads libother.so")


def test_a_glibc_newer_than_the_devices_is_refused(kit, link, any_device):
    future = kit.library("libc.so.6", "-nostdlib", version="GLIBC_2.99")
    kit.program("-nostdlib", "-emain", future, source=CALLER)
    future.unlink()
    link(any_device).refuses(kit.bundle(), "wrong-abi", r"tool needs GLIBC_2.99, but .*libc.so.6 stops at GLIBC_2.\d\d")


def test_a_kits_own_library_may_be_too_old(kit, board):
    kit.program(kit.library("libx.so", version="X_2"), source=CALLER)
    board.passes(kit.bundle())
    kit.library("libx.so", version="X_1")
    board.refuses(kit.bundle(), "wrong-abi", "tool needs X_2, but the kit's libx.so stops at X_1")


@pytest.mark.parametrize("flags", [[], ["-static", "-w"]], ids=["dynamic", "static"])
def test_a_program_for_another_cpu_is_refused(kit, board, flags):
    program = kit.program(*flags, source="int main() { return 0; }")
    board.passes(kit.bundle())
    retarget(program, 8)  # MIPS, for which no developer's machine has an emulator
    assert str(program) in board.refuses(kit.bundle(), "wrong-abi", "another CPU .*, but the device is x86_64")


@pytest.mark.parametrize(
    ("loader", "libc"), [("/system/bin/linker64", "Android's bionic"), ("/lib/ld-musl-x86_64.so.1", "musl")]
)
def test_a_program_for_another_c_library_is_refused(kit, board, loader, libc):
    kit.program(f"-Wl,--dynamic-linker={loader}")
    board.refuses(kit.bundle(), "wrong-abi", f"{libc}, whose loader {loader} is not on .*ld-linux-x86-64")


def test_a_library_that_does_not_suit_the_program_is_named(kit, board):
    kit.program()
    hal = retarget(kit.library("libhal.so"), ARM64)
    assert str(hal) in board.refuses(kit.bundle(["libhal.so"]), "wrong-abi", "libhal.so is built for arm64")
    hal.write_text("version 1 of a pointer to a large file")
    board.refuses(kit.bundle(["libhal.so"]), "wrong-abi", "libhal.so is not an ELF library")
    bionic = kit.library("libc.so", "-nostdlib", version="LIBC")
    kit.library("libhal.so", "-nostdlib", bionic, source=CALLER)
    bionic.unlink()
    board.refuses(kit.bundle(["libhal.so"]), "wrong-abi", "libhal.so is built for bionic, but tool for glibc")


def test_a_subfolder_counts_only_if_it_is_on_the_search_path(kit, board):
    library = kit.library("lib/libx.so.1")
    (kit.folder / "lib/libhal.so").symlink_to("libx.so.1")
    kit.program(library)
    assert "subfolder lib" in board.refuses(kit.bundle(), "missing-library", "tool needs libx.so.1")
    board.passes(kit.bundle(["libhal.so"], env=[("LD_LIBRARY_PATH", "lib")]))
    board.passes(kit.bundle(setup=['export LD_LIBRARY_PATH="$PWD/lib"']))
    kit.program(library, "-Wl,-rpath,$ORIGIN/lib")
    board.passes(kit.bundle())


def test_the_devices_own_search_path_is_followed(kit, link, start_device):
    library = kit.library("libx.so")
    foreign = retarget(kit.library("foreign"), ARM)
    files = {"/opt/my sdk/libx.so": library, "/usr/lib/libx.so": foreign}
    device = link(start_device("dropbear", files=files))
    kit.program(library, "-Wl,-rpath,/opt/my sdk")
    library.unlink()
    device.passes(kit.bundle())
    kit.program()
    device.refuses(kit.bundle(["libx.so"]), "missing-library", "the device's /usr/lib/libx.so is built for armhf")
    device.passes(kit.bundle(["libx.so"], env=[("LD_LIBRARY_PATH", "/opt/my sdk")]))


@pytest.mark.parametrize(
    ("kind", "folder", "configuration"),
    [
        ("android", "/vendor/lib64", {}),
        ("android", "/apex/com.android.runtime/lib64/bionic", {}),
        (
            "dropbear",
            "/opt/npu",
            {"/etc/ld.so.conf": b"# all\ninclude conf.d/*.conf\n", "/etc/conf.d/a.conf": b"/opt/npu"},
        ),
    ],
)
def test_system_folders_are_searched(kit, link, start_device, kind, folder, configuration):
    library = kit.library("libx.so")
    device = link(start_device(kind, files={f"{folder}/libx.so": library, **configuration}))
    kit.program(library)
    library.unlink()
    assert device.check(kit.bundle(), None) == []


def test_an_unknown_search_path_only_warns(kit, board):
    kit.program(kit.library("lib/libx.so"))
    preloading = kit.bundle(env=[("LD_PRELOAD", "lib/libx.so")])
    (kit.folder / "env.sh").write_text("export LD_LIBRARY_PATH=lib")
    for bundle in (preloading, kit.bundle(setup=[". ./env.sh"])):
        (warning,) = board.check(bundle, None)
        assert "tool needs libx.so" in warning
        assert board.really_runs(bundle)


def test_of_a_wrapper_only_its_own_start_is_certain(kit, board):
    kit.script(b"#!/bin/sh\nexit 0\n")
    retarget(kit.library("libforeign.so"), ARM64)
    (warning,) = board.check(kit.bundle(["libforeign.so", "libhal.so"]), None)
    assert "the job loads libhal.so" in warning
    kit.script(b"exit 0\n")
    board.passes(kit.bundle())
    kit.script(b"#!/bin/bash\nexit 0\n")
    board.refuses(kit.bundle(), "wrong-abi", "a script for /bin/bash, which is not on the device")
    kit.script(b"#!/bin/sh\r\ntrue\r\n")
    board.refuses(kit.bundle(), "wrong-abi", "Windows line endings")


def test_a_program_that_an_emulator_takes_is_only_warned_about(kit, link, start_device):
    listing = b"#!/system/bin/sh\necho qemu-aarch64 register status"  # the lab cannot add to the kernel's handlers
    retarget(kit.program(), ARM64)
    (warning,) = link(start_device("android", files={"/system/bin/ls": listing})).check(kit.bundle(), None)
    assert "under an emulator" in warning


def test_a_program_needs_its_exec_bit(kit, board):
    kit.program().chmod(0o644)
    assert "chmod +x" in board.refuses(kit.bundle(), "wrong-abi", "tool is not executable")


def test_a_damaged_program_is_left_to_the_device(kit, board):
    program = kit.program()
    program.write_bytes(program.read_bytes()[:100])
    assert board.check(kit.bundle(), None) == []


def test_a_noexec_workdir_is_refused(kit, link, any_device):
    kit.program()
    with pytest.raises(JobError, match="/proc is mounted noexec") as caught:
        link(any_device, workdir="/proc/not/yet/made").check(kit.bundle(), None)
    assert caught.value.code == "bad-workdir"


def test_the_device_is_asked_once_and_only_if_there_is_a_question(kit, board, dropbear):
    assert (board.check(Bundle("true"), None), board.trips) == ([], 0)
    kit.program()
    for number in range(3):
        (kit.folder / "model").write_text(str(number))
        bundle = kit.bundle()
        bundle.command += f" --threads={number}"
        board.check(bundle, None)
    assert board.trips == 1
    assert not (dropbear.home / ".orch").exists()


def npu_warnings(kit, device, accelerator, ddk=()):
    kit.program()
    library = kit.library(accelerator.loads[-1]).read_bytes()
    for name in ("libnnadapter.so", *ddk):
        (kit.folder / name).write_bytes(library)
    bundle = kit.bundle()
    equip(bundle, accelerator)
    return "\n".join(device.check(bundle, accelerator))


def test_a_device_that_differs_from_its_row_is_only_warned_about(kit, link, start_device):
    phone = link(start_device("android", props={"ro.board.platform": "mt8168"}))
    said = npu_warnings(kit, phone, registry.accelerators()["huawei_kirin_npu"], ddk=["libhiai.so", "libhcl.so"])
    assert "but the device is android/x86_64" in said
    assert "chip is mt8168. It has mediatek_apu." in said
    assert "needs root" in said
    assert "may need libhiai_ir.so, libhiai_ir_build.so, which" in said
    assert "has no /dev/galcore" in npu_warnings(kit, phone, TIMVX)


@pytest.mark.parametrize(("version", "warnings"), [("6.4.4.3.310723AAA", 0), ("6.4.4.31", 1), ("6.4.6.5.351518", 1)])
def test_the_drivers_version_is_compared_with_the_chips(kit, link, start_device, version, warnings):
    dmesg = f"#!/system/bin/sh\necho '[   24.1] Galcore version {version}'".encode()
    props = {"ro.board.platform": "a311d", "ro.product.cpu.abi": "arm64-v8a"}
    box = link(start_device("android", props=props, files={"/dev/galcore": b"", "/system/bin/dmesg": dmesg}))
    expected = f"the NPU driver is {version}, but the libraries of verisilicon_timvx expect 6.4.4.3 on a311d"
    assert npu_warnings(kit, box, TIMVX, TIMVX.ddk) == expected * warnings


def test_cann_is_found_through_the_accelerators_setup(kit, link, start_device):
    library = kit.library("libascendcl.so")
    folder = "/usr/local/Ascend/ascend-toolkit/latest/acllib/lib64"
    nodes = ["/dev/davinci4", "/dev/davinci_manager", "/dev/devmm_svm", "/dev/hisi_hdc"]
    files = {f"{folder}/libascendcl.so": library, f"{folder}/libge_compiler.so": library, **dict.fromkeys(nodes, b"")}
    host = link(start_device("dropbear", files=files))
    library.unlink()
    assert npu_warnings(kit, host, registry.accelerators()["huawei_ascend_npu"]) == ""


@pytest.mark.parametrize(
    ("kind", "name", "run_path", "is_link"),
    [
        ("android", "libhal.so", "$ORIGIN/../ddk", False),
        ("android", "hal/libhal.so", "$ORIGIN", False),
        ("android", "libhal.so", "$ORIGIN", True),
        ("dropbear", "hal/libhal.so", "$ORIGIN", True),
    ],
)
def test_on_android_a_library_that_looks_around_itself_is_no_link(
    project, start_device, kit, kind, name, run_path, is_link
):
    kit.library(name, f"-Wl,-rpath,{run_path}")
    job = {"files": [str(path) for path in kit.folder.iterdir()], "command": f"test -f {name} -a -L {name}"}
    assert project.result(job, start_device(kind)).launches[0].exit_status == (0 if is_link else 1)
