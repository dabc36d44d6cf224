"""Starts or joins a Ray cluster, and runs workers and fits on it."""

import contextlib
import logging
import os
import re
import secrets
import socket
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path
from types import ModuleType
from typing import Any, cast

from adr.config import Config
from adr.core.episodes import Assignment
from adr.core.errors import AdrError, ProcessDiedError, UnavailableError
from adr.core.measurements import LogFiles
from adr.core.progress import Progress
from adr.core.retry import backoff, retry
from adr.rl.collector import WorkerLimits
from adr.rl.learner_config import RolloutPolicies
from adr.rl.worker_pool import WorkerFactory
from adr.service.addresses import socket_address
from adr.service.ray import actors
from adr.service.ray.head import embedded_head
from adr.sysid.identification import Assessment

_POLL_SECONDS = 0.2
_RELEASE_SECONDS = 5  # How long Ray may take to free the CPUs of a run that has just ended.
_CHUNK_BYTES = 8 * 2**20

_log = logging.getLogger(__name__)


class Cluster:
    """A Ray cluster. It is a fit executor before Ray is up, so that measurements can arrive."""

    def __init__(self, address: str | None) -> None:
        """With an address, join that cluster. Without, start one on this machine."""
        self._address = address
        self._up = threading.Event()

    @contextlib.contextmanager
    def join(self, config: Config, workers: WorkerLimits) -> Iterator[Future[WorkerFactory]]:
        """Bring Ray up in the background. A cluster with an address is waited for."""
        os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
        os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")
        with contextlib.ExitStack() as stack:
            if self._address is None:
                # This Ray listens on loopback alone, and asks for a token.
                os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
                os.environ.update(RAY_AUTH_MODE="token", RAY_AUTH_TOKEN=secrets.token_hex(32))
                wait_for_head = stack.enter_context(embedded_head(workers.maximum))
            elif self._address != "auto":
                _check_reachable(self._address)
            # Ray's handler takes SIGTERM for a crash, and aborts this process 3 s later.
            os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"

            def bring_up() -> WorkerFactory:
                if self._address is None:
                    # Our head has a home of its own. Workers run the user's code, and get the
                    # real one, with the folders in which that code was found.
                    variables = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
                    _join(wait_for_head(), {"env_vars": variables})
                else:
                    _check_is_node(self._address)
                    _join(self._address, _runtime_env(config))
                    _check_room(workers)
                self._up.set()
                return _RayWorker

            stack.callback(lambda: _ray().shutdown())
            worker_factory = stack.enter_context(ThreadPoolExecutor(1)).submit(bring_up)
            if self._address is not None:
                worker_factory.result()
            yield worker_factory
            worker_factory.result()  # Raises if Ray failed, even if the run has ended first.

    def capacity(self) -> int:
        """Return how many fits may run at once: one on each node."""
        return sum(node["Alive"] for node in _ray().nodes()) if self._up.is_set() else 1

    def fit(self, config: Config, logs: LogFiles, progress: Progress) -> Assessment:
        while not self._up.wait(_POLL_SECONDS):
            progress(0.0)
        ray = _ray()
        sizes, chunks = [], []
        for file in logs.files:
            references = [ray.put(chunk) for chunk in file.chunks(_CHUNK_BYTES)]
            sizes.append((file.name, len(references)))
            chunks += references
        # It claims no CPU, since workers may hold them all for as long as the run lasts.
        task = ray.remote(num_cpus=0, max_calls=1, max_retries=0, scheduling_strategy="SPREAD")
        running = task(actors.fit).remote(config, sizes, logs.columns, *chunks)
        call = running.future()
        try:
            while not wait([call], _POLL_SECONDS).done:
                progress(0.0)
        except AdrError:
            ray.cancel(running, force=True)
            raise
        return cast(Assessment, _result_of(call))


