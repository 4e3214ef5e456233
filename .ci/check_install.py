"""Install orch as a user would, from a wheel and from git, and benchmark a model far from the checkout."""

import json
import os
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
EXAMPLE = CHECKOUT / "examples/orch-openvino"


def uv(*args):
    subprocess.run([sys.executable, "-m", "uv", "--quiet", *args], check=True)


def check(source, folder):
    uv("venv", "--python", sys.executable, folder / "venv")
    uv("pip", "install", "--python", folder / "venv", source)
    bench(source, folder)


def check_the_example(folder):
    """Install the example plug-in beside the wheel, and give the device, which is this machine, OpenVINO."""
    (pin,) = re.findall(r"openvino==[\d.]+", (EXAMPLE / "orch_openvino/__init__.py").read_text())
    uv("pip", "install", "--python", folder / "venv", "--no-deps", EXAMPLE, pin)
    (packages,) = folder.glob("venv/lib/python*/site-packages")
    (packages / "openvino_telemetry.py").write_text("raise SystemExit('the engine let OpenVINO load its telemetry')")
    result = bench(EXAMPLE, folder, "--runtime", "openvino", "--threads", "1", "--launches", "1", "--repeats", "5")
    found = result["verdict"]["accuracy"], result["verdict"]["placement"], result["details"]
    if found != ("match", "cpu", {"hardware": "CPU", "precision": "f32", "threads": 1}):
        sys.exit(f"{EXAMPLE}: {found}")


def bench(source, folder, *flags):
    env = {name: value for name, value in os.environ.items() if not name.startswith(("ADB_", "ANDROID_"))}
    env.update(
        ORCH_CACHE=str(folder / "cache"), ORCH_STORE=str(folder / "store"), ORCH_LEASE_DIR=str(folder / "leases")
    )
    # orch bench prefers an attached phone. Show it a port where no adb server is, or can start.
    with socket.socket() as no_server:
        no_server.bind(("127.0.0.1", 0))
        env["ANDROID_ADB_SERVER_PORT"] = str(no_server.getsockname()[1])
        command = [folder / "venv/bin/orch", "bench", "builtin:mobilenet_v1", "--json", *flags]
        done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True, timeout=300)
    if done.returncode != 0:
        sys.exit(f"{source}: orch bench exited with {done.returncode}\n{done.stdout}")
    result = json.loads(done.stdout)["results"][0]
    if result["status"] != "ok" or not result["latency_ms"]["avg"] > 0:
        sys.exit(f"{source}: no timing in {result}")
    print(f"{source}: {result['latency_ms']['avg']:.2f} ms")
    return result


def main():
    with tempfile.TemporaryDirectory(prefix="orch-install-") as name:
        scratch = Path(name)
        uv("build", "--wheel", "--python", sys.executable, "--out-dir", scratch, CHECKOUT)
        check(next(scratch.glob("*.whl")), scratch / "from-wheel")
        in_the_lab = [sys.executable, "-m", "pytest", "-q", "tests/test_installed.py"]
        env = {**os.environ, "ORCH_TEST_COMMAND": str(scratch / "from-wheel/venv/bin/orch")}
        subprocess.run(in_the_lab, cwd=CHECKOUT, env=env, check=True)
        check_the_example(scratch / "from-wheel")
        check(f"git+{CHECKOUT.as_uri()}", scratch / "from-git")


if __name__ == "__main__":
    main()
