"""Good samples with a few things wrong, which get deeper into a parser than random bytes do."""

import random
import re
from contextlib import suppress

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from orchestrator.errors import OrchError

WORDS = [
    "", " ", "\n", "\t", "\0", "0", "-1", "1.5", "nan", "-inf", "1e999", "1e308", "9" * 30, "9" * 400, "9" * 5000,
    "\u00b2", "\u0663", "中", "|", ":", ",", "/", "%", "=", "{", "}", "[", "]", '"', "N/A", "null", "true",
]  # fmt: skip
VALUES = [*WORDS, None, True, 0, -1, 2**70, 10**400, 1e308, float("nan"), [], [[]], [None], [-1], {}, {"a": None}]
_PIECES = (r"\d+", r"\d+(?:\.\d+)?", r"\w+", r"\S+", r"\W", r".*\n", r"\n[\s\S]{0,200}")

# Hypothesis favours small and simple choices. A seed spreads the damage evenly over a sample.
chances = st.integers(0, 2**32).map(random.Random)


def for_all(*strategies, examples=100):
    """The same examples on every run, and no deadline, so that a busy machine cannot fail a test."""
    quick = settings(
        max_examples=examples,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: quick(given(*strategies)(test))


def read_or_refused(read, *arguments):
    """Any other exception would reach the user as a traceback."""
    with suppress(OrchError):
        read(*arguments)


def damaged_text(*samples):
    def damage(chance):
        text = chance.choice(samples)
        for _ in range(chance.randint(1, 5)):
            if pieces := list(re.finditer(chance.choice(_PIECES), text)):
                piece = chance.choice(pieces)
                text = text[: piece.start()] + chance.choice([*WORDS, piece[0] * 2]) + text[piece.end() :]
        return text

    return mostly(chances.map(damage), st.text())


def damaged_bytes(sample):
    def damage(chance):
        data = bytearray(sample)
        for _ in range(chance.randint(1, 4)):
            start, new = chance.randrange(len(data)), chance.choice([b"\0", b"\xff" * 8, chance.randbytes(1)])
            data[start : start + len(new)] = new
        return bytes(data if chance.random() < 0.9 else data[: chance.randrange(len(data))])

    return mostly(chances.map(damage), st.binary())


def damaged_document(sample):
    """Nested lists and mappings, with one value replaced or left out."""

    def damage(value, chance):
        if not isinstance(value, dict | list) or not value or chance.random() < 0.1:
            return chance.choice(VALUES)
        copy, key = value.copy(), chance.choice(list(value) if isinstance(value, dict) else range(len(value)))
        if chance.random() < 0.05:
            del copy[key]
        else:
            copy[key] = damage(value[key], chance)
        return copy

    return chances.map(lambda chance: damage(sample, chance))


def mostly(usual, rare):
    return st.tuples(chances, usual, rare).map(lambda drawn: drawn[1 if drawn[0].random() < 0.9 else 2])