def _result_of(call: Future[Any]) -> Any:
    """Return the result. A death, whose work can be done again, is told from code that raised."""
    errors = _ray().exceptions
    try:
        return call.result()
    except (errors.RayTaskError, errors.RuntimeEnvSetupError) as error:
        if isinstance(cause := getattr(error, "cause", None), AdrError):
            raise cause from None
        if not isinstance(cause, errors.ObjectLostError):
            raise AdrError(f"the work failed on a Ray node.\n{error}") from None
        raise ProcessDiedError("a node was lost") from None
    except errors.RayError as error:
        if getattr(error, "actor_init_failed", False):
            raise AdrError(f"a worker cannot start. Has every node this adr?\n{error}") from None
        lost = "node" if re.search("node (has )?died|node is dead", str(error)) else "process"
        cause = "ran out of memory" if isinstance(error, errors.OutOfMemoryError) else "died"
        raise ProcessDiedError(f"its {lost} {cause}") from None


class _RayWorker:
    """The handle of a worker actor. Until Ray finds it a CPU, an autoscaler sees it as demand."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._actor = _ray().remote(num_cpus=1)(actors.Worker).remote()

    def start(self, seed: Sequence[int]) -> Future[Any]:
        return cast(Future[Any], self._actor.start.remote(self._config, seed).future())

    def collect(self, policies: RolloutPolicies, assignments: list[Assignment]) -> Future[Any]:
        return cast(Future[Any], self._actor.collect.remote(policies, assignments).future())

    result_of = staticmethod(_result_of)

    def stop(self) -> None:
        _ray().kill(self._actor)


def _runtime_env(config: Config) -> dict[str, Any]:
    """Return what nodes need beside the config itself, which holds the URDF and its meshes."""
    modules = {"py_modules": list(map(str, config.local_modules))} if config.local_modules else {}
    return modules | {"env_vars": {"OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}}


def _check_room(workers: WorkerLimits) -> None:
    ray = _ray()
    total = sum(node["Resources"].get("CPU", 0) // 1 for node in ray.nodes() if node["Alive"])

    def free_cpus() -> float:
        free: float = min(ray.available_resources().get("CPU", 0), total)
        if free < workers.minimum:
            raise UnavailableError(
                f"--workers {workers.minimum} needs {workers.minimum} CPUs, and the Ray cluster "
                f"has {free:g} free. Ask for fewer, add nodes, or pass --elastic."
            )
        return free

    pauses = backoff(_POLL_SECONDS, _POLL_SECONDS, time.monotonic() + _RELEASE_SECONDS)
    free = retry(free_cpus, UnavailableError, pauses, when=lambda _: total >= workers.minimum)
    if free < workers.maximum:
        _log.info(
            "The cluster has room for %d of %d workers. More can join.", free, workers.maximum
        )


def _ray() -> ModuleType:
    """Import Ray late: it reads its settings from the environment on import."""
    import ray

    return ray


def _join(address: str, environment: dict[str, Any]) -> None:
    ray = _ray()
    try:
        ray.init(address, runtime_env=environment, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UnavailableError(f"cannot join the Ray cluster at {address}: {error}") from None


def _check_is_node(address: str) -> None:
    """A driver needs a node on its own machine, for which Ray would wait for over a minute."""
    from ray._private.services import find_node_ids  # It has no public counterpart.

    if not find_node_ids():
        head = "HEAD:6379" if address == "auto" else address
        raise UnavailableError(
            "this machine is no node of a Ray cluster. Run adr on the head, or first join with: "
            f"ray start --address={head} --num-cpus=0"
        )


def _check_reachable(address: str) -> None:
    """Refuse an address where nothing listens. Ray itself would go on trying for minutes."""
    try:
        socket.create_connection(socket_address(address), timeout=10).close()
    except OSError as error:
        raise UnavailableError(
            f"no Ray cluster answers at {address}: {error.strerror or error}. "
            "Give the address that `ray start --head` printed."
        ) from None
