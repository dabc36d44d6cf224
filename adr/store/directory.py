"""The files of a run directory, and the lock that gives it to one controller."""

import contextlib
import fcntl
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from adr.config import (
    Config,
    companion_files,
    config_document,
    dump_config,
    load_config,
    read_network,
)
from adr.core.arrays import Array, pack_arrays, unpack_arrays
from adr.core.errors import InputError, UnavailableError, suggest
from adr.core.files import read_file, write_atomically, writing_to
from adr.core.status import Status
from adr.estimation.stored_measurement import StoredMeasurement
from adr.policy.network import Network, PolicyNetwork
from adr.sim.model.model_file import SUFFIXES, ModelFormat
from adr.store.database import Store, check_format


class RunDirectory:
    """The folder that holds a run. Nothing in it refers to its own path, so it can be moved."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.database = path / "adr.db"
        self.config = path / "config.yaml"
        self.address = path / "address"  # of the service, while one runs
        self.trainers_lock = path / "trainers.lock"  # shared by those that have found that service
        self.checkpoint = path / "checkpoint.npz"
        self.actuator_file = path / "learned.npz"  # the learned actuator
        self.policies = path / "policies"  # numbered copies of earlier checkpoints
        self.logs = path / "logs"
        self.reports = path / "reports"
        self.mlflow_database = path / "mlflow.db"
        self.mlflow_artifacts = path / "mlflow-artifacts"

    def model_file(self, model_format: ModelFormat) -> Path:
        return self.path / f"robot{SUFFIXES[model_format]}"

    def mlflow_lock(self, remote: bool) -> Path:
        return self.path / ("mlflow-server.lock" if remote else "mlflow.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the directory. The system frees the lock if this process dies."""
        check_format(self.database)
        own = (self.config, *map(self.model_file, SUFFIXES), self.checkpoint)
        taken = [path.name for path in own if path.exists()]
        if taken and not self.database.exists():
            raise InputError(
                f"{self.path}: a run would overwrite {' and '.join(taken)} here. "
                "Give the run a directory of its own."
            )
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            file = (self.path / "adr.lock").open("a+")
        except OSError as error:
            raise InputError(f"{self.path}: cannot hold a run: {error.strerror}.") from None
        with file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                file.seek(0)
                raise UnavailableError(
                    f"{self.path}: in use by another controller (process {file.read()}). "
                    "Stop that one first, or choose another directory."
                ) from None
            file.truncate(0)
            self.address.unlink(missing_ok=True)  # A crash leaves it behind.
            with writing_to(self.path):
                os.write(file.fileno(), str(os.getpid()).encode())
            try:
                yield
            finally:
                fcntl.flock(file, fcntl.LOCK_UN)  # Closing alone leaves it to forked children.

    def check_free(self) -> None:
        """Refuse a directory that another controller holds, without creating anything."""
        if self.database.exists():
            with self.locked():
                pass

    def is_held(self) -> bool:
        """Tell whether a controller holds the directory."""
        try:
            self.check_free()
        except UnavailableError:
            return True
        return False

    def open_store(self) -> contextlib.AbstractContextManager[Store]:
        """Open the database for a `with` block, whether or not a controller is running."""
        return contextlib.closing(Store.existing(self.database))

    def read_status(self) -> Status:
        """Return the status as last saved."""
        with self.open_store() as store:
            latest = store.latest_version()
            document, tally = store.document("status"), store.document("tally")
        if latest is None:
            raise UnavailableError(f"{self.path}: the run has not started yet.")
        # The status is saved from time to time, the counts every second, and each version at once.
        document.update(episodes=tally["episodes"], steps=tally["steps"])
        for name, ends in latest.items():
            document["parameters"][name].update(vars(ends))
        return Status.from_dict(document | {"version": latest.version, "cause": latest.cause})

    def measurements(self, robot: str | None = None) -> list[StoredMeasurement]:
        """Return the measurements of one robot, or of all."""
        with self.open_store() as store:
            entries = store.measurements()
        robots = dict.fromkeys(entry.robot for entry in entries)
        if robot is not None and robot not in robots:
            raise InputError(f'no robot "{robot}". {suggest(robot, robots, "Robots")}')
        return [entry for entry in entries if robot in (None, entry.robot)]

    def config_with_actuator(self, config: Config | None = None) -> Config:
        """Return the run's config, with the actuator that the run has learned, if it has one."""
        config = config or load_config(self.config)
        if config.simulation is None or not self.actuator_file.exists():
            return config
        network = read_network(self.actuator_file, config.simulation.model.rig)
        return config.with_network(network, self.actuator_file)

    def actuator_stamp(self) -> int | None:
        """Return a stamp that changes with the learned actuator."""
        with contextlib.suppress(FileNotFoundError):
            return self.actuator_file.stat().st_mtime_ns
        return None

    def save_config(self, config: Config) -> None:
        files, model_name = companion_files(config), None
        if config.simulation is not None:
            file = config.simulation.file
            model_name = self.model_file(file.format).name
            files |= {model_name: file.content, **file.asset_files()}
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)
        write_atomically(self.config, dump_config(config_document(config, model_name)).encode())

    def save_checkpoint(self, arrays: Mapping[str, Array]) -> None:
        write_atomically(self.checkpoint, pack_arrays(arrays))

    def archive_policy(self) -> int:
        """Copy the checkpoint, and return the copy's number."""
        number = 1 + max(self._policy_numbers(), default=0)
        with writing_to(self.policies):
            self.policies.mkdir(exist_ok=True)
        write_atomically(self.policies / f"{number}.npz", read_file(self.checkpoint))
        return number

    def restore_policy(self, number: int | None) -> tuple[int, int]:
        """Go back to a copy, or to the last. Return its number, and that of the replaced one."""
        if not (kept := self._policy_numbers()):
            raise InputError(f"{self.path}: has no earlier policy. adr finetune keeps one.")
        number = max(kept) if number is None else number
        if number not in kept:
            choices = suggest("", map(str, kept), "Kept")
            raise InputError(f"{self.path}: has no policy {number}. {choices}")
        arrays = _read_checkpoint(self.policies / f"{number}.npz")
        replaced = self.archive_policy()
        self.save_checkpoint(arrays)
        return number, replaced

    def trained_checkpoint(self) -> dict[str, Array]:
        """Return the checkpoint. Refuse one from before the first update, with random weights."""
        if not (checkpoint := self.load_checkpoint()).get("features/count"):
            raise InputError(
                f"{self.path}: has no policy yet. Train one with adr run, or describe your own "
                "in the config's policy section."
            )
        return checkpoint

    def policy(self, config: Config) -> Network:
        """Return the config's own policy, or else the one that the run has trained."""
        if config.policy is not None:
            return config.policy.load()
        return PolicyNetwork.from_checkpoint(self.trained_checkpoint())

    def load_checkpoint(self) -> dict[str, Array]:
        """Return the learner's arrays by name: none if it has not saved yet."""
        return _read_checkpoint(self.checkpoint)

    def _policy_numbers(self) -> list[int]:
        stems = (file.stem for file in self.policies.glob("*.npz"))
        return sorted(int(stem) for stem in stems if stem.isdecimal())


def _read_checkpoint(path: Path) -> dict[str, Array]:
    try:
        return unpack_arrays(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        advice = "Restore it, or remove it to train a new policy."
        raise InputError(f"{path}: damaged. {advice}") from None
