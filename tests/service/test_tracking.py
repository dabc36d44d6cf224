"""What the mirror copies to MLflow, and how it recovers."""

import http.client
import shutil
import socket
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil
import pytest
from matplotlib.colors import to_rgb
from matplotlib.image import imread

import adr
from adr.core.estimate import Estimate
from adr.service.mlflow.mirror import mirrored_experiment, mirroring
from adr.service.mlflow.tracking import MlflowRun, metrics
from adr.store import RunDirectory

from support.mlflow_runs import history, only_run
from support.processes import until
from support.servers import titled

PARAMETERS = {
    "link.arm.mass": {"limits": [0.3, 1]},
    "actuator.*.delay": {"limits": [0, 0.1], "shared": True},
}


def train(config, path, batches, steps=None):
    """Run with a clock by which every batch is due for a sample."""
    now = [1.7e9]
    with adr.Controller(config, directory=path, clock=lambda: now[0]) as controller:
        for _ in range(batches):
            now[0] += 2
            controller.report(
                adr.EpisodeResult(episode.id, True, 3.0, steps)
                for episode in controller.assign(100)
            )
        controller.submit_value("link.arm.mass", 0.8, 0.01)
    return controller.status()


@pytest.fixture
def config(make_config):
    return make_config(task="pendulum", parameters=PARAMETERS)


@pytest.mark.parametrize(("steps", "last_step"), [(7, 3500), (None, 500)])
def test_mlflow_gets_ranges_estimates_progress_and_the_config(config, tmp_path, steps, last_step):
    path = tmp_path / "a run?1%20"
    status = train(config, path, 5, steps)
    mirrored_experiment(RunDirectory(path))
    client, run = only_run(path)
    mass, metrics = status.parameters["link.arm.mass"], run.data.metrics
    assert [
        metrics[f"range/link.arm.mass/{part}"] for part in ("low", "center", "high", "estimate")
    ] == [mass.low, mass.center, mass.high, 0.8]
    assert (
        metrics["success_rate"],
        metrics["return"],
        metrics["throughput/episodes_per_second"],
    ) == (1, 3, 50)
    highs = history(path, "range/actuator._.delay/high")
    assert (highs[0], highs[-1]) == (
        (0, 0.002),
        (last_step, status.parameters["actuator.*.delay"].high),
    )
    assert {step for step, _ in history(path, "range/link.arm.mass/estimate")} == {last_step}
    assert run.data.params["parameters.link.arm.mass.limits"] == "[0.3, 1.0]"
    copy = client.download_artifacts(run.info.run_id, "config.yaml", str(tmp_path))
    assert Path(copy).read_text() == (path / "config.yaml").read_text()
    assert run.info.status == "FINISHED"


@pytest.mark.slow
def test_one_run_through_a_resume_a_move_and_a_rebuild(config, make_config, tmp_path):
    old, new = tmp_path / "old", tmp_path / "new"
    train(config, old, 3)
    mirrored_experiment(RunDirectory(old))
    old.rename(new)
    train(
        make_config(task="pendulum", parameters=PARAMETERS, adaptation={"max_margin": 0.3}), new, 3
    )
    with mirroring(RunDirectory(new)):
        pass
    _, run = only_run(new)
    assert not old.exists()
    assert run.info.artifact_uri.startswith(new.as_uri())
    assert run.data.params["adaptation.max_margin"] == "0.1"
    assert run.data.tags["now.adaptation.max_margin"] == "0.3"
    versions = history(new, "version")
    assert {step for step, _ in versions} == {0, 100, 200, 300, 400, 500, 600}

    rebuilt = shutil.copytree(new, tmp_path / "rebuilt", ignore=shutil.ignore_patterns("mlflow*"))
    with RunDirectory(rebuilt).open_store() as store:
        MlflowRun(RunDirectory(rebuilt), store).catch_up("FINISHED")
    assert history(rebuilt, "version") == versions


def test_mlflow_names_a_conflict_and_gets_the_pictures(make_config, tmp_path):
    path, name = tmp_path / "run", "$wind_{"
    config = make_config(parameters={name: {"limits": [0.1, 1], "scale": "log"}})
    with adr.Controller(config, directory=path) as controller:
        for number in range(60):
            batch = controller.assign_arrays(64)
            controller.report_arrays(batch.ids, batch.values[:, 0] < 0.6, batch.values[:, 0])
            if number == 20:
                controller.submit_value(name, 0.9, 0.01)
    mirrored_experiment(RunDirectory(path))
    client, run = only_run(path)
    assert run.data.tags["adr.conflicts"] == f"{name} high"
    assert [run.data.metrics[f"conflict/_wind__/{side}"] for side in ("low", "high")] == [0, 1]
    assert run.data.metrics["edge_success/_wind__/high"] == 0
    for picture in ("ranges.png", "success.png"):
        pixels = imread(client.download_artifacts(run.info.run_id, picture, str(tmp_path)))[..., :3]
        for color in ("#2a6fb0", "#d9820b", "#c62828"):  # The range, the estimate and the conflict.
            assert (np.abs(pixels - to_rgb(color)).max(axis=-1) < 0.05).sum() > 20


