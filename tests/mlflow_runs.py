"""Reads a run directory's MLflow database through MLflow's own client."""

from urllib.parse import quote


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
