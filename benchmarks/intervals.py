"""How often 95% intervals hold planted values, and how wide they are, beside MuJoCo's `sysid`.

pip install "mujoco[sysid]"
python benchmarks/intervals.py [FIRST_SEED]
"""

import io
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import numpy as np
from planted import DELAYED_PENDULUM, DOUBLE_PENDULUM, PENDULUM, RATE, STEP, Chain, noisy

from adr.core.estimate import Z_95
from adr.estimation.fleet import estimate_from
from adr.sysid.identification import calibrate

SECONDS = 10


def experiment(chain: Chain, seed: int) -> tuple[dict[str, float], np.ndarray, np.ndarray]:
    rng = np.random.default_rng(seed)
    values, commands = chain.draw(rng), chain.commands(rng, SECONDS)
    return values, commands, noisy(chain.move(values, commands), rng)


def ours(chain: Chain, seed: int) -> np.ndarray:
    """Return each parameter's error, half its interval, and whether the log was held."""
    values, commands, positions = experiment(chain, seed)
    config = chain.config()
    result = calibrate(config, chain.logs(commands, positions))
    estimate = estimate_from(config.space, result.evidence)
    error = estimate.mean - config.space.vector(values)
    return np.array([error, Z_95 * estimate.stderr, 0 * error + bool(result.fault)])


def theirs(chain: Chain, seed: int) -> np.ndarray:
    """It gets the model that made the log, the exact start state, and the truth to start at."""
    from mujoco import sysid

    values, commands, positions = experiment(chain, seed)
    spec, space = chain.spec(values), chain.config().space
    model = spec.compile()

    def modify(name: str, spec: object, parameter: object) -> None:
        _, part, attribute = name.split(".")
        value = parameter.value[0]
        if attribute == "mass":
            spec.body(part).mass, spec.body(part).inertia = value, [0.002 * value] * 3
        elif attribute == "damping":
            spec.joint(part).damping[0] = value
        else:
            setattr(spec.joint(part), attribute.replace("friction", "frictionloss"), value)

    free_parameters = sysid.ParameterDict()
    for parameter in space.parameters:
        modifier = partial(modify, parameter.name)
        free_parameters.add(
            sysid.Parameter(
                parameter.name, values[parameter.name], *parameter.limits, modifier=modifier
            )
        )
    fine = np.repeat(commands, round(1 / RATE / STEP), axis=0)
    control = sysid.TimeSeries(STEP * np.arange(len(fine)), fine)
    # Its sensors are stamped with the end of the step that they were read before.
    measured = sysid.TimeSeries.from_names(
        np.arange(len(positions)) / RATE + STEP, positions, model
    )
    start = sysid.create_initial_state(model, np.zeros(model.nq), np.zeros(model.nv), np.zeros(0))
    sequences = sysid.ModelSequences("planted", spec, "log", start, control, measured)
    residual = sysid.build_residual_fn(models_sequences=[sequences], n_threads=1)
    fitted, result = sysid.optimize(
        free_parameters, residual, verbose=False, max_iters=10, output=io.StringIO()
    )
    _, half_width = sysid.calculate_intervals(residual(result.x, fitted)[0], result.jac)
    return np.array([result.x - space.vector(values), half_width, 0 * half_width])


def row(name: str, results: np.ndarray, spans: np.ndarray) -> str:
    """An interval needs to be as wide as the 95th percentile of the errors."""
    error, half_width, held = np.abs(results).transpose(1, 0, 2)
    covered, width = error <= half_width, np.median(half_width, axis=0)
    ratio = width / np.percentile(error, 95, axis=0)
    cells = [
        f"{covered.mean():.1%}",
        f"{covered.mean(axis=0).min():.0%}",
        f"{ratio.min():.2f} to {ratio.max():.2f}",
        f"{np.mean(2 * width / spans):.2%}",
        f"{np.mean(np.median(error, axis=0) / spans):.2%}",
        f"{held[:, 0].sum():.0f}",
    ]
    return f"| {name} | {len(error)} | {' | '.join(cells)} |"


if __name__ == "__main__":
    first = int(sys.argv[1]) if sys.argv[1:] else 1000
    print("| Fit | Robots | Covered | Worst parameter | Width / needed | Width | Error | Held |")
    print("|---|---|---|---|---|---|---|---|")
    with ProcessPoolExecutor() as pool:
        for name, method, chain, count in (
            ("`adr`, pendulum", ours, PENDULUM, 100),
            ("`sysid`, the same logs", theirs, PENDULUM, 100),
            ("`adr`, with a delay too", ours, DELAYED_PENDULUM, 100),
            ("`adr`, double pendulum", ours, DOUBLE_PENDULUM, 40),
        ):
            results = list(pool.map(partial(method, chain), range(first, first + count)))
            print(row(name, np.array(results), chain.config().space.span), flush=True)
