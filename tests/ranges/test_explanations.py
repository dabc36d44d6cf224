"""Performance per range, reasons and conflicts."""

import numpy as np
import pytest
from scipy import stats

import adr
from adr.cli.terminal.performance import overview_lines, table_lines
from adr.cli.terminal.status import plain_lines


@pytest.fixture
def controller_of(make_config):
    def make(names="ab", section=None, **adaptation):
        parameters = {name: {"limits": [0, 1], **(section or {})} for name in names}
        return adr.Controller(make_config(parameters=parameters, adaptation=adaptation))

    return make


def train(controller, chance, batches, returns=None):
    rng = np.random.default_rng(controller.status().episodes)
    for _ in range(batches):
        batch = controller.assign_arrays(64)
        scores = None if returns is None else returns(*batch.values.T) + rng.normal(size=64)
        controller.report_arrays(batch.ids, rng.random(64) < chance(*batch.values.T), scores)
    return controller.status()


def reasons(status, name):
    return [side.reason for side in status.parameters[name].sides.values()]


@pytest.mark.parametrize("strategy", ["adaptive", "classic"])
def test_bins_and_edges_show_the_true_rates_however_the_strategy_probes(controller_of, strategy):
    controller = controller_of(section={"range": [0, 1]}, strategy=strategy)
    controller.freeze()
    status = train(
        controller, lambda a, b: (1 - 0.8 * a) * (b < 0.9), 100, returns=lambda a, b: 10 * a
    )
    a = status.parameters["a"]
    assert [bin.low for bin in a.bins] + [a.bins[-1].high] == pytest.approx(np.linspace(0, 1, 9))
    groups = a.bins + [side.performance for side in a.sides.values() if strategy == "adaptive"]
    for group in groups:
        middle = (group.low + group.high) / 2
        assert group.success_rate == pytest.approx(0.9 * (1 - 0.8 * middle), abs=0.12)
        assert group.mean_return == pytest.approx(10 * middle, abs=0.3)
        assert group.return_high - group.return_low == pytest.approx(
            4.1 / group.episodes**0.5, rel=0.25
        )
        wilson = stats.binomtest(
            round(group.success_rate * group.episodes), group.episodes
        ).proportion_ci(method="wilson")
        assert (group.success_low, group.success_high) == pytest.approx(tuple(wilson), abs=1e-6)
    assert f"of {a.bins[0].episodes} (" in table_lines("a", a)[2]


def test_episodes_outside_today_s_ranges_no_longer_count(controller_of):
    controller = controller_of(section={"range": [0, 1]}, strategy="fixed")
    train(controller, lambda a, b: b < 0.6, 30)
    controller.pin("b", 0, 0.5)
    assert {bin.success_rate for bin in controller.status().parameters["a"].bins} == {1}


def test_no_effect_needs_the_whole_limits_and_a_flat_return(controller_of):
    controller = controller_of("abc")

    def policy(a, b, c):
        return 0.95 * (a < 0.8)

    status = train(controller, policy, 1)
    assert not any(parameter.no_effect for parameter in status.parameters.values())
    status = train(controller, policy, 100, returns=lambda a, b, c: b)
    assert [parameter.no_effect for parameter in status.parameters.values()] == [False, False, True]
    flagged = [line[0] for line in overview_lines(status) if "seems to have no effect" in line]
    assert flagged == ["c"]


def test_a_range_that_does_not_move_says_why(controller_of):
    controller = controller_of()
    assert reasons(controller.status(), "a") == ["evidence", "evidence"]
    assert reasons(train(controller, lambda a, b: 0, 10), "a") == ["center", "center"]
    status = train(controller, lambda a, b: np.where(a < 0.7, 1, 0.65 * (a < 0.9)), 80)
    assert reasons(status, "a") == ["limit", "settled"]
    assert reasons(status, "b") == ["limit", "limit"]
    controller.submit_value("b", 0.5, 0.01)
    status = train(controller, lambda a, b: 1, 20)
    assert (reasons(status, "b"), status.conflicts) == (["measurement", "measurement"], [])
    assert sum("held by a measurement" in line for line in overview_lines(status)) == 2
    controller.pin("a")
    controller.freeze()
    assert reasons(controller.status(), "a")[0] == "pinned"
    assert reasons(controller.status(), "b")[0] == "frozen"


@pytest.mark.parametrize(("value", "side"), [(0.9, "high"), (0.1, "low")])
def test_a_conflict_names_its_parameter_and_side_and_ends_when_the_policy_learns(
    controller_of, value, side
):
    def policy(a, b, c):
        return np.abs(a - 0.5) < 0.2

    controller = controller_of("abc")
    train(controller, policy, 40)
    controller.submit_value("a", value, 0.01)
    controller.submit_value("b", 0.6, 0.01)
    before_conflict = controller.assign_arrays(4000).values[:, 0]
    status = train(controller, policy, 100)
    assert status.conflicts == [("a", side)]
    assert f"Conflict on the {side} side of a" in plain_lines(status)[-1]
    a, _, c = status.parameters.values()
    assert a.low <= a.estimate.low < a.estimate.high <= a.high
    assert (c.low, c.high) == (0, 1)

    def share_beyond(values):
        return np.mean((np.abs(values - 0.5) > 0.27) & (np.abs(values - 0.5) < 0.4))

    assert share_beyond(controller.assign_arrays(4000).values[:, 0]) > 1.5 * share_beyond(
        before_conflict
    )
    status = train(controller, lambda *_: 1, 40)
    assert (status.conflicts, status.parameters["a"].center) == ([], value)


@pytest.mark.parametrize(
    "adaptation", [{}, {"strategy": "classic", "buffer": 10}, {"strategy": "fixed"}]
)
def test_a_conflict_where_the_policy_never_saw_success(controller_of, adaptation):
    controller = controller_of(**adaptation)
    controller.submit_value("a", 0.9, 0.01)
    controller.submit_value("b", 0.5, 0.01)
    assert train(controller, lambda a, b: a < 0.7, 20).conflicts == [("a", "high")]
