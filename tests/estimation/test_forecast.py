import shutil

import numpy as np
import pytest
from scipy import stats

import adr
from adr.core.measurements import Value
from adr.estimation.fleet import estimate_from, evidence_of
from adr.estimation.forecast import Forecaster, RealEpisodes, SimulatedTrials
from adr.policy.network import PolicyNetwork
from adr.rl.forecast_trials import run_trials
from adr.service.grpc.server import serve_grpc
from adr.store import RunDirectory

from support.mlflow_runs import history
from support.paths import FORMATS
from support.processes import command, json_of

RELEASED_RUN = FORMATS / "1/run"
MASS, STEP = "link.arm.mass", 1000


def forecast(successes, *robots, other=None, measured=True):
    engines = {"pybullet": successes, "mujoco": other or successes}
    known = ({MASS: 0.6}, []) if measured else ({}, [MASS])
    return Forecaster(SimulatedTrials(STEP, engines, 4, *known, {})).forecast(robots)


def width(interval):
    return interval.high - interval.low


def test_outcomes_alone_give_jeffreys_posterior():
    result, exact = Forecaster(None).forecast([[RealEpisodes(14, 20, 0)]]), stats.beta(14.5, 6.5)
    assert result.success_rate == pytest.approx(exact.mean(), abs=0.005)
    assert result.low <= exact.ppf(0.05) <= result.low + 0.06
    assert result.high - 0.06 <= exact.ppf(0.95) <= result.high
    for retries in result.within:
        failing = stats.betabinom(retries.attempts, 14.5, 6.5).pmf(0)
        assert retries.success_rate == pytest.approx(1 - failing, abs=0.005)
    assert Forecaster(None).forecast([[]]) is None


def test_a_perfect_simulation_is_no_promise_and_less_of_one_without_measurements():
    measured, guessed = forecast([4] * 32), forecast([4] * 32, measured=False)
    assert 0.9 < measured.success_rate < 0.99
    assert 0.5 < measured.low < 0.95
    assert measured.high == guessed.high == 1
    assert guessed.low < 0.2


def test_retries_help_where_failures_are_chance_and_not_where_they_belong_to_robots():
    by_chance, by_robot = forecast([1, 2, 2, 3] * 8), forecast([0, 4] * 16)
    assert by_chance.success_rate == pytest.approx(by_robot.success_rate, abs=0.08)
    assert by_chance.within[-1].success_rate > 0.88
    assert by_robot.within[-1].success_rate < 0.7


def test_engines_that_disagree_widen_it():
    agreed, split = forecast([4] * 32), forecast([4] * 32, other=[1] * 32)
    assert split.success_rate < agreed.success_rate - 0.25
    assert width(split) > 2 * width(agreed)


def test_real_outcomes_narrow_it_and_overrule_the_simulation():
    assert width(forecast([4] * 32, [RealEpisodes(30, 30, STEP)])) < width(forecast([4] * 32)) / 3
    failing = forecast([4] * 32, [RealEpisodes(6, 30, STEP)])
    assert failing.low < 0.2 < failing.high < 0.45


