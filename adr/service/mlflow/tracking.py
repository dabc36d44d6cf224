"""Copies metrics, params and artifacts to MLflow. All can be rebuilt from the run's store."""

import contextlib
import os
import sqlite3
import tempfile
import time
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

from adr.config import NETWORK_FILE, load_config
from adr.core.errors import InputError, UnavailableError
from adr.core.status import Status
from adr.rl.packaging import package_policy
from adr.service.mlflow.charts import FORECAST_PARTS, VIEW_TAG, keys_of, saved_view
from adr.store import RunDirectory, Store

# These keep MLflow from contacting its makers. It reads them on import.
NO_TELEMETRY = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_MODEL_CATALOG_URI": ""}
_DEFAULTS = {
    "MLFLOW_LOGGING_LEVEL": "CRITICAL",
    # Its own retries would go on for minutes. The mirror tries again, and says what is wrong.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
    "MLFLOW_ARTIFACT_UPLOAD_DOWNLOAD_TIMEOUT": "20",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
}
# Thousands of keys freeze MLflow's page, so only the first parameters and some measured get any.
_MAX_PARAMETERS, _MAX_OTHERS_MEASURED = 60, 20
_SAMPLES_PER_FLUSH = 200
_FIRST_DRAWING_SECONDS = 20
_DRAWING_CPU_SHARE = 0.04  # How much of one core the pictures may take from training.
_CONFLICTS_TAG = "adr.conflicts"
_RUN_TAG = "adr.run"
_CURSOR_TAG = "adr.mirrored_samples"
_CURSOR_TIME_TAG = "adr.mirrored_until"
_UNFINISHED_PREFIX = "mlflow-unfinished-"
_MAX_EXPERIMENTS = 50_000


def tracking_uri(database: Path) -> str:
    return "sqlite:///" + str(database.absolute()).replace("%", "%25").replace("?", "%3F")


def artifact_root(directory: RunDirectory) -> str:
    return directory.mlflow_artifacts.resolve().as_uri()


def metrics(status: Status) -> dict[str, float]:
    values = {
        "success_rate": status.success_rate,
        "success_rate_low": status.success_low,
        "success_rate_high": status.success_high,
        "success_rate_over_limits": status.limits_success_rate,
        "success_rate_over_limits_low": status.limits_success_low,
        "success_rate_over_limits_high": status.limits_success_high,
        "success_rate_at_center": status.center_success_rate,
        "return": status.mean_return,
        "throughput/episodes_per_second": status.episodes_per_second or None,
        "throughput/steps_per_second": status.steps_per_second or None,
        "version": status.version,
        "measurements": status.measurements,
        "held_measurements": status.held_measurements,
        "max_margin": status.max_margin,
        "mean_width": _mean_width(status),
        "conflicts": len(status.conflicts),
    }
    if (forecast := status.forecast) is not None:
        values |= {f"forecast/{part}": getattr(forecast, part) for part in FORECAST_PARTS}
        for chance in forecast.within:
            values[f"forecast/within_{chance.attempts}"] = chance.success_rate
    names, keys = list(status.parameters), keys_of(status.parameters)
    measured = [name for name in names[_MAX_PARAMETERS:] if status.parameters[name].estimate]
    for name in names[:_MAX_PARAMETERS] + measured[:_MAX_OTHERS_MEASURED]:
        parameter, key = status.parameters[name], keys[name]
        parts = {"low": parameter.low, "high": parameter.high, "center": parameter.center}
        if parameter.estimate is not None:
            parts["estimate"] = parameter.estimate.value
        for side, edge in parameter.sides.items():
            values[f"edge_success/{key}/{side}"] = edge.performance.success_rate
            if parameter.estimate is not None:
                values[f"conflict/{key}/{side}"] = edge.conflict
        values |= {f"range/{key}/{part}": value for part, value in parts.items()}
    return {name: float(value) for name, value in values.items() if value is not None}


def _mean_width(status: Status) -> float | None:
    """Return the ranges' mean share of their limits."""
    if not (rows := status.parameters.values()):
        return None
    low, high = status.space().to_unit([[row.low for row in rows], [row.high for row in rows]])
    return float((high - low).mean())


def find_experiment(directory: RunDirectory, store: Store) -> str:
    """Return the id of the experiment that holds the run, in the directory's own database."""
    # Opening a database that is absent would create it, in a race with the mirror.
    if directory.mlflow_database.exists():
        client = _open_client(tracking_uri(directory.mlflow_database))
        from mlflow.exceptions import MlflowException

        with contextlib.suppress(MlflowException):  # As when the mirror holds the database's lock.
            for run in _search_runs(client, store.document("id")):
                return str(run.info.experiment_id)
    raise UnavailableError(f"{directory.path}: MLflow has no run for it yet. Try again later.")


