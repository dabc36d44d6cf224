"""Trains on Ray whenever it delivers, and otherwise in this process. One policy passes between."""

import logging
import pickle
import time
from collections.abc import Callable
from functools import partial

from adr.client.endpoint import Endpoint
from adr.config import Config
from adr.rl.environments import ROBOTS_PER_WORKER, make_sampler
from adr.rl.learner_process import make_learner
from adr.rl.sampler import ROLLOUT_STEPS
from adr.rl.training import Trainer, assign
from adr.rl.training_report import TrainingReport
from adr.service.monitoring import Metrics
from adr.service.ray.cluster import Cluster
from adr.service.ray.driver import Driver
from adr.service.ray.job import TrainingJob
from adr.service.ray.session import RayLostError

_MAX_SILENCE_SECONDS = 10
_POLL_SECONDS = 0.2

_log = logging.getLogger(__name__)


class ClusterTrainer:
    """The controller's side of training on Ray. The local trainer holds the latest policy."""

    def __init__(
        self, config: Config, endpoint: Endpoint, local: Trainer, cluster: Cluster, metrics: Metrics
    ) -> None:
        self._config = config
        self._endpoint = endpoint
        self._local = local
        self._cluster = cluster
        self._metrics = metrics
        self._is_on_ray = self._ray_is_ready = False
        self._term = 0  # How often the policy was handed to Ray
        self._heard_at = 0.0
        self._episodes_on_ray: set[int] = set()

    def step(self) -> None:
        """Serve Ray's reports for a moment, or else make one update in this process."""
        try:
            self._serve_reports()
        except RayLostError:
            self._endpoint.abandon(self._episodes_on_ray)
            self._episodes_on_ray.clear()
            self._is_on_ray = self._ray_is_ready = False
            self._metrics.count_lost_ray()
        if self._ray_is_ready and time.monotonic() > self._heard_at + _MAX_SILENCE_SECONDS:
            self._ray_is_ready = False
            self._move_here("Ray does not answer")
        if self._ray_is_ready and not self._is_on_ray:
            self._move_to_ray()
        if not self._is_on_ray:
            self._local.step()

    def change_simulation(self, config: Config) -> None:
        """Go on in another simulation of the same task."""
        self._config = config
        self._local.change_simulation(config)
        self._send(Driver.change_simulation, self._pickled_sampler())

    def stand_by(self) -> None:
        self._send(Driver.stand_by)

    def _serve_reports(self) -> None:
        """Take all that have come as one batch, so that a busy controller catches up."""
        reports: list[TrainingReport] = []
        timeout = _POLL_SECONDS if self._is_on_ray else 0
        try:
            while report := self._cluster.next_report(self._job, 0 if reports else timeout):
                reports.append(report)
        finally:
            if reports:
                self._trade_episodes(reports)
            for report in reports:
                self._follow(report)

    def _trade_episodes(self, reports: list[TrainingReport]) -> None:
        if wanted := sum(report.assignments_wanted for report in reports):
            assignments = assign(self._endpoint, wanted)
            self._episodes_on_ray.update(assignments.ids.tolist())
            self._send(Driver.supply, assignments, wanted)
        if abandoned := [id for report in reports for id in report.abandoned]:
            self._episodes_on_ray.difference_update(abandoned)
            self._endpoint.abandon(abandoned)
        if results := [result for report in reports for result in report.results]:
            self._episodes_on_ray.difference_update(result.id for result in results)
            self._endpoint.report(results)

    def _follow(self, report: TrainingReport) -> None:
        self._metrics.count_training(report)
        self._heard_at, self._ray_is_ready = time.monotonic(), report.is_ready
        if self._is_on_ray and report.term == self._term:
            if report.checkpoint is not None:
                self._local.learner.adopt(report.checkpoint)
            if not report.is_training:
                self._move_here("Ray has no worker or no learner that delivers")

    def _move_to_ray(self) -> None:
        self._is_on_ray = True
        self._term += 1
        self._send(Driver.train_from, self._local.learner.checkpoint, self._term)
        self._local.abandon_episodes()
        _log.info("Ray's workers have taken over.")

    def _move_here(self, cause: str) -> None:
        if self._is_on_ray:
            self._is_on_ray = False
            self.stand_by()
            _log.warning("%s. This process trains meanwhile.", cause)

    def _send(self, method: Callable[..., None], *arguments: object) -> None:
        if self._cluster.session is not None:
            self._cluster.session.send(method, *arguments)

    def _job(self) -> TrainingJob:
        learner = self._local.learner
        seed = (self._config.seed, self._endpoint.status().episodes)
        size = (ROLLOUT_STEPS, ROBOTS_PER_WORKER)
        pickled_learner = pickle.dumps(partial(make_learner, learner.shapes, learner.config))
        return TrainingJob(self._pickled_sampler(), pickled_learner, seed, learner.shapes, size)

    def _pickled_sampler(self) -> bytes:
        return pickle.dumps(partial(make_sampler, self._config))
