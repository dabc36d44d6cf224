"""A designed excitation beside chirps of the same length and limits, by the fits that follow.

python benchmarks/excitation.py
"""

from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
from planted import DELAYED_PENDULUM, DOUBLE_PENDULUM, RATE, Chain, noisy
from scipy.signal import chirp

from adr.estimation.fleet import estimate_from
from adr.sysid.excitation import experiment
from adr.sysid.excitation.safety import Ensemble, scale_to_limits
from adr.sysid.identification import calibrate
from adr.sysid.replay_simulator import ReplaySimulator

SECONDS, PERIOD, ROBOTS = 10, 0.02, 8
LIMITS = experiment.RequestedLimits({"*": (-1.5, 1.5)}, {"*": 10.0}, {"*": 1.5})
CHIRPS = ((0.1, 2), (0.2, 5), (1, 4), (0.5, 10))
"""From and to, in Hz."""


def designed(chain: Chain) -> np.ndarray:
    config = chain.config()
    weights, estimate = np.ones(len(config.space)), estimate_from(config.space)
    result = experiment.design_experiment(config, estimate, weights, LIMITS, SECONDS)
    return np.column_stack(list(result.commands.values()))


def swept(chain: Chain, band: tuple[float, float]) -> np.ndarray:
    """As strong as the same check allows. A second joint's sweep runs the other way."""
    config, time = chain.config(), np.arange(0, SECONDS, PERIOD)
    envelope, space = experiment.resolve_limits(config, LIMITS), config.space
    bands = (band, band[::-1])[: len(chain.joints)]
    full = np.transpose([chirp(time, low, SECONDS, high, phi=-90) for low, high in bands])
    robots = experiment.robot_sampler(space, estimate_from(space), np.random.default_rng(0))(128)
    with closing(ReplaySimulator(config.simulation.model)) as simulator:
        ensemble = Ensemble.at_start(simulator, robots, envelope)
        return scale_to_limits(envelope.torque * full, PERIOD, ensemble, envelope)


def outcome(chain: Chain, commands: np.ndarray, seed: int) -> tuple[float, float, float]:
    """Return the intervals' RMS width and the RMS error in limits, and the largest angle."""
    rng, config = np.random.default_rng(seed), chain.config()
    values, samples = chain.draw(rng), np.repeat(commands, round(RATE * PERIOD), axis=0)
    positions, space = chain.move(values, samples), config.space
    result = calibrate(config, chain.logs(samples, noisy(positions, rng)))
    estimate = estimate_from(space, result.evidence)
    # A command that is too weak to move the robot leaves the whole limits.
    marginals = zip(estimate.estimates(space).values(), space.span, strict=True)
    widths = [marginal.high - marginal.low if marginal else span for marginal, span in marginals]
    errors = estimate.mean - space.vector(values)
    width, error = (np.sqrt(np.mean((sizes / space.span) ** 2)) for sizes in (widths, errors))
    return width, error, np.abs(positions).max()


if __name__ == "__main__":
    print("| Robot | Command | Width | Error | Largest angle |\n|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for robot, chain in (("Pendulum", DELAYED_PENDULUM), ("Double pendulum", DOUBLE_PENDULUM)):
            plans = {"designed": pool.submit(designed, chain)} | {
                "chirp, {} to {} Hz".format(*band): pool.submit(swept, chain, band)
                for band in CHIRPS
            }
            for name, plan in plans.items():
                results = list(pool.map(partial(outcome, chain, plan.result()), range(ROBOTS)))
                (width, error, _), angle = np.median(results, axis=0), np.max(results, axis=0)[2]
                print(f"| {robot} | {name} | {width:.1%} | {error:.2%} | {angle:.2f} |", flush=True)
