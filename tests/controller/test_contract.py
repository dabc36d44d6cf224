"""One suite for `adr.Controller` and `adr.connect`."""

import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

import adr
from adr.service.grpc.server import serve_grpc

from support import reference
from support.servers import endpoint_of

MASS = "link.arm.mass"


@pytest.fixture(params=["in process", "over gRPC"])
def endpoint(request, make_config):
    config = make_config(task="pendulum", parameters={MASS: {"limits": [0.3, 1.0]}})
    with endpoint_of(config, request.param) as endpoint:
        yield endpoint


def succeed(endpoint, count):
    return endpoint.report(
        adr.EpisodeResult(assignment.id, True) for assignment in endpoint.assign(count)
    )


def test_assignments_are_distinct_and_within_frozen_ranges(endpoint):
    endpoint.freeze()
    assignments, ranges = endpoint.assign(300) + endpoint.assign(200), endpoint.ranges()
    assert len({assignment.id for assignment in assignments}) == 500
    assert len({assignment.seed for assignment in assignments}) == 500
    assert {assignment.version for assignment in assignments} == {ranges.version}
    values = [assignment.values[MASS] for assignment in assignments]
    assert (min(values), max(values)) == (ranges[MASS].low, ranges[MASS].high)
    assert {assignment.evaluation for assignment in assignments} == {False, True}
    assert endpoint.assign(0) == []


def test_a_result_that_explored_counts_for_no_rate(endpoint):
    first, second = endpoint.assign(2)
    endpoint.report([adr.EpisodeResult(first.id, True, explored=True)])
    assert (endpoint.status().episodes, endpoint.status().success_rate) == (1, None)
    endpoint.report([adr.EpisodeResult(second.id, False)])
    assert endpoint.status().success_rate == 0


def test_success_may_not_be_left_out_unless_the_config_can_tell_it(endpoint):
    [assignment] = endpoint.assign(1)
    with pytest.raises(adr.InputError, match=r"set adaptation\.success_return"):
        endpoint.report([adr.EpisodeResult(assignment.id, episode_return=3.0)])
    assert endpoint.report([adr.EpisodeResult(assignment.id, True)]) == 1


def test_the_return_decides_on_success_where_the_config_says_so(make_config):
    config = make_config(parameters={"a": {"limits": [0, 1]}}, adaptation={"success_return": -5})
    with (
        adr.Controller(config) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
        adr.connect(address) as client,
    ):
        ids = client.assign_arrays(6).ids.tolist()
        client.report_arrays(ids[:3], episode_return=[-5, -5.01, 0])
        client.report([adr.EpisodeResult(ids[3], True, -9), adr.EpisodeResult(ids[4], True)])
        assert client.status().success_rate == 3 / 5
        with pytest.raises(adr.InputError, match="success is None"):
            client.report([adr.EpisodeResult(ids[5])])


def test_batches_larger_than_a_message(endpoint):
    assert succeed(endpoint, 70_000) == endpoint.status().episodes == 70_000


@pytest.mark.parametrize("count", [-1, 2.5, 10**7])
def test_an_impossible_count(endpoint, count):
    with pytest.raises(adr.InputError, match="assign takes a count"):
        endpoint.assign(count)


def test_results_reach_the_status(endpoint):
    assert endpoint.status().success_rate is None
    outcomes = np.array([True, True, True, False])
    endpoint.report(
        adr.EpisodeResult(assignment.id, success, episode_return=np.float32(10), steps=np.int64(25))
        for assignment, success in zip(endpoint.assign(4), outcomes, strict=True)
    )
    status = endpoint.status()
    assert (status.episodes, status.steps, status.success_rate, status.mean_return) == (
        4,
        100,
        0.75,
        10,
    )


def test_repeated_and_abandoned_results_are_ignored(endpoint):
    first, second = (adr.EpisodeResult(assignment.id, False) for assignment in endpoint.assign(2))
    endpoint.abandon([second.id])
    assert endpoint.report([first, first, second]) == 1
    assert endpoint.report([first]) == 0
    assert endpoint.status().episodes == 1