class MlflowRun:
    """The MLflow run of a run directory, on a server or else in the directory's own database."""

    def __init__(self, directory: RunDirectory, store: Store, server: str = "") -> None:
        if not server and directory.mlflow_database.exists():
            _relocate_artifacts(directory)
        elif not server:
            _create_database(directory.mlflow_database)
        self._directory = directory
        self._store = store
        self._client = _open_client(server or tracking_uri(directory.mlflow_database))
        settings = store.document("settings")
        # Any other store may be shared, and has its own place for artifacts.
        artifacts = None if server else artifact_root(directory)
        run = self._find_run(store.document("id")) or self._create_run(settings["name"], artifacts)
        self._run_id = run.info.run_id
        self._state = run.info.status
        self._cursor = int(run.data.tags.get(_CURSOR_TAG, 0))  # The last sample that MLflow has.
        # A store that is restored from a backup gives new samples the numbers of lost ones.
        last = [str(sample.time) for sample in store.samples(after=self._cursor - 1, limit=1)]
        if last != [run.data.tags.get(_CURSOR_TIME_TAG)]:
            self._cursor = 0
        self._drawn_cursor = -1
        self._logged_reports: set[Path] = set()
        self._next_drawing = time.monotonic() + _FIRST_DRAWING_SECONDS
        self._log_settings(settings, run.data.params)
        view = saved_view(settings["order"])
        self._client.set_experiment_tag(run.info.experiment_id, VIEW_TAG, view)

    def catch_up(self, state: str) -> None:
        """Copy what is new. It is safe to repeat: MLflow ignores a point that it has already."""
        from mlflow.entities import Metric, RunTag

        while samples := self._store.samples(after=self._cursor, limit=_SAMPLES_PER_FLUSH):
            batch = [
                Metric(name, value, int(sample.time * 1000), sample.step)
                for sample in samples
                for name, value in metrics(sample.status).items()
            ]
            self._client.log_batch(self._run_id, metrics=batch)
            self._cursor = samples[-1].number
            conflicts = ", ".join(map(" ".join, samples[-1].status.conflicts))
            tags = {
                _CURSOR_TAG: str(self._cursor),
                _CURSOR_TIME_TAG: str(samples[-1].time),
                _CONFLICTS_TAG: conflicts or "none",
            }
            self._client.log_batch(self._run_id, tags=[RunTag(*tag) for tag in tags.items()])
        if state != self._state and state == "FINISHED":
            self._client.set_terminated(self._run_id, state)
        elif state != self._state:
            self._client.update_run(self._run_id, status=state)
        self._state = state
        # Last, so that an artifact store that cannot be reached costs nothing else.
        is_due = state == "FINISHED" or time.monotonic() > self._next_drawing
        if is_due and self._drawn_cursor != self._cursor:
            self._log_artifacts()
        for report in sorted(set(self._directory.reports.glob("*.html")) - self._logged_reports):
            self._client.log_artifact(self._run_id, str(report), report.parent.name)
            self._logged_reports.add(report)

    def _log_artifacts(self) -> None:
        from adr.report import range_plots  # Slow to import.

        started = time.monotonic()
        samples = self._store.overview(about=range_plots.SAMPLES_DRAWN)
        status = Status.from_dict(self._store.document("status"))
        artifacts = {
            "config.yaml": self._directory.config.read_bytes(),
            "ranges.png": range_plots.plot_ranges(samples, self._store.measurements()),
            "success.png": range_plots.plot_performance(status),
        }
        with contextlib.suppress(InputError):  # There is none yet, or the trainer is the user's.
            checkpoint = self._directory.trained_checkpoint()
            policy = package_policy(checkpoint, load_config(self._directory.config))
            artifacts["policy.npz"] = policy.npz()
        with contextlib.suppress(InputError):  # The user's code may be out of this process's reach.
            artifacts |= self._simulation_artifacts()
        with tempfile.TemporaryDirectory() as folder:
            for name, content in artifacts.items():
                Path(folder, name).write_bytes(content)
            self._client.log_artifacts(self._run_id, folder)
        self._drawn_cursor = self._cursor
        self._next_drawing = started + (time.monotonic() - started) / _DRAWING_CPU_SHARE

    def _simulation_artifacts(self) -> dict[str, bytes]:
        """Return the learned actuator and sample frames, if the run has them."""
        config = self._directory.config_with_actuator()
        rig = config.require_rig("artifacts")
        artifacts = {} if rig.network is None else {NETWORK_FILE: rig.network.pack()}
        if rig.camera is not None and (ranges := self._store.latest_version()) is not None:
            from adr.report.contact_sheet import contact_sheet  # Late, since it loads PyBullet.

            artifacts["frames.png"] = contact_sheet(config, ranges)
        return artifacts

    def _find_run(self, id: str) -> Any:
        runs = _search_runs(self._client, id)
        runs.sort(key=lambda run: int(run.data.tags.get(_CURSOR_TAG, 0)), reverse=True)
        # A slow server may have carried out a request to create it after that had timed out.
        for run in runs[1:]:
            if not run.data.metrics:
                self._client.delete_run(run.info.run_id)
        return next(iter(runs), None)

    def _create_run(self, name: str, artifacts: str | None) -> Any:
        # MLflow's own Default experiment would put artifacts in the working directory.
        name = "adr" if name == "Default" else name
        experiment = self._client.get_experiment_by_name(name)
        if experiment is not None and experiment.lifecycle_stage == "deleted":
            return self._create_run(f"{name} (new)", artifacts)  # A deleted one keeps its name.
        if experiment is not None:
            experiment_id = experiment.experiment_id
        else:
            kind = {"mlflow.experimentKind": "custom_model_development"}
            experiment_id = self._client.create_experiment(name, artifacts, kind)
        [first] = self._store.samples(after=0, limit=1)
        tags = {_RUN_TAG: self._store.document("id"), "mlflow.source.name": "adr"}
        run_name = self._directory.path.resolve().name
        return self._client.create_run(experiment_id, int(first.time * 1000), tags, run_name)

    def _log_settings(self, settings: Mapping[str, Any], logged: Mapping[str, str]) -> None:
        """Log them as params. Since those cannot change, one changed on resume goes into a tag."""
        from mlflow.entities import Param, RunTag

        shown = {key: value for key, value in settings.items() if key != "order"}
        shown["parameters"] = dict(islice(settings["parameters"].items(), _MAX_PARAMETERS))
        flat = dict(_flatten(shown))
        params = [Param(key, value) for key, value in flat.items() if key not in logged]
        changed = [key for key in flat if key in logged and logged[key] != flat[key]]
        tags = [RunTag(f"now.{key}", flat[key]) for key in changed]
        self._client.log_batch(self._run_id, params=params, tags=tags)


