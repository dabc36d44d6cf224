"""Many values in one call."""

import numpy as np
import pytest

import adr
from adr.core.estimate import Evidence
from adr.estimation.gate import Gate
from adr.service.grpc.server import serve_grpc

MASS = "link.arm.mass"


@pytest.fixture(params=["in process", "over gRPC"])
def controller(request):
    with adr.Controller(adr.load_config("pendulum")) as controller:
        if request.param == "in process":
            yield controller
        else:
            with serve_grpc(controller, "127.0.0.1:0") as address, adr.connect(address) as client:
                yield client


def test_each_value_has_its_own_receipt_and_a_flawed_one_spoils_no_other(controller):
    def value(id, **changes):
        return {"name": MASS, "value": 0.8, "stderr": 0.01, "id": id} | changes

    values = [
        value("first"),
        value("far", value=80),
        value("first"),
        value("first", value=0.81),
        value("typo", name="link.arm.mas"),
        value("text", value="heavy"),
        value("odd", value=0.4),
        value("second", robot="other"),
    ]
    receipts = controller.submit_values(values)
    assert [receipt.id for receipt in receipts] == [each["id"] for each in values]
    states = [(receipt.state, receipt.duplicate) for receipt in receipts]
    applied, refused = ("applied", False), ("refused", False)
    assert states == [applied, refused, ("applied", True), *[refused] * 3, ("held", False), applied]
    assert "outside the limits" in receipts[1].reason
    assert "belongs to another measurement" in receipts[3].reason
    assert [summary.id for summary in controller.measurements()] == ["first", "odd", "second"]
    assert controller.ranges().version == 2


def test_more_values_than_one_message_holds(controller):
    values = np.random.default_rng(0).normal(0.8, 0.002, 5001)
    receipts = controller.submit_values({"name": MASS, "value": v, "stderr": 0.01} for v in values)
    assert {receipt.state for receipt in receipts} == {"applied"}
    assert controller.status().parameters[MASS].estimate.value == pytest.approx(values.mean())


def test_the_gate_s_shortcut_for_values_decides_as_its_matrices_do(monkeypatch):
    space, rng = adr.load_config("pendulum").space, np.random.default_rng(0)
    axes, errors = rng.integers(2, size=400), rng.choice([1e-3, 0.02, 0.2], 400)
    noise = errors * rng.normal(size=400) * rng.choice([1, 5], 400, p=[0.8, 0.2])
    values = [
        Evidence(
            [space.names[axis]],
            [space.nominal[axis] + off * space.span[axis]],
            [[(error * space.span[axis]) ** -2]],
        )
        for axis, error, off in zip(axes, errors, noise, strict=True)
    ]

    def decisions():
        gate = Gate(space)
        for number, value in enumerate(values):
            gate, decision = gate.update(str(number), value, accepted=False)
            yield decision

    quick = list(decisions())
    monkeypatch.setattr(Gate, "_is_plainly_consistent", lambda *_: False)
    assert quick == list(decisions())
    assert sum(bool(decision.held) for decision in quick) > 10
