"""`adr.randomize_mjlab`: a curriculum term reports episodes, and a reset event draws anew."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from mjlab.managers.curriculum_manager import CurriculumTermCfg
from mjlab.managers.event_manager import EventTermCfg, RecomputeLevel, requires_model_fields

from adr.adapters.batch import RandomizeBatch, check_controller
from adr.adapters.mjlab.delay import DelayCfg
from adr.adapters.mjlab.signals import TERM, Signals, add_noise, event_of
from adr.adapters.mujoco.model import Entries, NamedModel
from adr.adapters.mujoco.writer import changes_inertia, robot_changes
from adr.adapters.quantities import Quantities, check_custom
from adr.client.endpoint import Endpoint

Apply = Callable[[Any, Any, Mapping[str, Any]], object]
Success = Callable[[Any, Any], Any]


def randomize_mjlab(
    cfg: Any,
    controller: Endpoint,
    apply: Apply | None = None,
    success: Success | None = None,
    *,
    entity: str = "robot",
) -> None:
    """Add the terms to an environment's config. They come last, and so overrule its own.

    `apply(env, env_ids, values)` takes the `custom.*` values, as tensors by name. `success(env,
    env_ids)` judges the episodes that have ended. By default, those succeed that time out. The
    config's `success_return` overrules both.
    """
    check_controller(controller)
    randomization = controller.randomization()
    check_custom(randomization, apply)

    # mjlab copies its configs and writes them to disk, which a connection's token must not be.
    class Randomize(_Event):
        def __init__(self, cfg: Any, env: Any) -> None:
            super().__init__(env, RandomizeBatch(controller, env.num_envs), entity, apply, success)

    cfg.events[TERM] = EventTermCfg(func=Randomize, mode="reset")
    cfg.events[f"{TERM}_return"] = EventTermCfg(func=_add_reward, mode="step")
    cfg.curriculum[TERM] = CurriculumTermCfg(func=_report)
    quantities = Quantities(randomization)
    add_noise(cfg, quantities, entity)
    if quantities.parts("actuator.delay"):
        cfg.actions[f"{TERM}_delay"] = DelayCfg(entity_name=entity)


class _Event:
    """The draws of one simulation, and the episodes that run on them."""

    def __init__(
        self,
        env: Any,
        batch: RandomizeBatch,
        entity: str,
        apply: Apply | None,
        success: Success | None,
    ) -> None:
        self.batch = batch
        self._apply, self._success = apply, success
        quantities, named = (
            Quantities(batch.randomization),
            NamedModel(env.sim.mj_model, f"{entity}/"),
        )
        self._changes = changes = robot_changes(named, quantities)
        self.signals = Signals(env, env.scene[entity], named, quantities)
        quantities.refuse_rest("mjlab")
        for entries, value in changes.constants:
            _write_for_all(env, entries, value)
        fields = dict.fromkeys(entries.field for entries, _ in changes.draws)
        level = RecomputeLevel.set_const if changes_inertia(changes) else RecomputeLevel.none
        requires_model_fields(*fields, recompute=level)(self)
        self._indices = [_tensors(entries.index, env) for entries, _ in changes.draws]
        self.returns = torch.zeros(env.num_envs, device=env.device)
        self.steps = torch.zeros(env.num_envs, dtype=torch.long, device=env.device)

    def __call__(self, env: Any, env_ids: Any) -> None:
        values = self.batch.draw(env_ids.cpu().numpy())
        for (entries, of), index in zip(self._changes.draws, self._indices, strict=True):
            field, rows = (
                getattr(env.sim.model, entries.field),
                env_ids.view(-1, *[1] * index[0].ndim),
            )
            field[(rows, *index)] = torch.as_tensor(
                of(values), dtype=field.dtype, device=env.device
            )
        self.signals.reset(env_ids, values)
        if self._apply is not None:
            columns = torch.as_tensor(values.T, dtype=torch.float32, device=env.device)
            self._apply(env, env_ids, dict(zip(self.batch.names, columns, strict=True)))
        self.returns[env_ids] = self.steps[env_ids] = 0

    def report(self, env: Any, env_ids: Any) -> None:
        """A trainer staggers the first episodes by cutting them short. Those are no successes."""
        steps, manager = self.steps[env_ids], env.termination_manager
        is_whole = manager.time_outs[env_ids] & (env.episode_length_buf[env_ids] == steps)
        ended = env_ids[(steps > 0) & (manager.terminated[env_ids] | is_whole)]
        if len(ended):
            success = self._success(env, ended) if self._success else ~manager.terminated[ended]
            columns = (ended, success, self.returns[ended], self.steps[ended])
            self.batch.report(*(column.cpu().numpy() for column in columns))


def _add_reward(env: Any, env_ids: None) -> None:
    event = event_of(env)
    event.returns += env.reward_buf
    event.steps += 1


def _report(env: Any, env_ids: Any) -> None:
    event_of(env).report(env, env_ids)


def _write_for_all(env: Any, entries: Entries, value: Any) -> None:
    if (field := getattr(env.sim.model, entries.field, None)) is None:
        return  # A shortcut of MuJoCo's that Warp does not take
    if field.ndim > getattr(env.sim.mj_model, entries.field).ndim:
        field = field[:] if field.stride(0) else field[:1]  # Until it is expanded, all share a row.
        index = (slice(None), *_tensors(entries.index, env))
    else:
        index = _tensors(entries.index, env)
    field[index] = torch.as_tensor(value, dtype=field.dtype, device=env.device)


def _tensors(index: tuple[Any, ...], env: Any) -> tuple[Any, ...]:
    return tuple(torch.as_tensor(np.array(axis), device=env.device) for axis in index)
