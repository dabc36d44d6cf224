"""The training loop of one process: it rolls out, reports to the controller, and learns, in turns.

The demo, diagnosis and the benchmarks train through it, and `adr run` whenever Ray does not.
"""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.core.arrays import Array
from adr.core.episodes import AssignmentArrays, success_share
from adr.core.errors import DiskFullError
from adr.rl.environments import ROBOTS_PER_WORKER, make_sampler
from adr.rl.learner_config import LearnerConfig, learner_config_for
from adr.rl.learner_process import LearnerProcess
from adr.rl.sampler import ROLLOUT_STEPS, Sampler

STEPS_PER_UPDATE = ROLLOUT_STEPS * ROBOTS_PER_WORKER


@dataclass(frozen=True)
class TrainingOptions:
    """The options of a `Trainer`. By default it has the task's usual learner."""

    learner: LearnerConfig | None = None
    on_learner_death: Callable[[], None] = lambda: None
    make_sampler: Callable[[Config, Sequence[int]], Sampler] = make_sampler


class Trainer:
    """The training loop of one policy, from a checkpoint, on episodes that an endpoint assigns."""

    def __init__(
        self,
        config: Config,
        endpoint: Endpoint,
        checkpoint: Mapping[str, Array],
        options: TrainingOptions | None = None,
    ) -> None:
        self._endpoint = endpoint
        self._options = options = options or TrainingOptions()
        self.updates = 0
        learner_config = options.learner or learner_config_for(config, checkpoint)
        # The learner starts first, so that JAX loads while the simulation does.
        self.learner = LearnerProcess(options.on_learner_death)
        with ExitStack() as on_failure:
            on_failure.callback(self.learner.close)
            self._sampler = self._make_sampler(config)
            self.learner.start(self._sampler.shapes, learner_config, checkpoint)
            on_failure.pop_all()

    def run(self, keep_going: Callable[[], bool]) -> None:
        """Train. `keep_going` is asked before each step."""
        while keep_going():
            self.step()

    def step(self) -> None:
        """Collect one rollout, and update the policy."""
        assignments = assign(self._endpoint, self._sampler.assignments_needed())
        batch = self._sampler.collect(self.learner.policies(), assignments.rows())
        self._endpoint.report(batch.results)
        self.learner.update(batch.rollout, success_share(batch.results))
        self.updates += 1

    def abandon_episodes(self) -> None:
        """Give up the open episodes, for which later results would wait."""
        self._endpoint.abandon(self._sampler.abandon())

    def change_simulation(self, config: Config) -> None:
        """Go on in another simulation of the same task."""
        self.abandon_episodes()
        self._sampler.environment.close()
        self._sampler = self._make_sampler(config)

    def close(self) -> None:
        self.learner.close()
        self._sampler.environment.close()

    def _make_sampler(self, config: Config) -> Sampler:
        seed = (config.seed, self._endpoint.status().episodes, 0)
        return self._options.make_sampler(config, seed)


def assign(endpoint: Endpoint, count: int) -> AssignmentArrays:
    """Return assignments, or none while the disk is full. Robots then repeat their values."""
    try:
        return endpoint.assign_arrays(count)
    except DiskFullError:
        return AssignmentArrays.empty()
