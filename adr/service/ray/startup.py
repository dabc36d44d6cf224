"""Starts a Ray cluster of one node, or joins one and checks that it can serve the run."""

import logging
import os
import site
import sys
import time
from pathlib import Path
from typing import Any

import ray
from ray._private.services import find_node_ids  # It has no public counterpart.

from adr.core.errors import ProcessDiedError
from adr.core.retry import backoff, retry
from adr.service.ray.job import ClusterOptions, ClusterRefusedError, DriverSetup

_NICENESS = 6  # The run's own process trains while Ray starts, and then serves the robots.
_MIN_OBJECT_STORE_BYTES = 256 * 2**20
_OBJECT_STORE_BYTES_PER_WORKER = 80 * 2**20  # Four rollouts with a camera's frames
_POLL_SECONDS = 0.2
_RELEASE_SECONDS = 5  # How long Ray may take to free the CPUs of a run that has just ended.

_log = logging.getLogger(__name__)


def start_head(options: ClusterOptions, home: Path) -> None:
    """Start Ray on this machine. It has a home of its own, and its actors get the real one."""
    # A head asks cloud metadata addresses where it runs, unless its home has this file.
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    variables = {"HOME": str(Path.home()), "PYTHONPATH": os.pathsep.join(sys.path)}
    os.environ.update(PYTHONUSERBASE=site.getuserbase(), HOME=str(home))
    os.nice(_NICENESS)
    store_bytes = max(_MIN_OBJECT_STORE_BYTES, _OBJECT_STORE_BYTES_PER_WORKER * options.workers)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    ray.init(
        address="local",
        num_cpus=options.workers,
        num_gpus=None if options.learner_gpu else 0,
        include_dashboard=False,
        object_store_memory=min(store_bytes, memory // 4),
        runtime_env={"env_vars": variables},
        logging_level=logging.ERROR,
        _temp_dir=str(home),
    )
    if options.learner_gpu and not ray.cluster_resources().get("GPU"):
        raise ClusterRefusedError("--learner-gpu needs a GPU, and Ray finds none on this machine.")


def join(address: str, setup: DriverSetup) -> None:
    """Join a cluster. The config holds the robot's files, so nodes need only the user's code."""
    if not find_node_ids():  # Ray would wait for a node on this machine for over a minute.
        head = "HEAD:6379" if address == "auto" else address
        raise ClusterRefusedError(
            "this machine is no node of a Ray cluster. Run adr on the head, or first join with: "
            f"ray start --address={head} --num-cpus=0"
        )
    threads = {
        name: os.environ[name] for name in ("OMP_NUM_THREADS", "NPROC") if name in os.environ
    }
    environment: dict[str, Any] = {"env_vars": threads}
    if setup.local_modules:
        environment["py_modules"] = list(map(str, setup.local_modules))
    try:
        ray.init(address, runtime_env=environment, logging_level=logging.ERROR)
    except Exception as error:
        if isinstance(error, ray.exceptions.AuthenticationError) or "mismatch" in str(error):
            raise ClusterRefusedError(
                f"cannot join the Ray cluster at {address}: {error}"
            ) from None
        raise
    if setup.is_first:
        _check_room(setup.options)


def survey() -> tuple[dict[str, int], int]:
    """Return each node's CPUs, and how many are free. Without its own node a driver is lost."""
    nodes = [node for node in ray.nodes() if node["Alive"]]
    cpus = {node["NodeID"]: int(node["Resources"].get("CPU", 0)) for node in nodes}
    if ray.get_runtime_context().get_node_id() not in cpus:
        raise ProcessDiedError("its node on this machine has died")
    return cpus, int(ray.available_resources().get("CPU", 0))


def _check_room(options: ClusterOptions) -> None:
    wanted = {"CPU": options.workers, "GPU": int(options.learner_gpu)}
    totals = {
        kind: sum(node["Resources"].get(kind, 0) // 1 for node in ray.nodes() if node["Alive"])
        for kind in wanted
    }

    def free_cpus() -> float:
        available = ray.available_resources()
        free: dict[str, float] = {
            kind: min(available.get(kind, 0), totals[kind]) for kind in wanted
        }
        if not options.elastic and free["CPU"] < options.workers:
            raise ClusterRefusedError(
                f"--workers {options.workers} needs {options.workers} CPUs, and the Ray cluster "
                f"has {free['CPU']:g} free. Ask for fewer, add nodes, or pass --elastic."
            )
        if free["GPU"] < wanted["GPU"]:
            if not options.elastic:
                raise ClusterRefusedError(
                    "--learner-gpu needs a GPU, and the Ray cluster has none free. "
                    "Add a node with one, or pass --elastic."
                )
            _log.info("The cluster has no free GPU. This process trains until it has.")
        return free["CPU"]

    could_fit = all(totals[kind] >= count for kind, count in wanted.items())
    pauses = backoff(_POLL_SECONDS, _POLL_SECONDS, time.monotonic() + _RELEASE_SECONDS)
    free = retry(free_cpus, ClusterRefusedError, pauses, when=lambda _: could_fit)
    if free < options.workers:
        _log.info(
            "The cluster has room for %d of %d workers. More can join.", free, options.workers
        )
