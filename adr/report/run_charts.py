"""A run's ranges over time, and its success along each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from adr.core.status import Status
from adr.report.chart import Chart, Line
from adr.store import Sample, StoredMeasurement


@dataclass(frozen=True)
class Run:
    status: Status
    samples: Sequence[Sample]
    measurements: Sequence[StoredMeasurement]
    forecast: Sequence[str]
    """As lines of text."""

    def range_chart(self, name: str) -> Chart:
        known = [each for each in self.samples if name in each.status.parameters]
        history = [each.status.parameters[name] for each in known]
        # Each sample holds until the next.
        steps = np.repeat([each.step for each in known], 2)[1:]
        low, center, high, least, value, most = (
            np.repeat(
                [
                    (p.low, p.center, p.high)
                    + (
                        (e.low, e.value, e.high)
                        if (e := p.estimate) and e.identified
                        else (math.nan,) * 3
                    )
                    for p in history
                ],
                2,
                axis=0,
            )
            .reshape(-1, 6)[:-1]
            .T
        )
        lines = [
            Line("range", "range", steps, low, high),
            Line("center", "range", steps, center),
            Line("", "estimate", steps, least, most),
            Line("estimate", "estimate", steps, value),
        ]
        x_label = "environment steps" if self.status.steps else "episodes"
        return Chart("Range", x_label, lines, self.status.parameters[name].limits)

    def success_chart(self, name: str) -> Chart | None:
        if not (bins := [each for each in self.status.parameters[name].bins if each.episodes]):
            return None
        # Each bin is level from one of its ends to the other.
        x = np.ravel([(each.low, each.high) for each in bins])
        rates = [(each.success_low, each.success_rate, each.success_high) for each in bins]
        low, rate, high = 100 * np.repeat(np.array(rates, float), 2, axis=0).T
        lines = [Line("95% interval", "range", x, low, high), Line("success", "range", x, rate)]
        return Chart("Success in recent episodes, %", "the parameter's value", lines, (0, 100))
