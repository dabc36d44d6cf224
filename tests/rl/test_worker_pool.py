"""The pool's rules, with workers that answer as they are told."""

from concurrent.futures import Future

import pytest

import adr
from adr.core.errors import ProcessDiedError
from adr.rl.hooks import TrainingHooks
from adr.rl.sampler import RolloutBatch
from adr.rl.worker_pool import WorkerPool


def done(result):
    future = Future()
    future.set_result(result)
    return future


class ScriptedWorker:
    """A worker whose episodes all succeed. Unless it is prompt, it waits for `deliver`."""

    def __init__(self, prompt=False):
        self.prompt = prompt

    def start(self, seed):
        self.seed = seed
        return done(10)

    def collect(self, policies, assignments):
        self.results = [adr.EpisodeResult(given.id, True) for given in assignments]
        self.call = Future()
        if self.prompt:
            self.deliver()
        return self.call

    def deliver(self):
        self.call.set_result(RolloutBatch(self, self.results, assignments_needed=10))

    def result_of(self, call):
        return call.result()

    def stop(self):
        pass


@pytest.fixture
def controller():
    with adr.Controller(adr.load_config("pendulum")) as controller:
        yield controller


def pool_of(controller, size, *prompt):
    workers = list(map(ScriptedWorker, prompt))
    waiting = iter(workers)
    pool = WorkerPool(done(lambda _: next(waiting)), None, size, controller, [0], TrainingHooks())
    return pool, workers


def test_a_dead_worker_s_episodes_count_for_nothing_and_its_successor_has_a_new_seed(controller):
    pool, (dying, quick, successor) = pool_of(controller, 2, False, True, True)
    assert pool.next_batch(object()).rollout is quick
    dying.call.set_exception(ProcessDiedError("its process died"))
    assert {pool.next_batch(object()).rollout for _ in range(4)} == {quick, successor}
    assert controller.report(dying.results) == 0
    assert controller.status().episodes == 0
    assert successor.seed not in (dying.seed, quick.seed)


def test_a_slow_worker_is_not_waited_for_and_its_stale_rollout_is_not_learned_from(controller):
    pool, (slow, quick) = pool_of(controller, 2, False, True)
    assert {pool.next_batch(object()).rollout for _ in range(20)} == {quick}
    slow.deliver()
    assert pool.next_batch(object()).rollout is quick
    assert controller.status().episodes == 10
    slow.deliver()
    assert slow in {pool.next_batch(object()).rollout for _ in range(2)}


def test_workers_that_only_ever_die_stop_the_run(controller):
    class Crashing(ScriptedWorker):
        def result_of(self, call):
            raise ProcessDiedError("its process died")

    pool = WorkerPool(done(lambda _: Crashing()), None, 1, controller, [0], TrainingHooks())
    with pytest.raises(adr.AdrError, match="3 workers died without a rollout"):
        pool.next_batch(object())
