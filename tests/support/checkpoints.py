"""How much a running run's saved policy has learned."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from adr.store import RunDirectory


def learned_steps(run):
    return RunDirectory(run).load_checkpoint().get("features/count", 0)


@contextlib.contextmanager
def no_learning_lost(run):
    """Check that every checkpoint meanwhile goes on from the one before, and that some do."""
    steps, done = [learned_steps(run)], threading.Event()

    def watch():
        while not done.wait(0.3):
            steps.append(learned_steps(run))

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
    watching.result()
    steps.append(learned_steps(run))
    assert steps == sorted(steps)
    assert 0 < steps[0] < steps[-1]
