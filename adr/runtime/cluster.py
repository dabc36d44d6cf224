"""Ray: starts or joins a cluster, and runs workers and fits on it."""

import contextlib
import logging
import os
import secrets
import site
import socket
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from adr import twin
from adr.calibrate.fit import Fit, Progress
from adr.config import Config
from adr.episodes import Assignment
from adr.errors import AdrError, UnavailableError
from adr.learn.rollout import Shapes
from adr.learn.sampler import Harvest
from adr.measurements import Logs
from adr.policy import Policy
from adr.runtime.workers import Assign, make_sampler
from adr.wire import split_address

_POLL_SECONDS = 0.2
_PLACEMENT_SECONDS = 120
_OBJECT_STORE_BYTES = 256 * 2**20
_LONGEST_TEMP_PATH = 20
"""Ray puts sockets deep in its temporary folder, and a socket's path may have 107 bytes."""


class Cluster:
    """Made before Ray is up, so that the service can take measurements meanwhile."""

    def __init__(self, address: str | None) -> None:
        """With an address, join that cluster. Without, start one on this machine."""
        self._address = address
        self._up = threading.Event()

    @contextlib.contextmanager
    def running(self, workers: int) -> Iterator[None]:
        """Enter this on the main thread: Ray's processes die with the thread that started them."""
        with contextlib.ExitStack() as stack:
            if self._address is None:
                _start(workers, stack)
            else:
                _join(self._address, stack)
            self._up.set()
            yield

    def fit(self, config: Config, logs: Logs, progress: Progress) -> Fit:
        while not self._up.wait(_POLL_SECONDS):
            progress(0.0)
        ray = _ray()
        # It claims no CPU, since workers may hold them all for as long as the run lasts.
        pending = ray.remote(num_cpus=0, max_calls=1)(_fit).remote(config, logs).future()
        while True:
            progress(0.0)
            try:
                fit: Fit = pending.result(_POLL_SECONDS)
                return fit
            except TimeoutError:
                continue
            except ray.exceptions.RayTaskError as error:
                raise error.cause from None


class RayWorkers:
    """Actors that keep collecting while the learner updates."""

    def __init__(self, config: Config, count: int, seed: Sequence[int]) -> None:
        ray = _ray()
        if (free := ray.available_resources().get("CPU", 0)) < count:
            raise UnavailableError(
                f"--workers {count} needs {count} CPUs, and the Ray cluster has {free:g} free. "
                "Ask for fewer workers, or add nodes."
            )
        actor = ray.remote(num_cpus=1)(_Worker)
        self._actors = [actor.remote(config, [*seed, index]) for index in range(count)]
        self._running: dict[Any, Any] = {}
        with _worker_errors():
            introductions = ray.get(
                [each.introduce.remote() for each in self._actors], timeout=_PLACEMENT_SECONDS
            )
        self.shapes, wanted = introductions[0]
        self._idle = [(each, wanted) for each in self._actors]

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


class _Worker:
    def __init__(self, config: Config, seed: Sequence[int]) -> None:
        self._sampler = make_sampler(config, seed)

    def introduce(self) -> tuple[Shapes, int]:
        return self._sampler.introduce()

    def collect(self, policy: Policy, assignments: list[Assignment]) -> Harvest:
        return self._sampler.collect(policy, assignments)


def _fit(config: Config, logs: Logs) -> Fit:
    return twin.fit_logs(config, logs, progress=lambda _: None)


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


def _quiet_environment() -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_ENABLE_UV_RUN_RUNTIME_ENV", "0")


def _start(workers: int, stack: contextlib.ExitStack) -> None:
    """Start a Ray that listens on loopback, asks for a token, and contacts no other host."""
    _quiet_environment()
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ["RAY_AUTH_TOKEN"] = secrets.token_hex(32)
    short = None if len(tempfile.gettempdir()) <= _LONGEST_TEMP_PATH else "/tmp"
    folder = stack.enter_context(
        tempfile.TemporaryDirectory(prefix="adr-", dir=short, ignore_cleanup_errors=True)
    )
    # A head asks cloud metadata addresses where it runs, unless its home has this file. So it
    # gets a home of its own, and the workers, which run the user's code, get the real one back.
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    real_home = str(Path.home())
    ray = _ray()
    stack.callback(ray.shutdown)
    with _environment({"HOME": folder, "PYTHONUSERBASE": site.getuserbase()}):
        ray.init(
            address="local",
            num_cpus=workers,
            num_gpus=0,
            include_dashboard=False,
            object_store_memory=_OBJECT_STORE_BYTES,
            runtime_env={"env_vars": {"HOME": real_home}},
            logging_level=logging.ERROR,
            _temp_dir=folder,
        )


def _join(address: str, stack: contextlib.ExitStack) -> None:
    _quiet_environment()
    if address != "auto":
        _check_reachable(address)
    ray = _ray()
    stack.callback(ray.shutdown)
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError, ray.exceptions.RayError) as error:
        raise UnavailableError(f"cannot join the Ray cluster at {address}: {error}") from None


def _check_reachable(address: str) -> None:
    """Ray itself would go on trying for minutes."""
    host, port = split_address(address)
    try:
        socket.create_connection((host.strip("[]"), port), timeout=10).close()
    except OSError as error:
        raise UnavailableError(
            f"no Ray cluster answers at {address}: {error.strerror or error}. "
            "Give the address that `ray start --head` printed."
        ) from None


@contextlib.contextmanager
def _environment(settings: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in settings}
    os.environ.update(settings)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                del os.environ[name]
            else:
                os.environ[name] = value