def _open_client(uri: str) -> Any:
    # Points that were only queued would be lost, since the cursor moves past them.
    os.environ.update(NO_TELEMETRY, MLFLOW_ENABLE_ASYNC_LOGGING="false")
    for name, value in _DEFAULTS.items():
        os.environ.setdefault(name, value)
    from mlflow import MlflowClient  # Only now, since it reads the environment on import.

    return MlflowClient(uri)


def _search_runs(client: Any, id: str) -> list[Any]:
    """Return the MLflow runs that mirror the run with this id."""
    experiments = client.search_experiments(max_results=_MAX_EXPERIMENTS)
    experiment_ids = [experiment.experiment_id for experiment in experiments]
    return list(client.search_runs(experiment_ids, f"tags.`{_RUN_TAG}` = '{id}'"))


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, key in keys_of(settings).items():
        if isinstance(value := settings[name], Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, str(value)


def _create_database(database: Path) -> None:
    """Create it under another name, since MLflow cannot open tables that were left half made."""
    for leftover in database.parent.glob(f"{_UNFINISHED_PREFIX}*"):
        leftover.unlink()
    unfinished = database.with_name(f"{_UNFINISHED_PREFIX}{time.time_ns()}")  # It caches by name.
    _open_client(tracking_uri(unfinished)).search_experiments()
    unfinished.replace(database)


def _relocate_artifacts(directory: RunDirectory) -> None:
    """Point MLflow's artifact paths, which are absolute, at where the directory is now.

    This edits MLflow's own tables, because no public way exists: a path is fixed when its
    experiment or run is created, and creating them anew would lose the user's notes and tags.
    """
    folder = f"/{directory.mlflow_artifacts.name}"
    with contextlib.closing(sqlite3.connect(directory.mlflow_database)) as sql, sql:
        for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
            with contextlib.suppress(sqlite3.OperationalError):  # MLflow has yet to make it.
                for [old] in sql.execute(f"SELECT {column} FROM {table}").fetchall():
                    new = artifact_root(directory) + old.rpartition(folder)[2]
                    if folder in old and old != new:
                        update = f"UPDATE {table} SET {column} = ? WHERE {column} = ?"
                        sql.execute(update, (new, old))
