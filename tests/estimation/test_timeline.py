"""Replaying from a checkpoint gives what replaying the whole timeline does."""

import numpy as np
import pytest

from adr.core.estimate import Evidence
from adr.core.parameters import Parameter, Space
from adr.estimation.ledger import Ledger
from adr.store import StoredMeasurement

SPACE = Space(Parameter(name, (0, 1), 0.5) for name in "ab")


def random_entry(rng, number):
    name, late = rng.choice(["a", "b"]), rng.choice([0, 3, 100], p=[0.6, 0.3, 0.1])
    value = 0.3 + 0.2 * (number // 40 % 2) + 0.3 * (rng.random() < 0.1) + rng.normal(0, 0.01)
    evidence = Evidence([name], [value], [[1e4]], fitted=rng.random() < 0.1)
    heading = (str(number), rng.choice(["x", "y"]), float(number - late), "")
    return StoredMeasurement(*heading, "value", {}, "applied", evidence=evidence)


@pytest.mark.parametrize("seed", range(3))
def test_late_arrivals_and_verdicts_in_batches(seed):
    rng, ledger, count = np.random.default_rng(seed), Ledger(SPACE, []), 0
    for batch in range(80):
        size = rng.integers(1, 5)
        ledger.put(random_entry(rng, count + number) for number in range(size))
        count += size
        verdict = rng.choice(["accept", "retract"])
        ledger.put([ledger.with_verdict(str(rng.integers(count)), verdict)])
        if batch % 8 == 7:
            rebuilt = Ledger(SPACE, ledger.page(0, count))
            assert rebuilt.page(0, count) == ledger.page(0, count)
            assert rebuilt.summary() == ledger.summary()
    assert {entry.state for entry in ledger.page(0, count)} == {"applied", "held", "retracted"}
    assert ledger.changes("xy")
