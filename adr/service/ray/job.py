"""What a run asks of Ray, as plain data."""

from dataclasses import dataclass
from pathlib import Path

from adr.core.errors import UnavailableError
from adr.rl.rollout import Shapes


@dataclass(frozen=True)
class ClusterOptions:
    """The cluster that a run uses, and how much of it. Without workers it uses none."""

    workers: int = 0
    address: str | None = None  # Without one, the run starts a Ray of its own.
    elastic: bool = False  # It starts even if the cluster lacks room.
    learner_gpu: bool = False


@dataclass(frozen=True)
class TrainingJob:
    """All that the workers and the learner need to start."""

    make_sampler: bytes  # Pickled. It takes a seed.
    make_learner: bytes  # Pickled. It takes a checkpoint.
    seed: tuple[int, ...]
    shapes: Shapes
    rollout_size: tuple[int, int]  # Steps and robots


@dataclass(frozen=True)
class DriverSetup:
    """What a driver needs to start or join its cluster."""

    options: ClusterOptions
    local_modules: tuple[Path, ...]  # The user's code, which other nodes lack
    is_first: bool  # No driver of this run has joined before.


class ClusterRefusedError(UnavailableError):
    """The cluster cannot serve the run as it was asked to. Waiting is unlikely to help."""
