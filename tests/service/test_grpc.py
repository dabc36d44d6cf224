"""The wire as a client in any language sees it."""

import math
import subprocess
import sys
import threading

import grpc
import pytest
from google.protobuf.descriptor_pool import DescriptorPool
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)

import adr
from adr.service.addresses import check_address
from adr.service.grpc.server import serve_grpc
from adr.v1 import controller_pb2 as pb
from adr.v1.controller_pb2_grpc import ControllerStub

from support import reference

Part = pb.SubmitLogsRequest
HEADER = Part(header=Part.Header(origin=pb.Origin(id="log-1"), files=1))
FILE = Part(file={"name": "a.csv", "size": 9})


@pytest.fixture
def controller():
    with adr.Controller(adr.load_config("pendulum")) as controller:
        yield controller


@pytest.fixture
def address(controller):
    with serve_grpc(controller, "127.0.0.1:0") as address:
        yield address


@pytest.fixture
def channel(address):
    with grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        yield channel


def refused(call, request):
    with pytest.raises(grpc.RpcError) as error:
        call(request, timeout=60)
    assert error.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    return error.value.details()


@pytest.mark.parametrize("service", ["", "adr.v1.Controller"])
def test_health(channel, service):
    reply = health_pb2_grpc.HealthStub(channel).Check(
        health_pb2.HealthCheckRequest(service=service)
    )
    assert reply.status == health_pb2.HealthCheckResponse.SERVING


def test_reflection(channel):
    database = ProtoReflectionDescriptorDatabase(channel)
    assert {"adr.v1.Controller", "grpc.health.v1.Health"} <= set(database.get_services())
    service = DescriptorPool(database).FindServiceByName("adr.v1.Controller")
    assert service.methods_by_name["SubmitLogs"].client_streaming


def test_a_request_for_another_experiment_is_refused(address):
    with adr.connect(address, experiment="pendulum") as client:
        assert client.ranges().version == 1
    with (
        adr.connect(address, experiment="walker") as client,
        pytest.raises(adr.InputError, match='runs the experiment "pendulum", not "walker"'),
    ):
        client.submit_value("link.arm.mass", 0.5, 0.1)


def test_a_value_needs_an_id_and_a_value(channel):
    submit = ControllerStub(channel).SubmitValue
    fields = {"name": "joint.hinge.friction", "stderr": 0.01}
    assert "id must have 1 to 200" in refused(submit, pb.SubmitValueRequest(value=0, **fields))
    origin = pb.Origin(id="1")
    assert "has no value" in refused(submit, pb.SubmitValueRequest(origin=origin, **fields))
    receipt = submit(pb.SubmitValueRequest(origin=origin, value=0, **fields))
    assert receipt.state == pb.Receipt.STATE_APPLIED


def test_the_server_refuses_a_flawed_result_itself(channel):
    stub = ControllerStub(channel)
    first, second = stub.Assign(pb.AssignRequest(count=2)).assignments
    results = [
        pb.EpisodeResult(id=first.id, episode_return=math.inf),
        pb.EpisodeResult(id=second.id),
    ]
    response = stub.Report(pb.ReportRequest(results=results))
    assert response.counted == 1
    assert list(response.refusals) == ["result 1: episode_return is inf, not a finite number"]


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ([], "must start with a header"),
        ([FILE], "must start with a header"),
        ([HEADER], "the number of files and bytes"),
        ([HEADER, FILE, Part(chunk=b"time")], "the number of files and bytes"),
        ([HEADER, Part(chunk=b"time")], "a file and then its chunks"),
        ([HEADER, FILE, Part(chunk=bytes(10))], "the number of files and bytes"),
    ],
    ids=["empty", "no header", "no log", "cut short", "no name", "too long"],
)
def test_a_malformed_stream_stores_nothing(channel, controller, parts, message):
    assert message in refused(ControllerStub(channel).SubmitLogs, iter(parts))
    assert controller.status().measurements == 0


def test_a_stream_that_breaks_off_stores_nothing(controller, tmp_path):
    content = reference.write_log(tmp_path / "swing.csv", 1).read_bytes()
    done = threading.Event()

    def parts():
        yield HEADER
        yield Part(file={"name": "swing.csv", "size": len(content) + 9})
        yield Part(chunk=content)
        done.wait(60)

    with (
        serve_grpc(controller, "127.0.0.1:0") as address,
        grpc.insecure_channel(address) as channel,
    ):
        with pytest.raises(grpc.RpcError, match="DEADLINE_EXCEEDED"):
            ControllerStub(channel).SubmitLogs(parts(), timeout=0.5)
        done.set()
    assert controller.status().measurements == 0


def test_two_servers_cannot_share_a_port(controller, address):
    with pytest.raises(adr.UnavailableError, match="address already in use"):
        check_address(address)
    with (
        pytest.raises(adr.UnavailableError, match="cannot listen"),
        serve_grpc(controller, address),
    ):
        pass


def test_an_address_with_no_service_or_no_port():
    address = f"127.0.0.1:{check_address('127.0.0.1:0')}"
    with (
        adr.connect(address, timeout=1) as client,
        pytest.raises(adr.UnavailableError, match="no answer"),
    ):
        client.ranges()
    with pytest.raises(adr.InputError, match="Write HOST:PORT"):
        adr.connect("localhost")


def test_the_client_imports_nothing_heavy():
    script = "import sys, adr; adr.connect; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"ray", "jax", "pybullet", "mlflow", "scipy", "pydantic", "gymnasium"} & set(modules)