def test_an_invalid_result_is_refused_by_name_and_spoils_no_other(endpoint):
    good, bad = endpoint.assign(2)
    results = [
        adr.EpisodeResult(999, True),
        adr.EpisodeResult(bad.id, True, episode_return=math.nan),
        adr.EpisodeResult(bad.id, True, episode_return=-1e308),
        adr.EpisodeResult(good.id, True),
        adr.EpisodeResult(bad.id, np.array([True, False])),
        (bad.id, True),
    ]
    with pytest.raises(adr.InputError) as error:
        endpoint.report(results)
    assert "result 999: no assignment has this id" in str(error.value)
    assert f"result {bad.id}: episode_return is nan" in str(error.value)
    assert endpoint.status().episodes == 1
    assert endpoint.report([adr.EpisodeResult(bad.id, True)]) == 1


def test_threads_may_share_it(endpoint):
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(partial(succeed, endpoint), [16] * 40)) == 640
    assert endpoint.status().episodes == 640


def test_watching_yields_the_present_and_then_each_change(endpoint):
    watcher = endpoint.watch()
    assert next(watcher).version == 1
    with ThreadPoolExecutor(1) as pool:
        change = pool.submit(next, watcher)
        succeed(endpoint, 200)
        assert change.result(30)[MASS].high > 0.614
        last = pool.submit(list, watcher)
        endpoint.close()
        assert last.result(30) == []


def test_a_value_updates_the_estimate_and_counts_once(endpoint):
    first = endpoint.submit_value(MASS, 0.8, 0.01, id="scale-1")
    estimate = endpoint.status().parameters[MASS].estimate
    assert (estimate.value, estimate.low, estimate.high) == pytest.approx(
        (0.8, 0.7804, 0.8196), abs=1e-5
    )
    again = endpoint.submit_value(MASS, 0.8, 0.01, id="scale-1")
    assert (first.state, first.duplicate, again.state, again.duplicate) == (
        "applied",
        False,
        "applied",
        True,
    )
    assert endpoint.status().parameters[MASS].estimate == estimate
    with pytest.raises(adr.InputError, match="belongs to another measurement"):
        endpoint.submit_value(MASS, 0.7, 0.01, id="scale-1")
    endpoint.submit_value(MASS, 0.8, 0.01)
    assert endpoint.status().measurements == 2


@pytest.mark.parametrize(
    ("name", "value", "stderr", "message"),
    [
        (MASS, math.nan, 0.1, "not a finite number"),
        (MASS, 800, 0.1, r"800 is outside the limits \[0.3, 1\]"),
        (MASS, 0.5, 0, "standard error must be above 0"),
        (MASS, 0.5, math.nan, "standard error must be above 0"),
        ("link.arm.mas", 0.5, 0.1, f'Did you mean "{MASS}"'),
    ],
)
def test_a_bad_value_changes_nothing(endpoint, name, value, stderr, message):
    before = endpoint.status()
    with pytest.raises(adr.InputError, match=message):
        endpoint.submit_value(name, value, stderr)
    assert endpoint.status() == before


def test_logs_are_fitted_together_and_count_once(endpoint, tmp_path):
    logs = [reference.write_log(tmp_path / f"{seed}.csv", 2, seed, mass=0.8) for seed in (1, 2)]
    receipt = endpoint.submit_logs(logs)
    assert receipt.state == "pending"
    assert endpoint.wait(receipt.id).state == "applied"
    assert endpoint.ranges()[MASS].center == pytest.approx(0.8, abs=0.02)
    assert endpoint.submit_logs(logs[::-1]).duplicate
    assert endpoint.status().measurements == 1


def test_a_missing_column_is_refused_and_a_mapping_fixes_it(endpoint, tmp_path):
    log = reference.write_log(tmp_path / "swing.csv", 2)
    log.write_text(log.read_text().replace("hinge.position", "angle"))
    with pytest.raises(
        adr.InputError, match=r"swing\.csv: no column with values for hinge\.position"
    ):
        endpoint.submit_logs(log)
    with pytest.raises(adr.InputError, match='no column "torqe" to read as'):
        endpoint.submit_logs(log, columns={"angle": "hinge.position", "torqe": "hinge.command"})
    assert endpoint.status().measurements == 0
    receipt = endpoint.submit_logs(log, columns={"angle": "hinge.position"})
    assert endpoint.wait(receipt.id).state == "applied"


def test_no_log_counts_twice_however_it_is_grouped(endpoint, tmp_path):
    a, b, c = (reference.write_log(tmp_path / f"{seed}.csv", 2, seed) for seed in range(3))

    def estimate_after(*logs, **options):
        endpoint.wait(endpoint.submit_logs(logs, **options).id)
        return endpoint.status().parameters[MASS].estimate

    alone = estimate_after(a)
    assert estimate_after(a, columns={"hinge.position": "hinge.position"}) == alone
    together = estimate_after(a, b)
    assert endpoint.submit_logs(b, id="again").duplicate
    with pytest.raises(adr.InputError, match="Send only the new ones"):
        endpoint.submit_logs([b, c])
    fleet = estimate_after(a, b, robot="twin")
    assert fleet.value == pytest.approx(together.value)
    # A second robot halves the variance, but for the bias that the two share.
    assert 0.5**0.5 < (fleet.high - fleet.low) / (together.high - together.low) < 0.8


