"""The images and the manifests, as far as they can be tried without a container engine."""

import contextlib
import json
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import jsonschema
import kubernetes_validate
import psutil
import pytest
import yaml

import adr

from support.mlflow_runs import differences
from support.paths import CHECKOUT
from support.processes import until
from support.servers import fetch, free_port, postgres, program, quiet_ray, session, titled

DEPLOY = CHECKOUT / "deploy"
DOCKERFILES = [*CHECKOUT.glob("services/*/Dockerfile"), DEPLOY / "mlflow/Dockerfile"]
COMPOSE = yaml.safe_load((DEPLOY / "compose.yaml").read_text())["services"]
RAY_JOB = yaml.safe_load((DEPLOY / "kuberay/rayjob.yaml").read_text())


def instructions(dockerfile, name):
    return re.findall(rf"^{name} (.*)", dockerfile.read_text(), re.MULTILINE)


def strict(schema):
    """Kubernetes drops a field that it does not know, which hides a misspelt one."""
    if not isinstance(schema, dict):
        return schema
    closed = {"additionalProperties": False} if "properties" in schema and "type" in schema else {}
    return closed | {key: strict(value) for key, value in schema.items()}


@pytest.mark.parametrize("dockerfile", DOCKERFILES, ids=lambda path: path.parent.name)
def test_an_image_is_not_root_and_names_only_files_that_exist(dockerfile):
    assert instructions(dockerfile, "USER") == ["10001"]
    copied = [line.split()[0] for line in instructions(dockerfile, "COPY")]
    used = re.findall(r"/source/([\w./]+)", dockerfile.read_text())
    assert [name for name in copied + used if not (CHECKOUT / name).exists()] == []


def test_the_ray_job_is_valid_for_kuberay():
    if "ADR_SCHEMAS" not in os.environ:
        pytest.skip("set ADR_SCHEMAS to a folder with KubeRay's ray.io_rayjobs.yaml")
    definition = Path(os.environ["ADR_SCHEMAS"], "ray.io_rayjobs.yaml").read_text()
    versions = yaml.load(definition, yaml.CSafeLoader)["spec"]["versions"]
    [schema] = [item["schema"]["openAPIV3Schema"] for item in versions if item["name"] == "v1"]
    validator = jsonschema.Draft7Validator(strict(schema))
    validator.validate(RAY_JOB)
    assert not validator.is_valid(json.loads(json.dumps(RAY_JOB).replace("preStop", "prestop")))
    version = RAY_JOB["spec"]["rayClusterSpec"]["rayVersion"]
    assert f"\nray=={version}\n" in (CHECKOUT / "constraints.txt").read_text()


@pytest.mark.parametrize("name", ["volume.yaml", "network.yaml"])
def test_the_other_manifests_are_valid_for_kubernetes(name):
    for document in yaml.safe_load_all((DEPLOY / "kuberay" / name).read_text()):
        assert kubernetes_validate.validate(document, "1.33", strict=True)


def test_compose_accepts_its_file(secrets, tmp_path):
    shutil.copy(DEPLOY / "compose.yaml", tmp_path)
    shutil.copytree(secrets, tmp_path / "secrets")
    command = [program("docker-compose"), "config", "--format", "json"]
    resolved = json.loads(subprocess.check_output(command, cwd=tmp_path))
    assert resolved["services"].keys() == {"controller", "worker", "mlflow", "postgres"}
    assert all(Path(secret["file"]).is_file() for secret in resolved["secrets"].values())


