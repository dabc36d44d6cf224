"""Seeded mutations of good input. ADR_FUZZ_SECONDS makes a test go on for that long."""

import itertools
import os
import random
import re
import signal
import time

HANG_SECONDS = 60
NUMBERS = [
    *(0, 1, -1, 0.5, 2**31, 2**32, 2**63, 2**64 - 1, 10**400),
    *(1e-320, 1e-160, 1e-30, 1e30, 1e160, 1e308, -1e308, float("inf"), float("nan")),
]
WORDS = [
    *("", " ", "\0", "\n", "\r", "\t", '"', "'", ",", ";", ":", "#", "*", "**", ".", "../..", "%s"),
    *("[", "]", "{", "}", "[]", "{}", "null", "true", "~", "&a ", "*a", "<<: ", "? ", "- ", "|"),
    *("!!python/name:os.getcwd ", "!!binary ", "!!set ", "2026-13-45", "1970-01-01T00:00:00Z"),
    *("é", "٣", "²", "\ufeff", "\u2028", "💥" * 900, "a" * 5000, "[" * 3000, "9" * 5000),
    *("time", "[deg]", "(ms)", "hinge.position", "hinge.command", " * -1", " * 0", "link.arm.mass"),
]


def cases(count):
    """Yield a generator for each case. One that does not end fails the test, with its stack."""

    def hung(*_):
        raise KeyboardInterrupt(f"case {seed} hangs")  # Which no `except Exception` swallows.

    seconds, began = float(os.environ.get("ADR_FUZZ_SECONDS", 0)), time.monotonic()
    earlier = signal.signal(signal.SIGALRM, hung)
    try:
        for seed in itertools.count(int(os.environ.get("ADR_FUZZ_SEED", 0))):
            if (count := count - 1) < 0 and time.monotonic() - began > seconds:
                break
            signal.alarm(HANG_SECONDS)
            yield random.Random(seed)
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, earlier)


def odd_text(rng):
    return str(rng.choice(rng.choice([NUMBERS, WORDS])))


def mutated(rng, content):
    for _ in range(rng.choice([1, 1, 2, 5])):
        # Half of the changes fall near the start, where the headers are.
        start = rng.randint(0, min(len(content), rng.choice([200, len(content)])))
        end = start + rng.choice([0, 1, 4, 30, 1000])
        if rng.random() < 0.5 and (word := re.compile(rb"[\w.+-]+").search(content, start)):
            start, end = word.span()
        other = rng.randint(0, len(content))
        new = rng.choice(
            [
                *[odd_text(rng).encode()] * 4,
                b"",
                rng.randbytes(end - start),
                content[start:end] * 3,
                content[other : other + end - start],
            ]
        )
        content = content[:start] + new + content[end:] * (rng.random() > 0.03)
    return content
