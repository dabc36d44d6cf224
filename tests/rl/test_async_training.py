"""The rules of asynchronous training, with actors that answer when they are told to."""

import itertools
from concurrent.futures import Future

import numpy as np
import pytest

import adr
from adr.core.episodes import AssignmentArrays
from adr.core.errors import ProcessDiedError
from adr.rl.async_training import MAX_POLICY_LAG, AsyncTrainer
from adr.rl.pace import Pace, choose_pace
from adr.rl.remote import DataLostError, RolloutSummary
from adr.store import RunDirectory

from support.paths import FORMATS

CHECKPOINT = RunDirectory(FORMATS / "1/run").load_checkpoint()
NEEDED = 3


def done(result):
    future = Future()
    future.set_result(result)
    return future


class Worker:
    """A worker whose episodes all succeed. Its rollout is itself, with the policy that it had."""

    call, stopped = done(None), False

    def start(self, seed):
        self.seed = seed
        return done(NEEDED)

    def collect(self, policies, assignments):
        self.ids, self.call = assignments.ids.tolist(), Future()
        return self.call, (self, policies)

    def deliver(self, seconds=1.0):
        results = [adr.EpisodeResult(id, True) for id in self.ids]
        self.call.set_result(RolloutSummary(results, NEEDED, seconds))

    def stop(self):
        self.stopped = True


class Learner:
    call, waits_for_gpu = done(None), False

    def __init__(self):
        self.updates = []

    def start(self):
        return done(None)

    def load(self, checkpoint):
        self.loaded = checkpoint
        return done(None)

    def update(self, rollouts, success_rate, epochs):
        self.updates.append((rollouts, epochs))
        self.call = Future()
        return self.call

    def finish(self):
        self.call.set_result(dict(CHECKPOINT))

    def stop(self):
        pass


class Cluster:
    """Scripted actors, a clock, and the controller's part."""

    def __init__(self, workers):
        self.workers, self.learners, self.reports = [], [], []
        self.now, self.version, self.has_assignments = 0.0, 0, True
        self._ids = itertools.count(1)
        self.trainer = AsyncTrainer(self, workers, [], [0], lambda: self.now)
        assert self.settle().is_ready
        self.trainer.train_from(CHECKPOINT, term=1)
        self.settle()

    def worker(self):
        self.workers.append(Worker())
        return self.workers[-1]

    def learner(self):
        self.learners.append(Learner())
        return self.learners[-1]

    def share(self, policies):
        self.version += 1
        return self.version

    result_of = staticmethod(Future.result)

    def settle(self):
        for _ in range(6):
            self.reports.append(report := self.trainer.advance(0))
            if wanted := report.assignments_wanted:
                ids = np.fromiter(self._ids, int, wanted)
                assignments = AssignmentArrays((), ids, np.zeros((wanted, 0)), ids, ids, ids < 0)
                self.trainer.supply(assignments[: wanted * self.has_assignments], wanted)
        return report

    def deliver(self, *workers):
        for worker in workers:
            worker.deliver()
        return self.settle()

    def collecting(self):
        return [worker for worker in self.workers if not worker.call.done()]

    def total(self, name):
        return [item for report in self.reports for item in getattr(report, name)]


def test_workers_collect_during_an_update_and_then_get_its_policy():
    cluster = Cluster(2)
    first, second = cluster.workers
    [learner] = cluster.learners
    cluster.deliver(first, second)
    assert learner.updates == [([(first, 1), (second, 1)], 4)]
    assert cluster.collecting() == [first, second]
    learner.finish()
    for _ in range(2):
        cluster.deliver(first, second)
        learner.finish()
    assert [rollouts[0][1] for rollouts, _ in learner.updates] == [1, 1, 2]
    assert cluster.total("lags") == [0, 0, 1, 1, 1, 1]
    assert [result.id for result in cluster.total("results")] == list(range(1, 6 * NEEDED + 1))


def test_workers_pause_while_the_learner_is_behind_and_nothing_is_dropped():
    cluster = Cluster(2)
    for _ in range(3):
        cluster.deliver(*cluster.collecting())
    assert cluster.collecting() == []
    cluster.learners[0].finish()
    cluster.settle()
    assert len(cluster.collecting()) == 2
    assert not any(report.dropped_rollouts for report in cluster.reports)


@pytest.mark.parametrize("updates", [MAX_POLICY_LAG, MAX_POLICY_LAG + 1])
def test_a_slow_worker_is_not_waited_for_and_only_a_stale_rollout_is_dropped(updates):
    cluster = Cluster(2)
    (slow, quick), [learner] = cluster.workers, cluster.learners
    for _ in range(updates):
        cluster.deliver(quick)
        cluster.deliver(quick)
        learner.finish()
    ids = slow.ids
    cluster.deliver(slow, quick)
    assert {*ids} <= {result.id for result in cluster.total("results")}
    assert ((slow, 1) in learner.updates[-1][0]) == (updates == MAX_POLICY_LAG)
    assert max(cluster.total("lags")) <= MAX_POLICY_LAG


def train(cluster, rounds, epoch_seconds):
    [learner] = cluster.learners
    for _ in range(rounds):
        cluster.deliver(*cluster.collecting())
        if not learner.call.done():
            rollouts, epochs = learner.updates[-1]
            cluster.now += epoch_seconds * len(rollouts) * epochs
            learner.finish()
        cluster.settle()