def test_a_broken_mlflow_database_costs_only_a_warning(config, tmp_path, caplog):
    path = tmp_path / "run"
    with adr.Controller(config, directory=path) as controller:
        (path / "mlflow.db").write_text("Not a database at all. " * 20)
        with mirroring(RunDirectory(path)):
            assert controller.submit_value("link.arm.mass", 0.8, 0.01).state == "applied"
    assert caplog.text.count("MLflow is behind") == 1


@pytest.mark.slow
def test_a_mirror_that_dies_while_it_makes_its_tables_starts_afresh(config, tmp_path):
    path = tmp_path / "run"
    status = train(config, path, 3)
    with mirroring(RunDirectory(path)):
        until(lambda: list(path.glob("mlflow-unfinished-*")), "its first tables")
        [mirror] = titled(psutil.Process().children(), str(path))
        mirror.kill()
        until((path / "mlflow.db").exists, "a new mirror")
    assert history(path, "version")[-1] == (300, status.version)
    assert not list(path.glob("mlflow-unfinished-*"))


def test_a_restored_backup_and_a_deleted_experiment_are_mirrored(config, tmp_path):
    def mirror():
        with RunDirectory(path).open_store() as store:
            MlflowRun(RunDirectory(path), store).catch_up("RUNNING")

    path, backup = tmp_path / "run", tmp_path / "backup.db"
    train(config, path, 1)
    with closing(sqlite3.connect(path / "adr.db")) as sql:
        sql.execute("VACUUM INTO ?", [str(backup)])
    train(config, path, 9)
    mirror()
    backup.replace(path / "adr.db")
    train(config, path, 1, steps=77)
    mirror()
    assert history(path, "version")[-1][0] == 7700
    client, run = only_run(path)
    client.delete_experiment(run.info.experiment_id)
    mirror()
    assert {step for step, _ in history(path, "version")} == {0, 100, 7700}


def test_names_that_differ_only_in_what_mlflow_forbids_keep_their_own_metrics(
    make_config, tmp_path, monkeypatch
):
    monkeypatch.setenv(
        "MLFLOW_ENABLE_ASYNC_LOGGING", "true"
    )  # With which they must all be there too
    names = ["a*", "a[", "a_", "..", "long" * 70]
    parameters = {name: {"limits": [0, 9], "nominal": at} for at, name in enumerate(names)}
    adr.Controller(make_config(parameters=parameters), directory=tmp_path / "run").close()
    mirrored_experiment(RunDirectory(tmp_path / "run"))
    data = only_run(tmp_path / "run")[1].data
    assert sorted(value for key, value in data.metrics.items() if key.endswith("/center")) == [
        *range(5)
    ]
    assert data.metrics["range/a_/center"] == 2
    assert sum(key.endswith(".nominal") for key in data.params) == 5


def test_a_thousand_measured_parameters_make_some_hundreds_of_keys(make_config):
    parameters = {f"p{index}": {"limits": [0, 1], "range": [0.25, 0.75]} for index in range(1000)}
    with adr.Controller(make_config(parameters=parameters)) as controller:
        status = controller.status()
    estimate = Estimate(0.5, 0.4, 0.6, 0, True, False)
    measured = {name: replace(row, estimate=estimate) for name, row in status.parameters.items()}
    logged = metrics(replace(status, parameters=measured))
    assert len(logged) < 700
    assert logged["mean_width"] == pytest.approx(0.5)


def test_runs_that_share_a_database_keep_no_artifacts_in_each_other_s_directories(
    make_config, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    for name in ("one", "other"):
        run = RunDirectory(tmp_path / name)
        adr.Controller(make_config(task="pendulum", tracking_uri=uri), directory=run.path).close()
        with run.open_store() as store:
            MlflowRun(run, store, uri).catch_up("FINISHED")
    assert [path.parts[len(tmp_path.parts)] for path in tmp_path.rglob("ranges.png")] == [
        "mlruns"
    ] * 2


@pytest.mark.slow
def test_the_page_answers_to_any_name_of_a_machine_that_it_listens_on(config, start, tmp_path):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("it listens on every address, so this needs a network with only loopback")
    train(config, tmp_path / "run", 1)
    running = start("ui", tmp_path / "run", "--listen", "0.0.0.0:0", "--insecure")
    port = running.printed(r"Charts: http://[^:]+:(\d+)")
    headers = {"Host": f"trainer.lab:{port}", "Origin": f"http://trainer.lab:{port}"}
    with closing(http.client.HTTPConnection("127.0.0.1", port)) as page:
        body, path = '{"max_results": 5}', "/ajax-api/2.0/mlflow/experiments/search"
        page.request("POST", path, body, headers | {"Content-Type": "application/json"})
        assert page.getresponse().status == 200
