"""Reads MLflow's copy of a run through MLflow's own client."""

from collections import Counter
from contextlib import closing
from urllib.parse import quote

from adr.service.mlflow.tracking import metrics
from adr.store import Store


def only_run(path):
    from mlflow import MlflowClient

    client = MlflowClient(f"sqlite:///{quote(str(path))}/mlflow.db")
    [run] = client.search_runs([each.experiment_id for each in client.search_experiments()])
    return client, run


def history(path, metric):
    client, run = only_run(path)
    points = client.get_metric_history(run.info.run_id, metric)
    return [
        (each.step, each.value)
        for each in sorted(points, key=lambda each: (each.step, each.timestamp))
    ]


def differences(uri, path):
    """Return the points that a server's only run lacks, and those that it has too many."""
    from mlflow import MlflowClient

    client = MlflowClient(uri)
    [run] = client.search_runs([each.experiment_id for each in client.search_experiments()])
    mirrored = Counter(
        (point.key, point.step, point.timestamp, point.value)
        for key in run.data.metrics
        for point in client.get_metric_history(run.info.run_id, key)
    )
    with closing(Store.existing(path / "adr.db")) as store:
        stored = Counter(
            (key, sample.step, int(sample.time * 1000), value)
            for sample in store.samples(after=0, limit=10**6)
            for key, value in metrics(sample.status).items()
        )
    assert stored
    return stored - mirrored, mirrored - stored