def test_a_log_that_determines_nothing_is_held(endpoint, tmp_path):
    rows = (f"{step / 100},0,0" for step in range(200))
    (tmp_path / "rest.csv").write_text("\n".join(["time,hinge.command,hinge.position", *rows]))
    receipt = endpoint.wait(endpoint.submit_logs(tmp_path / "rest.csv").id)
    assert (receipt.state, "determines no parameter" in receipt.reason) == ("held", True)
    status = endpoint.status()
    assert (status.version, status.measurements, status.held_measurements) == (1, 1, 1)
    assert status.parameters[MASS].estimate is None


def test_whole_arrays_go_out_and_come_back(endpoint):
    batch = endpoint.assign_arrays(500)
    assert (batch.names, batch.values.shape, set(batch.versions)) == ((MASS,), (500, 1), {1})
    with pytest.raises(adr.InputError, match="flat arrays of one length"):
        endpoint.report_arrays(batch.ids, np.ones(499))
    returns = np.r_[np.nan, np.full(499, 2, np.float32)]
    with pytest.raises(adr.InputError, match=f"result {batch.ids[0]}: episode_return is nan"):
        endpoint.report_arrays(batch.ids, np.ones(500), returns, np.full(500, 3))
    status = endpoint.status()
    assert (status.episodes, status.steps, status.mean_return) == (499, 1497, 2)
    assert endpoint.assign_arrays(0).values.shape == (0, 1)


def test_the_status_has_performance_along_the_range(endpoint):
    for _ in range(40):
        batch = endpoint.assign_arrays(64)
        endpoint.report_arrays(batch.ids, np.ones(64), batch.values[:, 0])
    mass = endpoint.status().parameters[MASS]
    assert all(bin.low < bin.mean_return < bin.high for bin in mass.bins)
    assert len(mass.bins) == 8
    high = mass.sides["high"]
    assert (high.reason, high.conflict, high.performance.success_rate) == ("limit", False, 1)
    assert high.performance.mean_return == pytest.approx(1, abs=0.02)


def test_the_history_has_every_version_with_its_cause(endpoint):
    succeed(endpoint, 200)
    for _ in range(110):
        endpoint.freeze()
    versions = list(endpoint.history())
    assert [ranges.version for ranges in versions] == list(range(1, 113))
    assert [(ranges.episodes, ranges[MASS].high) for ranges in versions[:2]] == [
        (0, 0.614),
        (200, 1),
    ]
    assert f"widened {MASS} high from 0.614 to 1: its own success there is" in versions[1].cause
    assert [ranges.cause for ranges in endpoint.history(after=111)] == ["froze adaptation"]


def test_a_pinned_range_stays_until_it_is_unpinned(endpoint):
    pinned = endpoint.pin(MASS, 0.7, 0.8)
    assert (pinned.version, pinned.cause) == (2, f"pinned {MASS} at 0.7 to 0.8")
    for _ in range(5):
        succeed(endpoint, 200)
    assert endpoint.ranges()[MASS] == adr.Range(0.7, 0.8, 0.7)
    assert endpoint.pin(MASS, high=0.9)[MASS] == adr.Range(0.7, 0.9, 0.7)
    assert endpoint.unpin(MASS).version == 4
    for _ in range(10):
        succeed(endpoint, 200)
    assert endpoint.ranges()[MASS] == adr.Range(0.3, 1, 0.6)


def test_frozen_ranges_only_stretch_to_cover_a_measurement(endpoint):
    endpoint.freeze()
    endpoint.submit_value(MASS, 0.9, 0.01)
    for _ in range(5):
        succeed(endpoint, 200)
    assert endpoint.status().frozen
    assert vars(endpoint.ranges()[MASS]) == pytest.approx(
        {"low": 0.586, "high": 0.9196, "center": 0.6}, abs=1e-5
    )
    assert endpoint.unfreeze().cause == "unfroze adaptation"
    succeed(endpoint, 200)
    assert endpoint.ranges()[MASS].center > 0.6


