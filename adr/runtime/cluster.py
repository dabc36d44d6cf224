"""Ray: starts or joins a cluster, and runs workers and fits on it."""

from __future__ import annotations

import contextlib
import logging
import os
import secrets
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from adr.errors import AdrError, UnavailableError
from adr.runtime.head import head

if TYPE_CHECKING:  # The head imports this module too, and needs none of these.
    from adr.calibrate.fit import Progress
    from adr.config import Config
    from adr.learn.sampler import Harvest
    from adr.measurements import Logs
    from adr.policy import Policy
    from adr.runtime.workers import Assign, RemoteWorkers
    from adr.twin import Calibration

_POLL_SECONDS = 0.2
_PLACEMENT_SECONDS = 900
"""Ray yields to the training that goes on meanwhile, and so needs minutes on busy cores."""
_OBJECT_STORE_BYTES = 256 * 2**20


class Cluster:
    """Made before Ray is up, so that the service can take measurements meanwhile."""

    def __init__(self, address: str | None) -> None:
        """With an address, join that cluster. Without, start one on this machine."""
        self._address = address
        self._up = threading.Event()

    @contextlib.contextmanager
    def workers(
        self, config: Config, count: int, seed: Sequence[int]
    ) -> Iterator[Future[RemoteWorkers]]:
        """Bring up Ray and the workers in the background. A cluster that is named is waited for."""
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        with contextlib.ExitStack() as stack:
            if self._address is None:
                # This Ray listens on loopback alone, and asks for a token.
                os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
                os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
                address = stack.enter_context(head(count))
            elif self._address != "auto":
                _check_reachable(self._address)

            def bring_up() -> RemoteWorkers:
                # Our head has a home of its own. Workers run the user's code, and get the real one,
                # with the folders in which that code was found.
                ours = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
                _join(self._address or address(), {} if self._address else ours)
                self._up.set()
                return RayWorkers(config, count, seed)

            stack.callback(lambda: _ray().shutdown())
            coming = stack.enter_context(ThreadPoolExecutor(1)).submit(bring_up)
            if self._address is not None:
                coming.result()
            yield coming
            coming.result()  # A run that ended before Ray was up still tells if Ray failed.

    def fit(self, config: Config, logs: Logs, progress: Progress) -> Calibration:
        from adr.runtime import actors

        while not self._up.wait(_POLL_SECONDS):
            progress(0.0)
        ray = _ray()
        # It claims no CPU, since workers may hold them all for as long as the run lasts.
        pending = ray.remote(num_cpus=0, max_calls=1)(actors.fit).remote(config, logs).future()
        while True:
            progress(0.0)
            try:
                fit: Calibration = pending.result(_POLL_SECONDS)
                return fit
            except TimeoutError:
                continue
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None


class RayWorkers:
    """Actors that keep collecting while the learner updates."""

    def __init__(self, config: Config, count: int, seed: Sequence[int]) -> None:
        from adr.runtime import actors

        ray = _ray()
        if (free := ray.available_resources().get("CPU", 0)) < count:
            raise UnavailableError(
                f"--workers {count} needs {count} CPUs, and the Ray cluster has {free:g} free. "
                "Ask for fewer workers, or add nodes."
            )
        actor = ray.remote(num_cpus=1)(actors.Worker)
        self._actors = [actor.remote(config, [*seed, index]) for index in range(count)]
        self._running: dict[Any, Any] = {}
        with _worker_errors():
            wanted = ray.get(
                [each.wanted.remote() for each in self._actors], timeout=_PLACEMENT_SECONDS
            )
        self._idle = list(zip(self._actors, wanted, strict=True))

    def collect(self, policy: Policy, assign: Assign) -> list[Harvest]:
        ray = _ray()
        harvests: list[Harvest] = []
        while True:
            while self._idle:
                actor, wanted = self._idle.pop()
                self._running[actor.collect.remote(policy, assign(wanted))] = actor
            if len(harvests) == len(self._actors):
                return harvests
            # Whichever is ready: a quick worker delivers twice rather than wait for a slow one.
            with _worker_errors():
                [ready], _ = ray.wait(list(self._running))
                harvests.append(ray.get(ready))
            self._idle.append((self._running.pop(ready), harvests[-1].wanted))


@contextlib.contextmanager
def hosting(cpus: int, folder: str) -> Iterator[str]:
    """Run a cluster of one node, and yield its address."""
    ray = _ray()
    try:
        yield ray.init(
            address="local",
            num_cpus=cpus,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            logging_level=logging.ERROR,
            log_to_driver=False,
            _temp_dir=folder,
        ).address_info["gcs_address"]
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _worker_errors() -> Iterator[None]:
    try:
        yield
    except _ray().exceptions.RayError as error:
        if isinstance(cause := getattr(error, "cause", None), AdrError):
            raise cause from None
        raise AdrError(f"a worker failed, and the run was saved and stopped.\n{error}") from None


def _ray() -> ModuleType:
    """Import Ray late: it reads its settings from the environment on import."""
    import ray

    return ray


def _join(address: str, environment: dict[str, str]) -> None:
    ray = _ray()
    try:
        ray.init(address, runtime_env={"env_vars": environment}, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UnavailableError(f"cannot join the Ray cluster at {address}: {error}") from None


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    from adr.wire import split_address

    host, port = split_address(address)
    try:
        socket.create_connection((host.strip("[]"), port), timeout=10).close()
    except OSError as error:
        raise UnavailableError(
            f"no Ray cluster answers at {address}: {error.strerror or error}. "
            "Give the address that `ray start --head` printed."
        ) from None
