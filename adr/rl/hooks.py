"""What training tells a service's monitoring."""

from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class TrainingHooks:
    """Callbacks for a `worker` or `learner` that died, and for the number of workers at work."""

    on_death: Callable[[str], None] = lambda _: None
    on_worker_count: Callable[[int], None] = lambda _: None
