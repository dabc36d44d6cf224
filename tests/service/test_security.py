"""TLS, tokens and roles: who may call a service, and where secrets must not appear."""

import json
import os
import pickle
import subprocess

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

import adr
from adr.core.measurements import LogFile, LogFiles, Measurement
from adr.service.addresses import check_exposure
from adr.service.grpc.authorization import AccessPolicy
from adr.service.grpc.server import serve_grpc
from adr.v1 import controller_pb2 as pb

from support import reference
from support.paths import CHECKOUT
from support.processes import command, json_of, refusal
from support.servers import fetch, program

MASS = "link.arm.mass"
ROLES = ("read", "submit", "train", "administer")
ALLOWED = {
    **dict.fromkeys(("GetStatus", "GetRanges", "WatchRanges", "GetHistory"), ROLES),
    **dict.fromkeys(("ListMeasurements", "GetReceipt", "GetPolicy", "GetRandomization"), ROLES),
    **dict.fromkeys(
        ("SubmitValue", "SubmitValues", "SubmitLogs", "SubmitOutcomes"), ("submit", "administer")
    ),
    **dict.fromkeys(("Assign", "Report", "Abandon"), ("train", "administer")),
    **dict.fromkeys(("Accept", "Retract", "Steer"), ("administer",)),
}
METHODS = [method.name for method in pb.DESCRIPTOR.services_by_name["Controller"].methods]
Code = grpc.StatusCode


def token(secrets, role):
    return (secrets / f"{role}.token").read_text().strip()


def tls(secrets):
    return secrets / "server.crt", secrets / "server.key"


@pytest.fixture
def controller():
    with adr.Controller(adr.load_config("pendulum")) as controller:
        yield controller


@pytest.fixture
def address(controller, secrets):
    access = AccessPolicy.read(*tls(secrets), None, secrets / "tokens")
    with serve_grpc(controller, "127.0.0.1:0", access) as address:
        yield address


@pytest.fixture
def channel(address, secrets):
    trust = grpc.ssl_channel_credentials((secrets / "ca.crt").read_bytes())
    with grpc.secure_channel(address, trust, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def code_of(channel, path, authorization):
    metadata = [("authorization", authorization)] if authorization else []
    call = channel.stream_stream(path)(iter([b""]), timeout=60, metadata=metadata)
    try:
        next(call)
        return Code.OK
    except grpc.RpcError as error:
        return error.code()
    finally:
        call.cancel()


@pytest.mark.parametrize("method", METHODS)
def test_every_call_needs_a_known_token_of_its_role(channel, secrets, method):
    path, admin = f"/adr.v1.Controller/{method}", token(secrets, "administer")
    for wrong in (None, "Bearer", f"Bearer {'0' * 64}", f"Bearer {admin[:-1]}", f"Basic {admin}"):
        assert code_of(channel, path, wrong) == Code.UNAUTHENTICATED
    for role in ROLES:
        code = code_of(channel, path, f"Bearer {token(secrets, role)}")
        # The request is empty, and so some calls that may be made are wrong.
        passed = (Code.OK, Code.INVALID_ARGUMENT)
        assert code in (passed if role in ALLOWED[method] else [Code.PERMISSION_DENIED]), role


def test_health_needs_no_token_and_reflection_does(channel):
    reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=60)
    assert reply.status == health_pb2.HealthCheckResponse.SERVING
    reflection = "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo"
    assert code_of(channel, reflection, None) == Code.UNAUTHENTICATED


def test_a_refused_client_is_told_why_and_an_outbox_keeps_what_it_has(
    address, controller, secrets, tmp_path
):
    outbox, ca = adr.Outbox(tmp_path / "outbox"), secrets / "ca.crt"
    outbox.submit_value(MASS, 0.8, 0.01)
    for given, message in [
        (None, "needs a token"),
        ("x" * 32, "does not know this token"),
        (token(secrets, "read"), 'SubmitValue needs a token with the role "submit"'),
    ]:
        with pytest.raises(adr.AccessError, match=message):
            outbox.send(adr.connect(address, ca=ca, token=given))
    assert (len(outbox), controller.status().measurements) == (1, 0)
    client = adr.connect(address, ca=ca, token=token(secrets, "submit"))
    assert outbox.send(pickle.loads(pickle.dumps(client)))[0].state == "applied"


def test_mutual_tls_accepts_only_clients_that_its_authority_signed(controller, secrets, tmp_path):
    other = tmp_path / "other"
    subprocess.run(["sh", CHECKOUT / "deploy/make-secrets.sh", other], check=True)
    ca = secrets / "ca.crt"
    identity = {"cert": secrets / "client.crt", "key": secrets / "client.key"}
    with serve_grpc(
        controller, "127.0.0.1:0", AccessPolicy.read(*tls(secrets), ca, None)
    ) as address:
        for options, hint in [
            ({}, "set ADR_CA"),
            ({"ca": ca}, "ADR_CERT"),
            ({"ca": ca, "cert": other / "client.crt", "key": other / "client.key"}, "ADR_CERT"),
            ({"ca": other / "ca.crt", **identity}, "that ADR_CA signed"),
        ]:
            with pytest.raises(adr.UnavailableError, match=hint):
                adr.connect(address, **options).freeze()
        assert not controller.status().frozen
        assert adr.connect(address, ca=ca, **identity).freeze().cause == "froze adaptation"


