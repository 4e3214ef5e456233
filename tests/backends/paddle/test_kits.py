import pytest

from orchestrator import registry
from orchestrator.devices.bundle.files import File, Symlink
from orchestrator.devices.bundle.kits import check_kit, pick_kit
from orchestrator.errors import InputError, JobError
from orchestrator.results.types import Facts
from orchestrator.spec.inventory import load_inventory

BINARY = "lite/api/tools/benchmark/benchmark_bin"
V8, V7 = "lite/build.lite.android.armv8.clang", "lite/build.lite.android.armv7.clang"
PUBLISHED = "inference_lite_lib.android.nnadapter/cxx/lib"
DEMO = "demo/libs/PaddleLite"
KIRIN, NNADAPTER, HAL = "huawei_kirin_npu", "libnnadapter.so", "libhuawei_kirin_npu.so"


@pytest.fixture
def kit(project):
    def make(entry, *files):
        for name in files:
            project.write(name, name, 0o755)
        project.describe({}, {"d": {"url": "local://", "kit": "k"}}, kits={"k": entry})
        return load_inventory(project.folder / "lab.yaml").devices[0].kit

    return make


def pick(kit, platform="android/arm64-v8a", accelerator=None, soc=None):
    os, abi = platform.split("/")
    return pick_kit(kit, Facts(os=os, abi=abi, soc=soc, workdir="/w"), registry.accelerators().get(accelerator))


def origins(tree):
    """Where each file came from, which is what the fixture wrote in it."""
    return {name: entry.source.read_text() for name, entry in tree.items() if isinstance(entry, File)}


def by_name(*paths):
    return {path.rpartition("/")[2]: path for path in paths}


def test_a_build_and_the_demo_give_what_the_accelerator_needs(kit):
    demo = f"{DEMO}/android/arm64-v8a/lib"
    for_cpu = [f"{V8}/{BINARY}", f"{demo}/cpu/libc++_shared.so"]
    for_npu = [f"{V8}/{PUBLISHED}/{NNADAPTER}", f"{V8}/{PUBLISHED}/{HAL}", f"{demo}/{KIRIN}/libhiai.so"]
    unwanted = [
        f"{V7}/{BINARY}",
        f"{V8}/{PUBLISHED}/libpaddle_full_api_shared.so",
        f"{demo}/{KIRIN}/{HAL}",
        f"{demo}/{KIRIN}/.gitignore",
        f"{demo}/mediatek_apu/libmediatek_apu.so",
        f"{DEMO}/android/armeabi-v7a/lib/{KIRIN}/libhcl.so",
    ]
    both = kit({"root": ["lite", "demo"]}, *for_cpu, *for_npu, *unwanted)
    assert origins(pick(both, accelerator=KIRIN)) == by_name(*for_cpu, *for_npu)
    assert origins(pick(both)) == by_name(*for_cpu)
    assert check_kit(both) == {}


@pytest.mark.parametrize(
    ("platform", "build"),
    [
        ("android/arm64-v8a", "build.lite.android.armv8.clang"),
        ("android/armeabi-v7a", "build.lite.android.armv7.gcc"),
        ("linux/arm64", "build.lite.linux.armv8.gcc.opencl"),
        ("linux/armhf", "build.lite.linux.armv7hf.gcc"),
        ("linux/x86_64", "build.lite.linux.x86.gcc"),
        ("macos/arm64", "build.macos.armmacos.armv8"),
    ],
)
def test_each_platform_gets_its_own_build(kit, platform, build):
    others = ["android.armv8.clang", "android.armv7.gcc", "linux.armv8.gcc", "linux.armv7hf.gcc", "linux.x86.gcc"]
    tree = kit("lite", *(f"lite/build.lite.{one}/{BINARY}" for one in others), f"lite/{build}/{BINARY}")
    assert origins(pick(tree, platform)) == by_name(f"lite/{build}/{BINARY}")


def test_a_renamed_x86_build_brings_mkl(kit):
    mkl = "mine/third_party/install/mklml/lib"
    wanted = ["mine/inference_lite_lib/bin/benchmark_bin", f"{mkl}/libmklml_intel.so", f"{mkl}/libiomp5.so"]
    assert origins(pick(kit("mine", *wanted, f"{mkl}/libmklml_gnu.so"), "linux/x86_64")) == by_name(*wanted)


