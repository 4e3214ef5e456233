"""The NPU's load, frequency and driver, which the launch's shell samples while the model runs."""

from __future__ import annotations

import re
from typing import Any

from orchestrator.devices.artifacts import OUT

LOG = "npu.log"
# The driver works out its load over windows of a second, and only after two is one sure to have been filled.
LOAD_NEEDS_MS = 2000

# The files under /sys/kernel/debug are usually root's. What cannot be read is left out.
_START = f"""\
npu_sample() {{
    cat /sys/kernel/debug/rknpu/load
    echo
    for npu in /sys/class/devfreq/*npu*; do
        read -r npu_hz <"$npu/cur_freq"
        read -r npu_governor <"$npu/governor"
        echo "frequency: $npu_hz $npu_governor"
    done
}}
{{ cat /sys/kernel/debug/rknpu/version; echo; }} >{OUT}/{LOG} 2>/dev/null
while sleep $npu_pause || sleep 1; do npu_sample; done >>{OUT}/{LOG} 2>/dev/null </dev/null &
npu_monitor=$!"""
_STOP = f"""\
kill $npu_monitor 2>/dev/null
npu_sample >>{OUT}/{LOG} 2>/dev/null"""


def monitored(command: str, duration_s: float | None = None) -> str:
    """A long launch is sampled less often, so that its log stays short."""
    pause = f"npu_pause={(duration_s or 0) // 50 or 0.25:g}"
    return "\n".join([pause, _START, "(", command, ")", "status=$?", _STOP, "exit $status"])


def with_logcat(command: str) -> str:
    """On Android the runtime writes to logcat. This prints what it wrote there while `command` ran."""
    since = "npu_since=$(date +%s.%N)"
    return "\n".join(
        [since, "(", command, ")", "status=$?", 'logcat -d -s RKNN -T "$npu_since" 2>/dev/null', "exit $status"]
    )


def read_monitor(log: str, busy_ms: float = LOAD_NEEDS_MS) -> dict[str, Any]:
    found: dict[str, Any] = {}
    loads = [list(map(int, re.findall(r"\b(\d{1,3})%", line))) for line in re.findall(r"NPU load:.*", log)]
    if any(loads) and busy_ms >= LOAD_NEEDS_MS:
        found["peak_load_percent"] = [max(core) for core in zip(*filter(None, loads), strict=False)]
    if clocks := re.findall(r"^frequency: (\d{1,18})\b ?(\w*)", log, re.MULTILINE):
        megahertz = [int(hertz) / 1e6 for hertz, _ in clocks]
        found |= {"min_mhz": min(megahertz), "max_mhz": max(megahertz), "governor": clocks[-1][1] or None}
    return found
