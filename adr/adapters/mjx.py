"""`adr.randomize_mjx`: adaptive ranges for MuJoCo Playground, under Brax's trainers."""

import contextlib
import copy
import threading
from collections.abc import Callable, Iterator, Mapping
from operator import attrgetter
from typing import Any

import jax
import numpy as np
from mujoco_playground import wrapper

from adr.adapters.batch import RandomizeBatch, check_controller
from adr.adapters.mujoco.writer import ModelWriter, changes_inertia
from adr.adapters.quantities import Quantities, check_custom
from adr.client.endpoint import Endpoint
from adr.core.arrays import Array

Apply = Callable[[Any, Any, Mapping[str, Array]], tuple[Any, Any]]
_DERIVED = ("body_subtreemass", "body_invweight0", "dof_invweight0", "tendon_invweight0")


@contextlib.contextmanager
def randomize_mjx(
    env: Any, controller: Endpoint, apply: Apply | None = None
) -> Iterator[dict[str, Any]]:
    """Yield the options for one call of `train`, in which each environment keeps one draw.

    An episode succeeds if it reaches its time limit, unless the config has `success_return`.
    `apply(model, in_axes, values)` adds the `custom.*` values, and returns the first two.
    """
    check_controller(controller)
    randomization = controller.randomization()
    check_custom(randomization, apply)
    quantities = Quantities(randomization)
    writer = ModelWriter(copy.copy(env.mj_model), quantities, randomization.space)
    quantities.refuse_rest("MJX")
    batches: list[RandomizeBatch] = []  # A trainer makes one to train in, and one to evaluate.

    def randomize(model: Any, rng: Any) -> tuple[Any, Any]:
        batches.append(batch := RandomizeBatch(controller, len(rng)))
        model, in_axes = _batched(model, writer, batch.draw())
        if apply is None:
            return model, in_axes
        return apply(model, in_axes, dict(zip(batch.names, batch.values.T, strict=True)))

    def wrap(env: Any, **options: Any) -> Any:
        return _Reporter(wrapper.wrap_for_brax_training(env, **options), batches[-1])

    try:
        yield {"randomization_fn": randomize, "wrap_env_fn": wrap}
    finally:
        jax.effects_barrier()
        for batch in batches:
            batch.close()


def _batched(model: Any, writer: ModelWriter, values: Array) -> tuple[Any, Any]:
    """Return the MJX model with a row of each changed field for each draw, and those axes."""
    changes = writer.changes
    varied = {entries.field for entries, _ in changes.draws}
    varied |= set(_DERIVED) if changes_inertia(changes) else set()
    rows: dict[str, list[Array]] = {field: [] for field in varied}
    for row in values:  # MuJoCo itself derives the constants.
        writer.write(row)
        for field in varied:
            rows[field].append(attrgetter(field)(writer.model).copy())
    shared = {entries.field for entries, _ in changes.constants} - varied
    fields = {field: getattr(writer.model, field) for field in shared if hasattr(model, field)}
    model = model.tree_replace({name: _like(model, name, new) for name, new in fields.items()})
    in_axes = jax.tree.map(lambda _: None, model).tree_replace(dict.fromkeys(varied, 0))
    batched = {name: _like(model, name, np.array(new)) for name, new in rows.items()}
    return model.tree_replace(batched), in_axes


def _like(model: Any, field: str, new: Array) -> Any:
    """MJX keeps what is structure in NumPy, and the rest in JAX."""
    old = attrgetter(field)(model)
    return (np if isinstance(old, np.ndarray) else jax.numpy).array(new, old.dtype)


class _Reporter(wrapper.Wrapper):  # type: ignore[misc]
    """The outermost wrapper, which calls back from compiled code when episodes end."""

    def __init__(self, env: Any, batch: RandomizeBatch) -> None:
        super().__init__(env)
        self._batch = batch
        self._lock = threading.Lock()  # Several devices share the draws.

    def reset(self, rng: Any) -> Any:
        state = self.env.reset(rng)
        state.info["adr_return"] = jax.numpy.zeros_like(state.reward)
        return state

    def step(self, state: Any, action: Any) -> Any:
        so_far = state.info["adr_return"] * (1 - state.done)
        state = self.env.step(state, action)
        state.info["adr_return"] = so_far + state.reward
        ends = state.done, *(state.info[key] for key in ("truncation", "adr_return", "steps"))
        jax.lax.cond(
            state.done.any(), lambda: jax.debug.callback(self._report, *ends), lambda: None
        )
        return state

    def _report(self, *ends: Any) -> None:
        done, truncated, returns, steps = map(np.asarray, ends)
        rows = np.flatnonzero((done > 0) & np.isfinite(returns))
        with self._lock:
            self._batch.report(rows, truncated[rows] > 0, returns[rows], steps[rows].astype(int))
