"""What holds for every strategy, under any order of events."""

import contextlib
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import adr

LIMITS = {"linear": (-0.3, 0.7), "log": (0.003, 7.0)}
KINDS = 4 * ["prompt"] + ["missing", "late", "duplicate", "value", "value", "resume", "resume"]
COMMANDS = ["pin", "unpin", "freeze", "unfreeze", "rollback"]
EVENTS = st.lists(
    st.tuples(st.sampled_from(KINDS + COMMANDS), st.floats(0, 1), st.integers(1, 200)),
    min_size=8,
    max_size=30,
)


class Scenario:
    """A controller that events are applied to. With a directory, it really stops and resumes."""

    def __init__(self, config, directory):
        self._open = lambda: adr.Controller(config, directory=directory)
        self._resumes = directory is not None
        self._draws_beyond = config.adaptation.strategy == "adaptive"
        self._rng = np.random.default_rng(0)
        self.controller, self.issued = self._open(), []

    def apply(self, kind, level, size):
        controller, name = self.controller, list(LIMITS)[size % 2]
        value = float(np.interp(level, (0, 1), LIMITS[name]))
        if kind == "resume":
            if self._resumes:
                controller.close()
                self.controller = self._open()
        elif kind == "value":
            stderr, id = 10.0 ** (size % 13 - 11), f"{level} {size}"
            controller.submit_value(name, value, stderr, robot=str(size % 3), id=id)
        elif kind in COMMANDS:
            arguments = {"pin": (name, value), "unpin": (name,), "rollback": (1 + size % 5,)}
            with contextlib.suppress(adr.InputError):
                getattr(controller, kind)(*arguments.get(kind, ()))
        else:
            ranges, fresh = controller.ranges(), controller.assign(size)
            bounds = {key: (ranges[key].low, ranges[key].high) for key in LIMITS}
            if self._draws_beyond and not controller.status().frozen:
                bounds = LIMITS
            for key, (low, high) in bounds.items():
                assert all(low <= assignment.values[key] <= high for assignment in fresh)
            self.issued += fresh
            chosen = {
                "prompt": fresh,
                "missing": [],
                "late": self.issued[::-3],
                "duplicate": 2 * fresh,
            }
            controller.report(
                adr.EpisodeResult(assignment.id, self._rng.random() < level**0.3, level)
                for assignment in chosen[kind]
            )

    def status(self):
        return replace(self.controller.status(), episodes_per_second=0, steps_per_second=0)


@pytest.mark.parametrize(
    "adaptation",
    [
        {},
        {"strategy": "classic", "buffer": 5},
        {"strategy": "entropy", "buffer": 50},
        {"strategy": "fixed"},
    ],
    ids=lambda adaptation: adaptation.get("strategy", "adaptive"),
)
@settings(
    suppress_health_check=[HealthCheck.function_scoped_fixture],
    max_examples=15,
    phases=[Phase.generate],
)
@given(EVENTS)
def test_ranges_stay_sound_and_a_resumed_run_decides_as_an_unbroken_one(
    make_config, adaptation, events
):
    parameters = {name: {"limits": list(ends), "scale": name} for name, ends in LIMITS.items()}
    config = make_config(parameters=parameters, adaptation=adaptation)
    with tempfile.TemporaryDirectory() as folder:
        unbroken, resumed = Scenario(config, None), Scenario(config, Path(folder))
        for event in events:
            unbroken.apply(*event)
            resumed.apply(*event)
            assert resumed.status() == unbroken.status()
            for name, status in unbroken.status().parameters.items():
                assert (
                    adr.Range(status.low, status.high, status.center)
                    == unbroken.controller.ranges()[name]
                )
                assert (
                    LIMITS[name][0] <= status.low <= status.center <= status.high <= LIMITS[name][1]
                )
                if status.estimate and status.estimate.identified:
                    assert status.low <= status.estimate.low <= status.estimate.high <= status.high
        assert resumed.issued == unbroken.issued
        resumed.controller.close()