def test_outcomes_of_an_earlier_policy_fade_however_they_were_split():
    whole = forecast([4] * 32, [RealEpisodes(0, 40, STEP // 2)])
    split = forecast([4] * 32, [RealEpisodes(0, 1, STEP // 2)] * 40)
    assert whole.real_episodes == pytest.approx(split.real_episodes)
    assert whole.real_episodes < 1
    assert whole.success_rate > 0.6


def test_robots_that_differ_stay_apart():
    result = forecast([4] * 32, [RealEpisodes(50, 50, STEP)], [RealEpisodes(5, 50, STEP)])
    assert result.low < 0.15
    assert result.high > 0.97


@pytest.mark.parametrize("episodes", [0, 20])
def test_its_intervals_hold_planted_rates(episodes):
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        level, scatter = rng.normal(1.5, 2), rng.uniform(0, 2)
        rates = stats.logistic.cdf(level + scatter * rng.normal(size=33) + np.r_[-0.7, [0] * 32])
        reports = [RealEpisodes(rng.binomial(episodes, rates[0]), episodes, STEP)][:episodes]
        result = forecast(rng.binomial(4, rates[1:]).tolist(), reports)
        covered.append(result.low <= rates[0] <= result.high)
    assert np.mean(covered) > 0.85


@pytest.mark.slow
def test_trials_follow_the_estimate_in_both_engines():
    config = adr.load_config("pendulum")
    policy = PolicyNetwork.from_checkpoint(RunDirectory(RELEASED_RUN).load_checkpoint())
    parameters = RunDirectory(RELEASED_RUN).read_status().parameters
    centers = {name: parameter.center for name, parameter in parameters.items()}

    def successes(values):
        evidence = [evidence_of(Value(name, value, 1e-4)) for name, value in values.items()]
        trials = run_trials(config, policy, estimate_from(config.space, *evidence), 1)
        assert (list(trials.wins), trials.unmeasured) == (["pybullet", "mujoco"], [])
        return np.mean(list(trials.wins.values()), axis=1) / trials.episodes

    assert successes(centers).min() > 0.9
    hard = {"actuator.hinge.delay": 0.1, "joint.hinge.friction": 0.25, MASS: 1.0}
    assert successes(centers | hard).max() < 0.7


def test_an_engine_that_refuses_the_config_is_left_out_and_named(make_config):
    config = make_config(task="push", parameters={"link.block.restitution": {"limits": [0, 0.5]}})
    policy = PolicyNetwork(
        np.zeros(72), np.ones(72), ((np.zeros((72, 2)), np.zeros(2)),), np.zeros(2)
    )
    trials = run_trials(config, policy, estimate_from(config.space), 1)
    assert list(trials.wins) == ["pybullet"]
    assert "restitution" in trials.refusals["mujoco"]


def test_outcomes_reach_the_status_and_a_retraction_takes_them_out():
    with (
        adr.Controller(adr.load_config("pendulum")) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
        adr.connect(address) as service,
    ):
        assert service.status().forecast is None
        receipt = service.submit_outcomes(14, 20)
        assert service.status().forecast == controller.status().forecast
        assert service.status().forecast.success_rate == pytest.approx(0.69, abs=0.01)
        service.retract(receipt.id)
        assert service.status().forecast is None


def test_outcomes_that_name_an_earlier_policy_fade_though_they_arrive_last(tmp_path):
    with (
        adr.Controller(adr.load_config("pendulum")) as controller,
        serve_grpc(controller, "127.0.0.1:0") as address,
        adr.connect(address) as service,
    ):
        ids = [assignment.id for assignment in service.assign(8)]
        service.report([adr.EpisodeResult(id, True, steps=1000) for id in ids])
        service.submit_outcomes(20, 20, policy_steps=9000)
        outbox = adr.Outbox(tmp_path)
        outbox.submit_outcomes(0, 100, policy_steps=2000)
        outbox.send(service)
        result = service.status().forecast
        assert (result.step, result.real_episodes) == (8000, pytest.approx(20, abs=0.1))
        assert result.success_rate > 0.9
        with pytest.raises(adr.InputError, match="policy_steps is a count"):
            service.submit_outcomes(1, 1, policy_steps=-1)


def test_the_status_says_when_its_forecast_predates_a_measurement(tmp_path):
    config = adr.load_config("pendulum")
    with adr.Controller(config, directory=tmp_path / "run") as controller:
        controller.record_trials(
            SimulatedTrials(1, {"mujoco": [4]}, 4, {}, list(config.space.names), {})
        )
        controller.submit_value(MASS, 0.8, 0.001)
    output = command("status", "--dir", tmp_path / "run").stdout
    assert f"It predates the estimates of {MASS}." in output
    assert "Nothing has been measured" not in output


@pytest.mark.slow
def test_a_run_leaves_a_forecast_in_status_evaluate_and_mlflow(tmp_path):
    run = tmp_path / "run"
    options = ("--dir", run, "--listen", "127.0.0.1:0", "--workers", 0, "--steps", 20_000)
    assert command("run", "pendulum", *options).returncode == 0
    stored = json_of("status", "--dir", run)["forecast"]
    assert stored["measured"] == []
    assert stored["high"] - stored["low"] > 0.8
    assert "Nothing has been measured" in command("status", "--dir", run).stdout
    for part in ("success_rate", "low", "high"):
        assert history(run, f"forecast/{part}")[-1][1] == stored[part]
    anew = json_of("evaluate", run, "--episodes", 1, "--attempts", 7)["forecast"]
    assert anew["success_rate"] == pytest.approx(stored["success_rate"])
    assert [retries["attempts"] for retries in anew["within"]] == [7]
    [artifact] = (run / "mlflow-artifacts").rglob("policy.npz")
    assert adr.load_policy(artifact).steps == np.load(run / "checkpoint.npz")["features/count"]


@pytest.mark.slow
def test_a_service_renews_its_forecast_after_a_measurement(start, tmp_path):
    run = shutil.copytree(RELEASED_RUN, tmp_path / "run")
    running = start("serve", run / "config.yaml", "--dir", run, "--listen", "127.0.0.1:0")
    with adr.connect(running.address) as service:
        first = running.until(lambda: (f := service.status().forecast) and f.simulated and f, "one")
        assert "sensor.hinge.noise" in first.unmeasured
        service.submit_value("sensor.hinge.noise", 0.01, 0.001)
        running.until(lambda: "sensor.hinge.noise" in service.status().forecast.measured, "another")
    running.interrupt()
