"""Whatever comes in is taken or refused with a reason. What is refused changes nothing."""

import itertools
import json
import sqlite3
from collections import Counter
from contextlib import closing
from dataclasses import asdict

import grpc
import numpy as np
import pytest
import yaml

import adr
from adr.config import parse_config
from adr.core.files import decode_text
from adr.core.measurements import LogFile, LogFiles
from adr.service.grpc.server import serve_grpc
from adr.sysid.reading import read_logs
from adr.v1 import controller_pb2 as pb

from support.bags import Bag
from support.fitters import Endless
from support.fuzzing import NUMBERS, WORDS, cases, mutated, odd_text

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

MASS = "link.arm.mass"
CHANNELS = ("time", "hinge.command", "hinge.position")
ROWS = [(step / 100, round(np.sin(step / 3), 4), round(np.cos(step / 7), 4)) for step in range(60)]
CSV = "\n".join(",".join(map(str, row)) for row in [CHANNELS, *ROWS]).encode()
CONFIGS = [
    f"""
name: arm
seed: 3
task: pendulum
robot: {{control: torque, control_period: 0.02, physics_step: 0.005, passive: []}}
parameters:
  {MASS}: {{limits: [0.2, 2.0], scale: log, prior: 0.1}}
  joint.hinge.friction: {{nominal: 0.03, limits: [0, 0.4], range: [0.02, 0.04]}}
  actuator.*.delay: {{limits: [0, 0.1], shared: true}}
  actuator.hinge.gain: {{nominal: 0.95}}
adaptation: {{strategy: adaptive, widen_above: 0.8, narrow_below: 0.5, max_margin: 0.1}}
columns: {{angle: "hinge.position [deg]"}}
tracking_uri: http://127.0.0.1:5000
""",
    """
parameters:
  wind: &wind {limits: [-3, 3], nominal: 1}
  gust: *wind
  drag: {limits: [0.01, 10], scale: log, range: [0.1, 1]}
adaptation: {strategy: classic, buffer: 10, step: 0.02}
""",
]


def sample_logs(folder):
    records = [dict(zip(CHANNELS, row, strict=True)) for row in ROWS]
    dated = [f"2026-01-01T10:00:{t:06.3f};{c};{p}".replace(".", ",") for t, c, p in ROWS]
    texts = [
        "\r\n".join(["A title", "Time;hinge.command (Nm);hinge.position [deg]", *dated]),
        json.dumps({"entries": records}),
        "\n".join(map(json.dumps, records)),
        json.dumps(dict(zip(CHANNELS, zip(*ROWS, strict=True), strict=True))),
    ]
    logs = [CSV, CSV, *(text.encode() for text in texts)]
    for kind in ("ros1", "sqlite3", "mcap"):
        (folder / kind).mkdir()
        with (bag := Bag(kind, folder / kind)).writer:
            for step, (_, command, position) in enumerate(ROWS):
                bag.joints("/joint_states", step, ["hinge"], [position])
                bag.joints("/joint_commands", step, ["hinge"], effort=[command])
        logs.append(LogFiles.read(bag.path).files[0].content)
    return logs


def test_the_log_reader(tmp_path):
    config, samples, outcomes = adr.load_config("pendulum"), sample_logs(tmp_path), Counter()
    for content in samples:
        assert read_logs(config, LogFiles((LogFile("log", content),), {}))[0].aligned
    for rng in cases(600):
        files = [mutated(rng, rng.choice(samples)) for _ in range(rng.choice([1, 1, 1, 2]))]
        mapping = {"hinge.position": rng.choice(CHANNELS) + odd_text(rng)}
        logs = LogFiles(
            tuple(LogFile("log", file) for file in files), mapping if rng.random() < 0.1 else {}
        )
        try:
            read = read_logs(config, logs)
        except adr.InputError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        for log in read:
            assert all(np.isfinite(data).all() for data in (log.time, log.position, log.command))
            assert (np.diff(log.time) > 0).all()
    print(outcomes)
    assert min(outcomes["read"], outcomes["refused"]) > 50


