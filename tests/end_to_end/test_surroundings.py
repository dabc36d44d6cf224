"""How `adr` treats the machine that it runs on, and how it runs away from the checkout."""

import os
import socketserver
import subprocess
import sys
import threading
import urllib.request

import pytest

from adr.tasks import pendulum

from support.paths import CHECKOUT
from support.processes import command, json_of

BRIEF_RUN = ("--dir", "run", "--listen", "127.0.0.1:0", "--steps", 5000)

SPYING_TASK = """
import os, pathlib, sys
from adr.tasks.pendulum import Pendulum

class Spy(Pendulum):
    def start(self, rng):
        program = pathlib.Path(sys.argv[0]).stem
        pathlib.Path(__file__).with_name(f"home-{program}").write_text(os.environ["HOME"])
        return super().start(rng)
"""


@pytest.fixture
def proxy():
    """A web proxy that notes the first line of every request, and forwards none."""

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            server.requests.append(self.rfile.readline().decode().strip())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


@pytest.mark.slow
def test_run_and_ui_call_no_other_host_and_leave_the_home_alone(
    proxy, start, write_config, tmp_path
):
    home, url = tmp_path / "home", f"http://127.0.0.1:{proxy.server_address[1]}"
    long_temp = tmp_path / ("long" * 20)
    home.mkdir()
    long_temp.mkdir()
    # Nothing else is inherited: CI and PYTEST_CURRENT_TEST alone would silence MLflow.
    env = {
        "PATH": os.environ["PATH"],
        "HOME": str(home),
        "TMPDIR": str(long_temp),
        "http_proxy": url,
        "https_proxy": url,
        "no_proxy": "127.0.0.1,localhost",
    }
    (tmp_path / "project").mkdir()  # Not the working directory, which Ray's workers would search.
    (tmp_path / "project/spy.py").write_text(SPYING_TASK)
    config = write_config("project/config.yaml", task="spy:Spy", robot={"urdf": str(pendulum.URDF)})
    running = start(
        "run", config, "--dir", "run", "--listen", "127.0.0.1:0", "--workers", 1, env=env
    )
    assert running.address  # By then there is a run to open.
    ui = start("ui", "run", "--listen", "127.0.0.1:0", env=env)
    page = ui.printed(r"Charts: (http://\S+?)/#.*\n")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    search = f"{page}/api/2.0/mlflow/experiments/search?max_results=9"
    assert b'"name": "config"' in direct.open(search, timeout=120).read()
    assert b"<title>MLflow" in direct.open(page, timeout=120).read()
    running.printed("(Ray's workers have taken over)")
    ui.interrupt()
    running.interrupt()
    assert proxy.requests == []
    assert list(home.iterdir()) == []
    homes = {path.name: path.read_text() for path in tmp_path.glob("project/home-*")}
    assert homes.pop("home-process", str(home)) == str(home)  # The forecast's, if it was due.
    assert homes == {"home-__main__": str(home), "home-default_worker": str(home)}


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_runs_when_installed_outside_the_checkout(source, tmp_path):
    """The dependencies are this environment's, so that the test needs no network."""
    if source == "wheel":
        build = [sys.executable, "-m", "build", "--no-isolation", "-o", tmp_path, CHECKOUT]
        subprocess.run(build, check=True)
        [requirement] = tmp_path.glob("*.whl")
    else:
        requirement = f"git+{CHECKOUT.as_uri()}"
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--target", tmp_path / "site"]
    subprocess.run([sys.executable, "-m", "pip", "install", *offline, requirement], check=True)
    options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "site")}}
    where = subprocess.check_output(
        [sys.executable, "-c", "import adr; print(adr.__file__)"], **options
    )
    assert where.decode().startswith(str(tmp_path / "site"))
    result = command("run", "pendulum", *BRIEF_RUN, **options)
    assert result.returncode == 0, result.stderr
    assert json_of("status", "--dir", tmp_path / "run")["steps"] >= 5000