def test_a_rollback_is_a_new_version_that_still_covers_what_was_measured(endpoint):
    for _ in range(10):
        succeed(endpoint, 200)
    earlier, latest = next(endpoint.history()), endpoint.pin(MASS)
    back = endpoint.rollback(1)
    assert (back[MASS], back.version, back.cause) == (
        earlier[MASS],
        latest.version + 1,
        "rolled back to version 1",
    )
    endpoint.report(
        adr.EpisodeResult(row.id, row.values[MASS] < 0.8) for row in endpoint.assign(400)
    )
    assert endpoint.ranges()[MASS].high == pytest.approx(0.8, abs=0.03)
    endpoint.submit_value(MASS, 0.9, 0.01)
    back = endpoint.rollback(1)
    assert (back[MASS].high > 0.9, "measurements allow" in back.cause) == (True, True)


@pytest.mark.parametrize(
    ("command", "arguments", "message"),
    [
        ("pin", ("mass",), 'no parameter "mass"'),
        ("unpin", ("mass",), 'no parameter "mass"'),
        ("pin", (MASS, 0.9, 0.4), "the ends cross"),
        ("pin", (MASS, 0.1, 0.9), "outside the limits"),
        ("pin", (MASS, math.nan), "not a finite number"),
        ("pin", (MASS, 0.3, 0.5), "always covers what was measured, here 0.7804 to 0.8196"),
        ("rollback", (99,), "no version 99"),
        ("rollback", (-1,), "no version -1"),
    ],
)
def test_a_bad_command_changes_nothing(endpoint, command, arguments, message):
    endpoint.submit_value(MASS, 0.8, 0.01)
    before = endpoint.status()
    with pytest.raises(adr.InputError, match=message):
        getattr(endpoint, command)(*arguments)
    assert endpoint.status() == before


def test_an_unknown_receipt_and_a_closed_endpoint(endpoint):
    with pytest.raises(adr.InputError, match='no measurement has the id "x"'):
        endpoint.receipt("x")
    endpoint.close()
    with pytest.raises(adr.UnavailableError, match="closed"):
        endpoint.assign(1)


def test_measurements_are_listed_accepted_and_retracted(endpoint):
    endpoint.submit_value(MASS, 0.8, 0.01, id="scale", time=1)
    before = endpoint.status().parameters[MASS].estimate
    held = endpoint.submit_value(MASS, 0.4, 0.01, id="typo", time=2)
    assert (held.state, endpoint.status().parameters[MASS].estimate) == ("held", before)
    listed = [
        (row.id, row.time, row.kind, row.state, row.reason) for row in endpoint.measurements()
    ]
    assert listed == [
        ("scale", 1, "value", "applied", ""),
        ("typo", 2, "value", "held", held.reason),
    ]

    assert endpoint.accept("typo").state == "applied"
    robot = endpoint.status().robots["default"]
    assert robot.estimates[MASS].value == pytest.approx(0.4)
    assert [change.measurement for change in robot.changes] == ["typo"]
    assert endpoint.retract("typo").state == "retracted"
    assert endpoint.status().parameters[MASS].estimate == before
    assert endpoint.accept("typo").state == "held"
    with pytest.raises(adr.InputError, match='no measurement has the id "nothing"'):
        endpoint.retract("nothing")


def test_a_long_list_comes_whole(endpoint):
    ids = [endpoint.submit_outcomes(1, 1).id for _ in range(130)]
    assert [summary.id for summary in endpoint.measurements()] == ids


def test_real_failures_raise_the_margin_and_change_nothing_else(endpoint):
    def width_after_training():
        for _ in range(60):
            succeed(endpoint, 64)
        return endpoint.ranges()[MASS].high - endpoint.ranges()[MASS].low

    endpoint.submit_value(MASS, 0.65, 0.001)
    width, before = width_after_training(), endpoint.status()
    endpoint.submit_outcomes(20, 20)
    assert endpoint.status().max_margin == 0.1
    failures = endpoint.submit_outcomes(4, 30)
    after = endpoint.status()
    assert after.max_margin == pytest.approx(0.2)
    assert (after.robots["default"].successes, after.robots["default"].episodes) == (24, 50)
    assert after.parameters[MASS].estimate == before.parameters[MASS].estimate
    assert width_after_training() > 1.9 * width
    endpoint.retract(failures.id)
    assert width_after_training() == pytest.approx(width)
    with pytest.raises(adr.InputError, match="not 3 of 2"):
        endpoint.submit_outcomes(3, 2)
