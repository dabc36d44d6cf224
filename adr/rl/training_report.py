"""What asynchronous training tells the controller's process, several times a second."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from adr.core.arrays import Array
from adr.core.episodes import EpisodeResult


@dataclass
class TrainingReport:
    """All that has happened on the cluster since the last report, and its present state."""

    results: list[EpisodeResult] = field(default_factory=list)
    abandoned: list[int] = field(default_factory=list)
    assignments_wanted: int = 0
    checkpoint: Mapping[str, Array] | None = None  # The latest, if there was an update
    term: int = 0  # The number of the checkpoint that was handed over, from which it descends
    is_training: bool = False  # Otherwise it stands by.
    is_ready: bool = False  # The learner and some worker answer in time.
    workers: int = 0  # Those that have started
    deaths: list[str] = field(default_factory=list)  # The parts that died, such as "worker"
    worker_seconds: float = 0.0  # Spent on the rollouts that were delivered
    learner_seconds: float = 0.0  # Spent on the updates that were finished
    lags: list[int] = field(default_factory=list)  # Of each rollout that went into an update
    dropped_rollouts: int = 0
