"""MLflow as a server, over PostgreSQL."""

import os
import signal

import pytest

import adr
from adr.service.mlflow.mirror import redacted

from support.mlflow_runs import differences
from support.servers import free_port, metric, mlflow_server, postgres, signal_session

PASSWORD = "a-password-for-this-test"


@pytest.mark.slow
def test_the_history_is_whole_after_the_server_was_absent_dead_and_frozen(
    start, write_config, tmp_path
):
    def trains_until_mlflow_is(up):
        running.until(lambda: metric(running, "adr_mlflow_up") == up, f"adr_mlflow_up {up}")
        goal = service.status().steps + 50_000
        running.until(lambda: service.status().steps > goal, "more training")

    port, run = free_port(), tmp_path / "run"
    uri = f"http://127.0.0.1:{port}"
    options = ("--dir", run, "--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0")
    env = os.environ | {"MLFLOW_HTTP_REQUEST_TIMEOUT": "5"}
    with_password = env | {"MLFLOW_TRACKING_URI": uri.replace("//", f"//me:{PASSWORD}@")}
    with postgres(PASSWORD) as database:
        running = start("run", "pendulum", *options, "--workers", 0, env=with_password)
        service = adr.connect(running.address)
        running.printed("(MLflow is behind)")
        with mlflow_server(port, database, PASSWORD, tmp_path):
            trains_until_mlflow_is(1)
        trains_until_mlflow_is(0)
        with mlflow_server(port, database, PASSWORD, tmp_path) as server:
            trains_until_mlflow_is(1)
            signal_session(server, signal.SIGSTOP)  # What times out now is carried out later.
            trains_until_mlflow_is(0)
            running.interrupt()
            signal_session(server, signal.SIGCONT)
            assert PASSWORD not in running.output
            assert differences(uri, run)[0]

            config = write_config("pendulum.yaml", task="pendulum", tracking_uri=uri)
            running = start("serve", config, *options)
            assert running.printed(r"Charts: (\S+)") == uri
            running.interrupt()
            assert differences(uri, run) == ({}, {})
    assert {path.name for path in tmp_path.glob("artifacts/*/*/*/*")} == {
        *("config.yaml", "policy.npz", "ranges.png", "success.png")
    }
    assert not (run / "mlflow.db").exists()
    assert PASSWORD.encode() not in b"".join(path.read_bytes() for path in run.iterdir())


def test_a_password_is_kept_out_of_configs_and_messages(make_config):
    with pytest.raises(adr.InputError, match="must hold no password") as error:
        make_config(task="pendulum", tracking_uri=f"http://me:{PASSWORD}@mlflow")
    assert PASSWORD not in str(error.value)
    uri = f"postgresql://me:{PASSWORD}@db/mlflow?sslpassword=x"
    assert (
        redacted(f"{uri} refused {PASSWORD}", uri) == "postgresql://...@db/mlflow?... refused ..."
    )
