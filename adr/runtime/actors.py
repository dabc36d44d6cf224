"""What runs on Ray's workers."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from adr.config import Config
from adr.episodes import Assignment
from adr.learn.sampler import Harvest
from adr.measurements import Logs
from adr.policy import Policy
from adr.runtime.workers import make_sampler

if TYPE_CHECKING:
    from adr.twin import Calibration


class Worker:
    def __init__(self, config: Config, seed: Sequence[int]) -> None:
        self._sampler = make_sampler(config, seed)

    def wanted(self) -> int:
        return self._sampler.introduce()[1]

    def collect(self, policy: Policy, assignments: list[Assignment]) -> Harvest:
        return self._sampler.collect(policy, assignments)


def fit(config: Config, logs: Logs) -> "Calibration":
    from adr import twin  # Late, so that workers start without it.

    return twin.calibrate(config, logs)