@pytest.mark.slow
def test_the_images_commands_work_together_as_plain_processes(secrets, tmp_path):
    """With the Compose file's arguments, and the containers' paths and names made local."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("they listen on every address, so this needs a network with only loopback")
    run, stack = tmp_path / "data/run", contextlib.ExitStack()

    def local(text):
        for old, new in {
            r"(controller|mlflow|postgres)(?=:\d{4})": "127.0.0.1",
            r":5432": f":{database}",
            r"/(run/)?secrets/": f"{secrets}/",
            r"/source/": f"{CHECKOUT}/",
            r"/config/": f"{CHECKOUT}/services/controller/",
            r"(?<![\w/])/(tmp/(?=adr-evicted)|(?=data/|artifacts|outbox))": f"{tmp_path}/",
            r"\$\$": "$",
        }.items():
            text = re.sub(old, new, text)
        return text

    def launch(dockerfile, service, command=None):
        pairs = [pair for line in instructions(dockerfile, "ENV") for pair in line.split()]
        own = dict(pair.split("=", 1) for pair in pairs) | service.get("environment", {})
        entrypoint = json.loads((instructions(dockerfile, "ENTRYPOINT") or ["[]"])[0])
        output = stack.enter_context((tmp_path / f"{dockerfile.parent.name}.txt").open("a"))
        options = {"env": env | {key: local(value) for key, value in own.items()}, "cwd": tmp_path}
        command = map(local, command or entrypoint + service.get("command", []))
        return stack.enter_context(session(command, stdout=output, stderr=output, **options))

    def has(text):
        assert controller.poll() is None, (tmp_path / "controller.txt").read_text()
        return f"\n{text}\n" in fetch("http://127.0.0.1:9090/metrics")[1]

    env = quiet_ray(tmp_path) | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        # Otherwise `ray start` joins no head. This network has no other address to offer it.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "1",
        "RAY_START_OPTIONS": "--node-ip-address=127.0.0.2",
    }
    del env["RAY_AUTH_TOKEN"]
    images = {path.parent.name: path for path in DOCKERFILES}
    with postgres((secrets / "postgres.password").read_text()) as database, stack:
        launch(images["mlflow"], COMPOSE["mlflow"])
        controller = launch(images["controller"], COMPOSE["controller"])
        until(lambda: has("adr_workers 0.0"), "the controller")
        _, _, *check = COMPOSE["controller"]["healthcheck"]["test"]
        until(lambda: not subprocess.call([sys.executable, *check]), "the health check")
        launch(images["worker"], COMPOSE["worker"])
        adr.Outbox(tmp_path / "outbox").submit_value("link.arm.mass", 0.8, 0.01)
        access = {"ADR_CA": "/secrets/ca.crt", "ADR_TOKEN_FILE": "/secrets/submit.token"}
        launch(images["robot"], {"environment": access})
        for line in ("adr_workers 1.0", "adr_measurements_total 1.0", "adr_mlflow_up 1.0"):
            until(lambda line=line: has(line), line)

        controller.terminate()
        assert controller.wait(200) == 0

        # KubeRay's entrypoint, on the cluster that is still up, and an eviction.
        command = shlex.split(RAY_JOB["spec"]["entrypoint"])
        env["TMPDIR"], env["RAY_TMPDIR"] = str(tmp_path), tempfile.gettempdir()
        controller = launch(images["controller"], COMPOSE["controller"], command)
        until(lambda: has("adr_workers 1.0") and has("adr_measurements_total 1.0"), "the job")
        head = RAY_JOB["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
        hook = list(map(local, head["containers"][0]["lifecycle"]["preStop"]["exec"]["command"]))
        subprocess.run(hook, check=True, timeout=200)
        assert (tmp_path / "controller.txt").read_text().count("Saved in") == 2
        assert controller.wait(200) == 1
        assert differences("http://127.0.0.1:5000", run) == ({}, {})


def fake_programs(tmp_path, **scripts):
    """Return an environment in which these commands run the given lines of shell."""
    for name, script in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)
    return quiet_ray(tmp_path) | {
        "PATH": f"{tmp_path}:{os.environ['PATH']}",
        "TMPDIR": str(tmp_path),
    }


@pytest.mark.parametrize(("failures", "runs", "code"), [(0, 1, 0), (2, 3, 0), (9, 5, 2)])
def test_the_job_starts_a_failed_run_again_by_itself(failures, runs, code, tmp_path):
    adr_script = f'echo "$@" >> runs; [ $(wc -l < runs) -gt {failures} ] || exit 2'
    env = fake_programs(tmp_path, adr=adr_script, sleep="")
    command = ["sh", CHECKOUT / "services/controller/job.sh", "config.yaml"]
    assert subprocess.call(command, cwd=tmp_path, env=env) == code
    assert (tmp_path / "runs").read_text() == "run config.yaml\n" * runs


def test_the_job_has_as_long_to_stop_as_its_pod():
    pod = RAY_JOB["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]
    env = {entry["name"]: entry["value"] for entry in pod["containers"][0]["env"]}
    assert 90 < int(env["RAY_JOB_STOP_WAIT_TIME_S"]) < pod["terminationGracePeriodSeconds"]


@pytest.mark.slow
def test_the_controller_s_image_starts_with_its_defaults_and_replaces_a_dead_head(tmp_path):
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Ray listens on every address, so this needs a network with only loopback")
    env = fake_programs(tmp_path) | {"RAY_PORT": str(free_port()), "TMPDIR": tempfile.gettempdir()}
    env |= {"PATH": f"{Path(sys.executable).parent}:{env['PATH']}"}
    del env["RAY_AUTH_TOKEN"], env["RAY_AUTH_MODE"]
    options = ["--workers", 1, "--listen", "127.0.0.1:0"]
    command = ["sh", CHECKOUT / "services/controller/start.sh", "pendulum", *options]
    output = tmp_path / "output.txt"
    with (
        output.open("w") as file,
        session(command, cwd=tmp_path, env=env, stdout=file, stderr=file) as controller,
    ):

        def printed(text, times):
            assert controller.poll() is None, output.read_text()
            return output.read_text().count(text) >= times

        until(lambda: printed("has room for 0 of 1 workers", 1), "it to join its head")
        [node] = titled(psutil.Process(controller.pid).children(recursive=True), "raylet/raylet")
        node.kill()
        until(lambda: printed("Ray is lost", 1) and printed("runtime started", 2), "a new head")
        controller.terminate()
        assert controller.wait(400) == 0