def scrambled(rng, document):
    """Replace one key or value, however deep."""
    odd = rng.choice([*NUMBERS, *NUMBERS, *WORDS, None, True, [], {}, [1, 2], {"a": 1}])
    if not isinstance(document, dict | list) or not document or rng.random() < 0.1:
        return odd
    key = rng.choice(list(document) if isinstance(document, dict) else range(len(document)))
    if isinstance(document, dict) and rng.random() < 0.15:
        document[rng.choice([odd_text(rng), f"{key}{odd_text(rng)}", 1, None])] = document.pop(key)
    else:
        document[key] = scrambled(rng, document[key])
    return document


def test_the_config_reader(tmp_path):
    outcomes = Counter()
    for rng in cases(400):
        text = rng.choice(CONFIGS)
        if rng.random() < 0.5:
            text = decode_text(mutated(rng, text.encode()))
        else:
            text = yaml.safe_dump(scrambled(rng, yaml.safe_load(text)))
        try:
            config = parse_config(text, tmp_path / "config.yaml")
        except adr.InputError:
            outcomes["refused"] += 1
            continue
        outcomes["read"] += 1
        with adr.Controller(config) as controller:
            batch = controller.assign_arrays(8)
            assert np.isfinite(batch.values).all(), text
            controller.report_arrays(batch.ids, batch.ids > 1)
            json.dumps(asdict(controller.status()), allow_nan=False)
    print(outcomes)
    assert min(outcomes["read"], outcomes["refused"]) > 20
    assert not list(tmp_path.iterdir())


def test_a_config_that_expands_without_end_is_refused(tmp_path):
    levels = [f"  p{n}: &p{n} [{', '.join([f'*p{n - 1}'] * 9)}]" for n in range(1, 12)]
    merges = [f"  p{n}: &p{n} {{<<: [{', '.join([f'*p{n - 1}'] * 9)}]}}" for n in range(1, 12)]
    for _ in cases(1):
        for lines in (levels, merges, ["  p1: &p1 [*p1]"]):
            with pytest.raises(adr.InputError, match="alias"):
                parse_config("\n".join(["parameters:", "  p0: &p0 {a: 1}", *lines]), tmp_path / "a")


def sample_requests(rng):
    """Return good messages for each call."""
    origin = {"id": str(rng.randrange(300)), "robot": rng.choice("ab"), "time": rng.random()}
    value = {"name": rng.choice([MASS, "joint.hinge.friction"]), "value": 0.3, "stderr": 0.01}
    result = {"id": rng.randrange(50), "success": True, "episode_return": 1, "steps": 9}
    commands = {
        "pin": {"name": MASS, "low": 0.4, "high": 0.7},
        "unpin": {"name": MASS},
        "freeze": {},
        "unfreeze": {},
        "rollback": {"version": 1},
    }
    Part, log = pb.SubmitLogsRequest, mutated(rng, CSV)
    return {
        "SubmitValue": [pb.SubmitValueRequest(origin=origin, **value)],
        "SubmitOutcomes": [pb.SubmitOutcomesRequest(origin=origin, successes=1, episodes=9)],
        "SubmitLogs": [
            Part(header={"origin": origin, "files": 1, "columns": {"time": "time"}}),
            Part(file={"name": "a.csv", "size": len(log)}),
            Part(chunk=log),
        ],
        "ListMeasurements": [pb.ListMeasurementsRequest(after=1)],
        "Accept": [pb.ReviewRequest(id=origin["id"])],
        "Retract": [pb.ReviewRequest(id=origin["id"])],
        "GetReceipt": [pb.GetReceiptRequest(id=origin["id"])],
        "GetRanges": [pb.GetRangesRequest()],
        "WatchRanges": [pb.WatchRangesRequest()],
        "GetHistory": [pb.GetHistoryRequest(after=1)],
        "Steer": [pb.SteerRequest(**dict([rng.choice(list(commands.items()))]))],
        "GetStatus": [pb.GetStatusRequest()],
        "GetPolicy": [pb.GetPolicyRequest()],
        "GetRandomization": [pb.GetRandomizationRequest()],
        "SubmitValues": [
            pb.SubmitValuesRequest(
                values=[
                    {
                        "origin": {"id": f"v{rng.random()}"},
                        "name": "link.arm.mass",
                        "value": 0.7,
                        "stderr": 0.1,
                    }
                ]
                * 2
            )
        ],
        "Assign": [pb.AssignRequest(count=5, packed=rng.random() < 0.5)],
        "Report": [
            pb.ReportRequest(
                results=[result, result | {"id": rng.randrange(50), "episode": rng.randrange(3)}]
            )
        ],
        "Abandon": [pb.AbandonRequest(ids=[1, 2])],
    }