def test_workers_that_the_learner_cannot_serve_stay_idle_until_it_gets_faster():
    cluster = Cluster(100)
    train(cluster, 20, epoch_seconds=0.05)
    rollouts, epochs = cluster.learners[0].updates[-1]
    assert (len(rollouts), epochs) == (16, 1)
    assert 20 <= sum(hasattr(worker, "ids") for worker in cluster.workers) <= 23
    assert max(cluster.total("lags")) <= 3
    train(cluster, 3, epoch_seconds=0.001)
    assert all(hasattr(worker, "ids") for worker in cluster.workers)


@pytest.mark.parametrize(
    ("workers", "pace"),
    [
        (1, Pace(1, 2, 4)),
        (9, Pace(9, 8, 4)),
        (10, Pace(10, 8, 2)),
        (36, Pace(36, 32, 1)),
        (1000, Pace(45, 32, 1)),
    ],
)
def test_the_pace_gives_up_epochs_before_workers(workers, pace):
    assert choose_pace(workers, rollout_seconds=1.0, epoch_seconds=1 / 40) == pace


def test_a_dead_worker_s_episodes_are_abandoned_and_its_successor_has_a_new_seed():
    cluster = Cluster(2)
    dying, other = cluster.workers
    dying.call.set_exception(ProcessDiedError("its process died"))
    assert cluster.settle().is_training
    assert sorted(cluster.total("abandoned")) == dying.ids
    assert cluster.total("deaths") == ["worker"]
    assert cluster.workers[2].seed not in (dying.seed, other.seed)
    assert len(cluster.collecting()) == 2


def test_a_worker_that_stays_idle_for_long_gives_up_its_episodes():
    cluster = Cluster(1)
    [worker] = cluster.workers
    unfinished, worker.ids = worker.ids, []
    cluster.trainer.stand_by()
    cluster.deliver(worker)
    assert not {*unfinished} & {*cluster.total("abandoned")}
    cluster.now += 61
    cluster.settle()
    assert {*unfinished} <= {*cluster.total("abandoned")}

    cluster.trainer.train_from(CHECKPOINT, term=2)
    cluster.settle()
    fresh, worker.ids = worker.ids, unfinished + worker.ids
    cluster.deliver(worker)
    assert [result.id for result in cluster.total("results")] == fresh != []


def test_workers_that_only_ever_die_stop_the_run():
    cluster = Cluster(1)
    for _ in range(2):
        cluster.workers[-1].call.set_exception(ProcessDiedError("its process died"))
        cluster.settle()
        cluster.trainer.train_from(CHECKPOINT, term=2)
        cluster.settle()
    cluster.workers[-1].call.set_exception(ProcessDiedError("its process died"))
    with pytest.raises(adr.AdrError, match="3 workers died without a rollout"):
        cluster.settle()


def test_a_slow_task_s_first_rollouts_are_not_taken_for_late():
    cluster = Cluster(1)
    cluster.now += 40
    assert cluster.settle().is_training
    cluster.workers[0].deliver(seconds=40)
    cluster.settle()
    cluster.now += 100
    assert cluster.settle().is_training


def test_it_stands_by_while_all_workers_are_late_and_replaces_those_that_are_stuck():
    cluster = Cluster(1)
    cluster.deliver(*cluster.workers)
    cluster.now += 6
    report = cluster.settle()
    assert (report.is_ready, report.is_training) == (False, False)
    cluster.now += 60
    report = cluster.settle()
    assert (report.is_ready, report.is_training) == (True, False)
    assert cluster.workers[0].stopped


def test_a_dead_learner_s_successor_waits_to_be_given_the_policy():
    cluster = Cluster(2)
    cluster.deliver(*cluster.workers)
    cluster.learners[0].call.set_exception(ProcessDiedError("its process died"))
    report = cluster.deliver(*cluster.workers)
    assert (report.is_ready, report.is_training) == (True, False)
    assert cluster.total("deaths") == ["learner"]
    assert cluster.learners[1].updates == []

    cluster.trainer.train_from(latest := dict(CHECKPOINT), term=2)
    cluster.settle()
    assert cluster.deliver(*cluster.workers).term == 2
    assert cluster.learners[1].loaded is latest
    assert [version for _, version in cluster.learners[1].updates[0][0]] == [2, 2]


@pytest.mark.parametrize("waits_for_gpu", [False, True])
def test_a_learner_that_never_starts_is_replaced_unless_it_waits_for_a_gpu(
    monkeypatch, waits_for_gpu
):
    cluster = Cluster(2)
    monkeypatch.setattr(Learner, "start", lambda _: Future())
    monkeypatch.setattr(Learner, "waits_for_gpu", waits_for_gpu)
    cluster.deliver(*cluster.workers)
    for _ in range(2):
        cluster.now += 601
        assert not cluster.settle().is_ready
    assert len(cluster.learners) == (2 if waits_for_gpu else 3)


def test_a_rollout_that_was_lost_with_its_node_costs_one_update_and_not_the_learner():
    cluster = Cluster(2)
    cluster.deliver(*cluster.workers)
    [learner] = cluster.learners
    learner.call.set_exception(DataLostError("a node was lost"))
    assert cluster.deliver(*cluster.workers).is_training
    assert len(learner.updates) == 2
    assert sum(report.dropped_rollouts for report in cluster.reports) == 2
    assert cluster.total("deaths") == []


def test_workers_go_on_when_a_full_disk_leaves_no_assignments():
    cluster = Cluster(1)
    cluster.has_assignments = False
    for _ in range(4):
        cluster.deliver(*cluster.workers)
        if not cluster.learners[0].call.done():
            cluster.learners[0].finish()
    assert cluster.workers[0].ids == []
    assert len(cluster.learners[0].updates) == 2
