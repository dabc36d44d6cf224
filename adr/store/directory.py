"""The files of a run directory, and the lock that gives it to one controller."""

import contextlib
import fcntl
import io
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from adr.config import Config, companions, config_document, dump_config, load_config, read_network
from adr.core.arrays import Array, unpack_arrays
from adr.core.errors import InputError, UnavailableError, suggest
from adr.core.files import read_file, write_atomically, writing_to
from adr.core.status import Status
from adr.estimation.stored_measurement import StoredMeasurement
from adr.policy.network import PolicyNetwork
from adr.store.database import Store, check_format


@dataclass(frozen=True)
class RunDirectory:
    """Nothing in it refers to its own path, so it can be moved."""

    path: Path

    @property
    def database(self) -> Path:
        return self.path / "adr.db"

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def urdf(self) -> Path:
        return self.path / "robot.urdf"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.npz"

    @property
    def learned(self) -> Path:
        return self.path / "learned.npz"

    @property
    def policies(self) -> Path:
        return self.path / "policies"

    @property
    def logs(self) -> Path:
        return self.path / "logs"

    @property
    def reports(self) -> Path:
        return self.path / "reports"

    @property
    def mlflow_database(self) -> Path:
        return self.path / "mlflow.db"

    @property
    def mlflow_artifacts(self) -> Path:
        return self.path / "mlflow-artifacts"

    def mlflow_lock(self, remote: bool) -> Path:
        return self.path / ("mlflow-server.lock" if remote else "mlflow.lock")

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the directory. The system frees the lock if this process dies."""
        check_format(self.database)
        own = (self.config, self.urdf, self.checkpoint)
        if not self.database.exists() and (taken := [each.name for each in own if each.exists()]):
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

    def read_status(self) -> Status:
        """Return the status as last saved, whether or not a controller is running."""
        with contextlib.closing(Store.existing(self.database)) as store:
            latest, document = store.latest_version(), store.document("status")
        if latest is None:
            raise UnavailableError(f"{self.path}: the run has not started yet.")
        # The status is saved once a second, and every version at once.
        for name, each in latest.items():
            document["parameters"][name].update(vars(each))
        return Status.from_dict(document | {"version": latest.version, "cause": latest.cause})

    def measurements(self, robot: str | None = None) -> list[StoredMeasurement]:
        """Return those of one robot or of all, whether or not a controller is running."""
        with contextlib.closing(Store.existing(self.database)) as store:
            entries = store.measurements()
        if robot is not None and robot not in (robots := dict.fromkeys(e.robot for e in entries)):
            raise InputError(f'no robot "{robot}". {suggest(robot, robots, "Robots")}')
        return [each for each in entries if robot in (None, each.robot)]

    def config_with_actuator(self, config: Config | None = None) -> Config:
        """Return the run's config, with the actuator that the run has learned, if it has one."""
        config = config or load_config(self.config)
        if config.simulation is None or not self.learned.exists():
            return config
        network = read_network(self.learned, config.simulation.model.rig)
        return config.with_network(network, self.learned)

    def learned_at(self) -> int | None:
        """Return a stamp that changes with the learned actuator."""
        with contextlib.suppress(FileNotFoundError):
            return self.learned.stat().st_mtime_ns
        return None

    def save_config(self, config: Config) -> None:
        if config.simulation is not None:
            write_atomically(self.urdf, config.simulation.urdf.content)
        meshes = config.simulation.urdf.meshes if config.simulation else {}
        for name, content in {**meshes, **companions(config)}.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            write_atomically(self.path / name, content)
        text = dump_config(config_document(config, self.urdf.name))
        write_atomically(self.config, text.encode())

    def save_checkpoint(self, arrays: Mapping[str, Array]) -> None:
        content = io.BytesIO()
        np.savez(content, allow_pickle=False, **arrays)
        write_atomically(self.checkpoint, content.getvalue())

    def keep_policy(self) -> int:
        """Copy the checkpoint, and return the copy's number."""
        number = 1 + max(self._kept(), default=0)
        with writing_to(self.policies):
            self.policies.mkdir(exist_ok=True)
        write_atomically(self.policies / f"{number}.npz", read_file(self.checkpoint))
        return number

    def restore_policy(self, number: int | None) -> tuple[int, int]:
        """Go back to a copy, or to the last. Return its number, and that of the replaced one."""
        if not (kept := self._kept()):
            raise InputError(f"{self.path}: has no earlier policy. adr finetune keeps one.")
        if (number := max(kept) if number is None else number) not in kept:
            raise InputError(
                f"{self.path}: has no policy {number}. {suggest('', map(str, kept), 'Kept')}"
            )
        arrays, replaced = _arrays(self.policies / f"{number}.npz"), self.keep_policy()
        self.save_checkpoint(arrays)
        return number, replaced

    def trained_checkpoint(self) -> dict[str, Array]:
        """Refuse a run that stopped before its first update, whose weights are random."""
        if not (checkpoint := self.load_checkpoint()).get("features/count"):
            raise InputError(f"{self.path}: has no policy yet. Train one with adr run.")
        return checkpoint

    def trained_policy(self) -> PolicyNetwork:
        return PolicyNetwork.from_checkpoint(self.trained_checkpoint())

    def load_checkpoint(self) -> dict[str, Array]:
        """Return the learner's arrays by name: none if it has not saved yet."""
        return _arrays(self.checkpoint)

    def _kept(self) -> list[int]:
        return sorted(int(f.stem) for f in self.policies.glob("*.npz") if f.stem.isdecimal())


def _arrays(path: Path) -> dict[str, Array]:
    try:
        return unpack_arrays(path.read_bytes())
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise InputError(
            f"{path}: damaged. Restore it, or remove it to train a new policy."
        ) from None