def test_grpcurl_lists_the_service_and_submits_a_value(address, controller, secrets):
    header = f"authorization: Bearer {token(secrets, 'submit')}"
    grpcurl = [program("grpcurl"), "-cacert", secrets / "ca.crt", "-H", header]
    assert "adr.v1.Controller" in subprocess.check_output([*grpcurl, address, "list"], text=True)
    value = json.dumps({"origin": {"id": "scale"}, "name": MASS, "value": 0.8, "stderr": 0.01})
    call = [*grpcurl, "-d", value, address, "adr.v1.Controller/SubmitValue"]
    assert json.loads(subprocess.check_output(call))["state"] == "STATE_APPLIED"
    assert controller.ranges()[MASS].center == pytest.approx(0.8)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# Nothing.\n", "holds no token"),
        ("SECRET-0123456789ab\n", "line 1: write ROLE TOKEN"),
        ("\nSECRET-0123456789ab read\n", "line 2: write ROLE TOKEN"),
        ("read SECRET\n", "line 1: a token has 16"),
        ("read SECRET-0123456789ab\ntrain SECRET-0123456789ab", "line 2: an earlier line"),
    ],
)
def test_a_flawed_token_file_is_refused_without_being_quoted(tmp_path, text, message):
    (tmp_path / "tokens").write_text(text)
    with pytest.raises(adr.InputError, match=message) as error:
        AccessPolicy.read(None, None, None, tmp_path / "tokens")
    assert "SECRET" not in str(error.value)


def test_tokens_come_from_the_environment_too_and_leave_it(monkeypatch):
    monkeypatch.setenv("ADR_TOKENS", f"submit, train {'a' * 16} # A robot.;read {'b' * 16}")
    access = AccessPolicy.read(None, None, None, None)
    roles = [access.roles_of(letter * 16) for letter in "abc"]
    assert roles == [{"read", "submit", "train"}, {"read"}, set()]
    assert "ADR_TOKENS" not in os.environ


def test_flawed_certificates_are_named(secrets):
    for files, message in [
        ((secrets / "server.crt", None, None), "both --tls-cert and --tls-key"),
        ((None, None, secrets / "ca.crt"), "--client-ca needs TLS"),
        ((secrets / "server.crt", secrets / "client.key", None), "not the private key of"),
        ((secrets / "tokens", secrets / "server.key", None), "holds no certificate"),
    ]:
        with pytest.raises(adr.InputError, match=message):
            AccessPolicy.read(*files, None)


def test_listening_beyond_loopback_needs_both_tls_and_credentials_or_a_flag(secrets, tmp_path):
    message = refusal("serve", "pendulum", "--listen", "0.0.0.0:0", cwd=tmp_path)
    assert "lacks TLS" in message
    assert "--insecure" in message
    assert not list(tmp_path.iterdir())
    for files, message in [
        ((*tls(secrets), None, None), "lacks credentials"),
        ((None, None, None, secrets / "tokens"), "lacks TLS"),
    ]:
        missing = AccessPolicy.read(*files).missing_protection
        with pytest.raises(adr.InputError, match=message):
            check_exposure("[::]:1", missing, insecure=False)
        check_exposure("[::]:1", missing, insecure=True)
        check_exposure("localhost:1", missing, insecure=False)
    assert not AccessPolicy.read(*tls(secrets), secrets / "ca.crt", None).missing_protection


def test_nothing_from_the_wire_is_used_as_a_path(tmp_path):
    content = reference.write_log(tmp_path / "swing.csv", 1).read_bytes()
    name, run = str(tmp_path / "escaped"), tmp_path / "run"
    logs = LogFiles((LogFile(name, content), LogFile("../../escaped\n", content + b"\n")), {})
    with (
        adr.Controller(adr.load_config("pendulum"), directory=run) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
    ):
        adr.connect(address).submit(Measurement("../escaped", name, 0, logs))
        assert "\n" not in controller.measurements()[0].summary
    assert not list(tmp_path.rglob("*escaped*"))
    assert {path.name for path in (run / "logs").iterdir()} == {
        file.digest() for file in logs.files
    }


@pytest.mark.slow
def test_no_token_reaches_the_output_the_store_mlflow_or_the_metrics(start, secrets, tmp_path):
    tokens = [*(token(secrets, role) for role in ROLES), "from-the-environment", "a-wrong-one" * 2]
    cert, key = tls(secrets)
    running = start(
        *("serve", "pendulum", "--dir", "run"),
        *("--listen", "127.0.0.1:0", "--metrics", "127.0.0.1:0"),
        *("--tls-cert", cert, "--tls-key", key, "--tokens", secrets / "tokens"),
        env=os.environ | {"ADR_TOKENS": f"submit {tokens[-2]}"},
    )
    server, env = ("--server", running.address), os.environ | {"ADR_CA": str(secrets / "ca.crt")}
    submit = ("submit", *server, "--value", f"{MASS}=0.8", "--stderr", 0.01)
    assert "does not know this token" in refusal(*submit, env=env | {"ADR_TOKEN": tokens[-1]})
    assert command(*submit, env=env | {"ADR_TOKEN": tokens[-2]}).returncode == 0
    from_file = env | {"ADR_TOKEN_FILE": str(secrets / "submit.token")}
    assert 'the role "administer"' in refusal("freeze", *server, env=from_file)
    _, metrics = fetch(running.printed(r"Metrics: (\S+)"))
    assert 'adr_calls_total{code="UNAUTHENTICATED",method="SubmitValue"} 1.0' in metrics
    assert not any(tokens[-2] in str(process.environ()) for process in running.descendants())
    running.interrupt()
    assert "Refused SubmitValue from 127.0.0.1: UNAUTHENTICATED" in running.output
    assert json_of("status", "--dir", tmp_path / "run")["measurements"] == 1
    assert (tmp_path / "run/mlflow.db").exists()
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert not [secret for secret in tokens if secret.encode() in written + metrics.encode()]
