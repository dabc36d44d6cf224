"""The calls that submit a measurement, to an experiment or to a robot's outbox."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping

from adr.core.measurements import (
    DEFAULT_ROBOT,
    LogFiles,
    Measurement,
    Outcomes,
    PathLike,
    Receipt,
    Value,
    make_measurement,
)


class MeasurementApi(ABC):
    _robot = DEFAULT_ROBOT

    @abstractmethod
    def submit(self, measurement: Measurement) -> Receipt: ...

    def submit_value(
        self,
        name: str,
        value: float,
        stderr: float,
        *,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit a directly measured value, in SI units. Give an `id` to make a retry safe."""
        data = Value(name, float(value), float(stderr))
        return self.submit(make_measurement(data, self._named(robot), id, time))

    def submit_logs(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        columns: Mapping[str, str] | None = None,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit log files, to be fitted together. Returns once they are stored."""
        return self.submit(
            make_measurement(LogFiles.read(paths, columns), self._named(robot), id, time)
        )

    def submit_outcomes(
        self,
        successes: int,
        episodes: int,
        *,
        policy_steps: int = 0,
        robot: str | None = None,
        id: str | None = None,
        time: float | None = None,
    ) -> Receipt:
        """Submit how the policy did on the real robot. Give an `id` to make a retry safe.

        `policy_steps` is that policy's `steps`. Without it they count for the latest policy.
        """
        outcomes = Outcomes(successes, episodes, policy_steps)
        return self.submit(make_measurement(outcomes, self._named(robot), id, time))

    def _named(self, robot: str | None) -> str:
        return self._robot if robot is None else robot