def test_a_64_bit_phone_takes_32_bit_files_if_only_they_have_the_hal(kit):
    old = [f"{V7}/{BINARY}", f"{V7}/{PUBLISHED}/{NNADAPTER}", f"{V7}/{PUBLISHED}/{HAL}"]
    tree = kit("lite", *old, f"{V8}/{BINARY}", f"{V8}/{PUBLISHED}/{NNADAPTER}")
    assert origins(pick(tree, accelerator=KIRIN)) == by_name(*old)


def test_runtime_and_hal_come_from_one_build(kit):
    source = f"{V8}.kirin/lite/backends/nnadapter/nnadapter/src"
    wanted = [f"{V8}/{BINARY}", f"{source}/{NNADAPTER}", f"{source}/driver/{KIRIN}/{HAL}"]
    tree = kit("lite", *wanted, f"{V8}/{PUBLISHED}/{NNADAPTER}")
    assert origins(pick(tree, accelerator=KIRIN)) == by_name(*wanted)


def test_the_users_own_binary_wins_and_decides_the_abi(kit, project):
    mine = project.write("benchmark_bin", b"\x7fELF\x01\x01" + bytes(12) + b"\x28\x00")
    ddk = [f"{DEMO}/android/{abi}/lib/{KIRIN}/libhiai.so" for abi in ("arm64-v8a", "armeabi-v7a")]
    tree = pick(kit({"root": ["lite", "demo"], "files": "benchmark_bin"}, *ddk, f"{V7}/{BINARY}"), accelerator=KIRIN)
    assert (tree["benchmark_bin"].source, origins(tree)["libhiai.so"]) == (mine, ddk[1])


def test_the_vivante_sdk_follows_the_chip_and_not_the_demos_links(kit, project):
    folder = f"{DEMO}/linux/arm64/lib/verisilicon_timvx"
    amlogic = [f"{folder}/viv_sdk_6_4_4_3/lib/{name}" for name in ("libGAL.so", "a311d/libNNGPUBinary.so")]
    rockchip = [f"{folder}/viv_sdk_6_4_6_5/lib/{name}" for name in ("libGAL.so", "1808/libNNGPUBinary.so")]
    demo = kit("demo", *amlogic, *rockchip)
    for name, path in {**by_name(*amlogic), "libgone.so": "nowhere"}.items():
        (project.folder / folder / name).symlink_to(project.folder / path)
    for soc, wanted in {"rk1808": rockchip, "g12b": amlogic, None: amlogic}.items():
        assert origins(pick(demo, "linux/arm64", "verisilicon_timvx", soc)) == by_name(*wanted)


def test_any_other_folder_gives_its_contents(kit, project):
    plain = kit({"root": "sdk", "files": "new/tool"}, "sdk/tool", "sdk/libx.so.1", "sdk/data/a", "new/tool")
    (project.folder / "sdk/libx.so").symlink_to("libx.so.1")
    tree = check_kit(plain)
    assert origins(tree) == {"tool": "new/tool", "libx.so.1": "sdk/libx.so.1", "data/a": "sdk/data/a"}
    assert tree["libx.so"] == Symlink("libx.so.1")
    assert pick(plain) == tree


def test_only_a_single_folder_is_short_for_root(kit):
    assert list(origins(check_kit(kit("sdk", "sdk/tool")))) == ["tool"]
    assert list(origins(check_kit(kit(["sdk"])))) == ["sdk/tool"]


def test_a_tree_with_nothing_for_the_device_says_what_it_has(kit):
    with pytest.raises(JobError, match="no benchmark_bin for linux/arm64, only for android/arm64-v8a") as caught:
        pick(kit("lite", f"{V8}/{BINARY}"), "linux/arm64")
    assert (caught.value.code, "--with_benchmark=ON" in caught.value.fix) == ("wrong-abi", True)


@pytest.mark.parametrize(
    ("root", "files", "said"),
    [
        ("lite", ["lite/lite/CMakeLists.txt"], "source tree with no build"),
        ("sdk.tar.gz", ["sdk.tar.gz"], "is not a folder"),
        (["a", "b"], ["a/tool", "b/tool"], "two different files would both be 'tool'"),
    ],
)
def test_a_bad_root_is_refused_with_its_line(kit, root, files, said):
    with pytest.raises(InputError, match=rf"lab\.yaml:\d+: .*{said}"):
        check_kit(kit({"root": root}, *files))


def test_a_tree_is_walked_once_for_each_reading_of_the_inventory(kit, project):
    first = kit("lite", f"{V8}/{BINARY}")
    pick(first).clear()
    project.write(f"{V8}/{PUBLISHED}/libc++_shared.so", "")
    assert list(pick(first)) == ["benchmark_bin"]
    assert list(pick(kit("lite"))) == ["benchmark_bin", "libc++_shared.so"]
