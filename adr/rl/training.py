"""The training loop: workers roll out, the controller adapts the ranges, and the learner learns.

`adr run`, fine-tuning, the demo, diagnosis and the benchmarks all train through it.
"""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from dataclasses import dataclass, field

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.core.arrays import Array
from adr.rl.collector import RolloutCollector, WorkerLimits
from adr.rl.environments import ROBOTS_PER_WORKER, make_sampler
from adr.rl.hooks import TrainingHooks
from adr.rl.learner_config import LearnerConfig, learner_config_for
from adr.rl.learner_process import LearnerProcess
from adr.rl.sampler import ROLLOUT_STEPS, Sampler
from adr.rl.worker_pool import WorkerFactory, WorkerPool

STEPS_PER_UPDATE = ROLLOUT_STEPS * ROBOTS_PER_WORKER  # With at most one worker


@dataclass(frozen=True)
class TrainingOptions:
    """The options of a `Trainer`. By default: the task's usual learner, and no remote workers."""

    learner: LearnerConfig | None = None
    worker_limits: WorkerLimits = field(default_factory=lambda: WorkerLimits(0, 0))
    cluster: Future[WorkerFactory] | None = None  # Until it is done, this process collects.
    hooks: TrainingHooks = field(default_factory=TrainingHooks)
    make_sampler: Callable[[Config, Sequence[int]], Sampler] = make_sampler  # This process's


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
        self.learner = LearnerProcess(options.hooks)
        with ExitStack() as on_failure:
            on_failure.callback(self.learner.close)
            self._collector = self._make_collector(config)
            self.learner.start(self._collector.sampler.shapes, learner_config, checkpoint)
            on_failure.pop_all()

    def run(self, keep_going: Callable[[], bool]) -> None:
        """Collect rollouts and update the policy. `keep_going` is asked before each update."""
        while keep_going():
            rollout, success_rate = self._collector.collect(self.learner.policies())
            self.learner.update(rollout, success_rate)
            self.updates += 1

    def restart_workers(self, config: Config) -> None:
        """Go on in another simulation of the same task."""
        self._collector.release()
        self._collector = self._make_collector(config)

    def close(self) -> None:
        self.learner.close()
        self._collector.sampler.environment.close()

    def _make_collector(self, config: Config) -> RolloutCollector:
        endpoint, options, limits = self._endpoint, self._options, self._options.worker_limits
        seed = (config.seed, endpoint.status().episodes)
        pool = None
        if options.cluster is not None:
            pool = WorkerPool(
                options.cluster, config, limits.maximum, endpoint, seed, options.hooks
            )
        sampler = options.make_sampler(config, (*seed, 0))
        return RolloutCollector(endpoint, sampler, pool, min_batches=max(limits.minimum, 1))
