"""Each stated limit refuses with its status code, and clients retry what is temporary."""

import contextlib
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

import adr
from adr.service.grpc.limits import CallLimits
from adr.service.grpc.server import serve_grpc
from adr.v1 import controller_pb2 as pb
from adr.v1.controller_pb2_grpc import ControllerStub

from support import reference
from support.fitters import Endless
from support.processes import until

MASS = "link.arm.mass"
Part = pb.SubmitLogsRequest
HEADER = Part(header=Part.Header(origin=pb.Origin(id="log-1"), files=1))


@pytest.fixture
def controller():
    with adr.Controller(adr.load_config("pendulum"), fit_executor=Endless()) as controller:
        yield controller


@contextlib.contextmanager
def served(controller, limits=None):
    with (
        serve_grpc(controller, "127.0.0.1:0", limits=limits) as address,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        yield address, ControllerStub(channel)


def stalling(*parts):
    """Return a stream that never ends by itself."""
    yield from parts
    threading.Event().wait(120)


def exhausted(call, request):
    """Return the message, and after how many milliseconds to try again."""
    with pytest.raises(grpc.RpcError) as error:
        call(request, timeout=60)
    assert error.value.code() == grpc.StatusCode.RESOURCE_EXHAUSTED
    return error.value.details(), dict(error.value.trailing_metadata()).get("adr-retry-after-ms")


def test_a_large_message(controller):
    with served(controller) as (address, stub):
        message, _ = exhausted(stub.GetReceipt, pb.GetReceiptRequest(id="x" * 2**22))
        assert "larger than max" in message
        with pytest.raises(adr.InputError, match="larger than max"):
            adr.connect(address).receipt("x" * 2**22)


def test_a_large_log_is_refused_before_any_of_it_is_sent(controller):
    with served(controller) as (_, stub):
        parts = stalling(HEADER, Part(file={"name": "a.csv", "size": 2**27 + 1}))
        message, wait = exhausted(stub.SubmitLogs, parts)
    assert ("128 MiB" in message, wait) == (True, "-1")


def test_watchers_leave_room_for_other_calls(controller):
    with served(controller) as (address, _), adr.connect(address) as client:
        watchers = [client.watch() for _ in range(16)]
        assert [next(watcher).version for watcher in watchers] == [1] * 16
        with pytest.raises(adr.UnavailableError, match="16 calls of WatchRanges are open"):
            next(client.watch())
        assert client.ranges().version == 1
        watchers.pop().close()

        def can_watch():
            with contextlib.suppress(adr.UnavailableError):
                return next(client.watch())

        until(can_watch, "the closed watcher's stream to be freed")


def test_uploads_are_limited_and_a_silent_one_is_cancelled(controller, tmp_path):
    with served(controller, CallLimits(silence=3)) as (address, stub):
        calls = [stub.SubmitLogs.future(stalling(HEADER), timeout=100) for _ in range(9)]
        codes = sorted(call.code().name for call in calls)
        assert codes == ["CANCELLED"] * 8 + ["RESOURCE_EXHAUSTED"]
        log = reference.write_log(tmp_path / "swing.csv", 1)
        assert adr.connect(address).submit_logs(log).state == "pending"


def test_queued_fits(controller, tmp_path):
    log = reference.write_log(tmp_path / "swing.csv", 1)
    with served(controller) as (address, stub), adr.connect(address) as client:
        for robot in range(100):
            client.submit_logs(log, robot=str(robot))
        message, wait = exhausted(stub.SubmitLogs, stalling(HEADER))
        assert ("100 measurements wait" in message, wait) == (True, "60000")
        outbox = adr.Outbox(tmp_path / "outbox")
        outbox.submit_logs(log)
        with pytest.raises(adr.UnavailableError, match="Send this one later"):
            outbox.send(client)
        assert len(outbox) == 1
        assert client.submit_logs(log, robot="7").duplicate
        assert client.submit_value(MASS, 0.8, 0.01).state == "applied"


def test_a_client_beyond_its_rate_is_refused_and_ours_slows_down(controller):
    with served(controller, CallLimits(rate=2)) as (address, stub):
        calls = [stub.GetRanges.future(pb.GetRangesRequest(), timeout=60) for _ in range(50)]
        assert {call.code().name for call in calls} == {"OK", "RESOURCE_EXHAUSTED"}
        with adr.connect(address) as client:
            assert {client.submit_value(MASS, 0.8, 0.01).state for _ in range(3)} == {"applied"}
    assert controller.status().measurements == 3


def test_a_large_log_is_stored_unread_and_its_fit_checks_it(tmp_path):
    good = reference.write_log(tmp_path / "swing.csv", 3, mass=0.8)
    good.write_text(good.read_text().replace("hinge.position", "angle") + "#" * 999 + "\n" * 9)
    good.write_text(good.read_text() + ("#" * 999 + "\n") * 5000)
    with adr.Controller(adr.load_config("pendulum")) as controller:
        unmapped = controller.submit_logs(good)
        assert unmapped.state == "pending"
        assert "hinge.position" in controller.wait(unmapped.id).reason
        mapped = controller.submit_logs(good, columns={"angle": "hinge.position"})
        assert controller.wait(mapped.id).state == "applied"


def test_values_that_arrive_together_count_once_each(controller):
    def submit(number):
        value = 0.8 + 0.001 * (number % 400 % 7) + 0.1 * (number >= 800)
        with contextlib.suppress(adr.InputError):
            return client.submit_value(MASS, value, 0.01, id=str(number % 400), time=number % 13)

    with served(controller) as (address, _), adr.connect(address) as client:
        numbers = [number + 400 * turn for number in range(400) for turn in range(2)]
        receipts = list(ThreadPoolExecutor(40).map(submit, numbers))
        assert list(ThreadPoolExecutor(40).map(submit, range(800, 840))) == [None] * 40
    assert sorted(int(item.id) for item in receipts if not item.duplicate) == list(range(400))
    estimate = controller.status().parameters[MASS].estimate
    assert estimate.value == pytest.approx(0.8 + 0.001 * sum(n % 7 for n in range(400)) / 400)
    assert estimate.high - estimate.value == pytest.approx(1.96 * 0.01 / 20, rel=1e-3)


def test_a_client_and_its_watch_outlast_a_break(controller):
    with serve_grpc(controller, "127.0.0.1:0") as address:
        client = adr.connect(address, timeout=120)
        client.ranges()
        impatient = adr.connect(address, timeout=0.5)
        watch = impatient.watch()
        assert next(watch).version == 1
        threading.Timer(2, controller.freeze).start()  # Several deadlines later.
        assert next(watch).version == 2
        watch.close()
    with pytest.raises(adr.UnavailableError, match="no answer"):
        impatient.ranges()
    waiting = ThreadPoolExecutor(1).submit(client.submit_value, MASS, 0.8, 0.01)
    time.sleep(1)
    with serve_grpc(controller, address):
        assert waiting.result().state == "applied"


def test_silent_calls_of_one_client_leave_threads_for_others(controller):
    with (
        serve_grpc(controller, "127.0.0.1:0") as address,
        grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
    ):
        get_status = channel.stream_unary("/adr.v1.Controller/GetStatus")
        calls = [get_status.future(stalling(), timeout=100) for _ in range(200)]
        until(lambda: sum(call.done() for call in calls) >= 200 - 64, "the refusals")
        codes = [call.code().name for call in calls if not call.cancel()]
        assert codes == ["RESOURCE_EXHAUSTED"] * (200 - 64)
        assert adr.connect(address).ranges().version == 1


def test_all_watchers_outlast_their_renewals(controller):
    with served(controller) as (address, _), adr.connect(address, timeout=3.2) as client:
        watchers = [client.watch() for _ in range(16)]
        assert [next(watcher).version for watcher in watchers] == [1] * 16
        threading.Timer(5, controller.freeze).start()
        assert [ranges.version for ranges in ThreadPoolExecutor(16).map(next, watchers)] == [2] * 16
