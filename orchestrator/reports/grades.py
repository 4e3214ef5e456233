"""A result's status and verdicts, boiled down to one word."""

from __future__ import annotations

from typing import Literal, NamedTuple

from orchestrator.results.types import Result

Grade = Literal["failed", "doubtful", "unverified", "trusted", "skipped"]


class Legend(NamedTuple):
    word: str
    symbol: str
    meaning: str


# Worst first, which is the order of every summary.
GRADES: dict[Grade, Legend] = {
    "failed": Legend("Failed", "✕", "The job gave no usable result"),
    "doubtful": Legend("Doubtful", "!", "Throttled, busy, noisy, or not all on the accelerator"),
    "unverified": Legend("Partly checked", "?", "No fault, but a verdict is unknown"),
    "trusted": Legend("Trusted", "✓", "Every verdict is good"),
    "skipped": Legend("Skipped", "-", "The job does not apply to the device"),
}

VERDICT_GRADES: dict[str, Grade] = {
    **dict.fromkeys(["cpu", "accelerator", "match", "cool", "stable", "quiet"], "trusted"),
    **dict.fromkeys(["unknown", "unchecked"], "unverified"),
    **dict.fromkeys(["partial", "fallback", "throttled", "noisy", "busy"], "doubtful"),
    "mismatch": "failed",
}


def grade(result: Result) -> Grade:
    if result.status != "ok":
        return result.status
    found = {VERDICT_GRADES[word] for _, word in result.verdict}
    return next(name for name in GRADES if name in found)


def concerns(result: Result) -> list[str]:
    """Why the result is not trusted, in a few words each."""
    if result.error:
        return [result.error.code]
    doubts = [word for _, word in result.verdict if VERDICT_GRADES[word] in ("doubtful", "failed")]
    return doubts or [f"{name} {word}" for name, word in result.verdict if VERDICT_GRADES[word] == "unverified"]
