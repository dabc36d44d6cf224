"""The HTML charts of a run: its ranges over time, and its success along each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.arrays import Array
from adr.core.status import Status
from adr.report.chart import Chart, Line
from adr.store import Sample, StoredMeasurement


@dataclass(frozen=True)
class Run:
    """What a report shows of a run."""

    status: Status
    samples: Sequence[Sample]
    measurements: Sequence[StoredMeasurement]
    forecast: Sequence[str]  # As lines of text.

    def range_chart(self, name: str) -> Chart:
        # Each sample holds until the next.
        steps, *series = np.repeat(range_history(self.samples, name), 2, axis=1)
        steps = steps[1:]
        low, center, high, estimate_low, estimate, estimate_high = (row[:-1] for row in series)
        lines = [
            Line("range", "range", steps, low, high),
            Line("center", "range", steps, center),
            Line("", "estimate", steps, estimate_low, estimate_high),
            Line("estimate", "estimate", steps, estimate),
        ]
        return Chart("Range", step_label(self.status), lines, self.status.parameters[name].limits)

    def success_chart(self, name: str) -> Chart | None:
        bins = [group for group in self.status.parameters[name].bins if group.episodes]
        if not bins:
            return None
        # Each bin is level from one of its ends to the other.
        x = np.ravel([(group.low, group.high) for group in bins])
        rates = [(group.success_low, group.success_rate, group.success_high) for group in bins]
        low, rate, high = 100 * np.repeat(np.array(rates, float), 2, axis=0).T
        lines = [Line("95% interval", "range", x, low, high), Line("success", "range", x, rate)]
        return Chart("Success in recent episodes, %", "the parameter's value", lines, (0, 100))


def range_history(samples: Sequence[Sample], name: str) -> Array:
    """Return rows of the step, the range's low, center and high, and the estimate's, or NaN."""
    history = []
    for sample in samples:
        if parameter := sample.status.parameters.get(name):
            interval = (math.nan,) * 3
            if (estimate := parameter.estimate) and (
                estimate.identified or estimate.is_lower_bound
            ):
                interval = (estimate.low, estimate.value, estimate.high)
            history.append(
                (sample.step, parameter.low, parameter.center, parameter.high, *interval)
            )
    return np.reshape(history, (-1, 7)).T


def step_label(status: Status) -> str:
    return "environment steps" if status.steps else "episodes"