def spoil(rng, message):
    """Give one field, however deep, an odd value that its type can hold."""
    while fields := [field for field, _ in message.ListFields()] or message.DESCRIPTOR.fields:
        value = getattr(message, name := rng.choice(fields).name)
        if hasattr(value, "DESCRIPTOR"):
            message = value
        elif hasattr(value, "add"):
            message = rng.choice(value or [value.add()])
        else:
            break
    else:
        return
    for odd in rng.sample([*NUMBERS, *WORDS], 30):
        try:
            if hasattr(value, "items"):
                value[odd_text(rng)] = odd
            elif hasattr(value, "append"):
                value.append(odd)
            else:
                setattr(message, name, odd)
            return
        except (TypeError, ValueError, OverflowError):
            continue


def state_of(controller, run):
    with closing(sqlite3.connect(run / "adr.db")) as sql:
        rows = [sql.execute(f"SELECT * FROM {t}").fetchall() for t in ("measurements", "versions")]
    status = asdict(controller.status()) | {"episodes_per_second": 0, "steps_per_second": 0}
    return rows, json.dumps(status, allow_nan=False), sorted(run.glob("logs/*"))


def test_the_requests(tmp_path):
    config, outcomes, remaining = adr.load_config("pendulum"), Counter(), cases(1000)
    for first in remaining:
        run = tmp_path / str(outcomes.total())
        with (
            adr.Controller(config, directory=run, fit_executor=Endless()) as controller,
            serve_grpc(controller, "127.0.0.1:0") as address,
            grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            state = state_of(controller, run)
            for rng in itertools.chain([first], itertools.islice(remaining, 499)):
                method, code = send_spoiled(rng, channel)
                outcomes[code] += 1
                assert code in ("OK", "INVALID_ARGUMENT", "RESOURCE_EXHAUSTED"), method
                earlier, state = state, state_of(controller, run)
                if code != "OK" or method.startswith(("Get", "List", "Watch")):
                    assert state == earlier, method
            listed, ranges = controller.measurements(), controller.ranges()
        with adr.Controller(config, directory=run, fit_executor=Endless()) as resumed:
            assert (resumed.measurements(), resumed.ranges()) == (listed, ranges)
    print(outcomes)
    assert min(outcomes["OK"], outcomes["INVALID_ARGUMENT"]) > 100


def send_spoiled(rng, channel):
    samples = sample_requests(rng)
    assert len(samples) == len(pb.DESCRIPTOR.services_by_name["Controller"].methods)
    method = rng.choice([*samples, *["SubmitValue", "SubmitLogs", "Report"] * 3])
    messages = samples[method if rng.random() < 0.9 else rng.choice(list(samples))]
    for _ in range(rng.choice([0, 1, 1, 2])):
        spoil(rng, rng.choice(messages))
    parts = [message.SerializeToString() for message in messages]
    parts = [mutated(rng, part) if rng.random() < 0.15 else part for part in parts]
    if rng.random() < 0.1:
        parts = rng.choices(parts, k=rng.randrange(4))
    call = channel.stream_stream(f"/adr.v1.Controller/{method}")(iter(parts))
    try:
        next(call)
        return method, "OK"
    except grpc.RpcError as error:
        return method, error.code().name
    finally:
        call.cancel()
