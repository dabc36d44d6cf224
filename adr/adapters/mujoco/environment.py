"""Applies a config's quantities to a Gymnasium environment that has an `MjModel` and `MjData`."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import mujoco
import numpy as np
from gymnasium.utils.env_checker import data_equivalence

from adr.adapters.mujoco.commands import Commands
from adr.adapters.mujoco.model import NamedModel
from adr.adapters.mujoco.sensors import Sensors
from adr.adapters.mujoco.writer import ModelWriter
from adr.adapters.quantities import Quantities
from adr.core.arrays import Array
from adr.core.errors import InputError, join_names
from adr.core.randomization import Randomization

_NEEDS_OBSERVE = (
    "sensor parameters need a function that makes the environment's observation from qpos and "
    "qvel. Pass it as observe=lambda env: ..."
)

_log = logging.getLogger(__name__)


class MujocoAdapter:
    """The physics, the commands and the sensors of one unwrapped environment.

    Gymnasium's own step through `do_simulation`, so their controls are delayed to the physics
    step. For another, the action is taken for the controls, and delayed within its period `dt`.
    """

    def __init__(
        self, env: Any, randomization: Randomization, observe: Callable[[Any], Any] | None
    ) -> None:
        if earlier := getattr(env, "adr_adapter", None):  # Its last draw is not the nominal model.
            earlier.close()
        self._env, self._randomization = env, randomization
        self._observe = observe and partial(observe, env)
        self._bind()
        self._simulate = getattr(env, "do_simulation", None)
        delays_actions = self._commands.is_needed and self._simulate is None
        if (delays_actions or self._sensors.has_delay) and not hasattr(env, "dt"):
            raise InputError("a delay needs the environment's control period. Give it a `dt`.")
        if delays_actions and env.action_space.shape != (env.model.nu,):
            raise InputError("a delay needs actions that are the model's controls.")
        if self._sensors.is_needed:
            self._check_sensors()
        env.adr_adapter = self
        if self._commands.is_needed and self._simulate is not None:
            env.do_simulation = self._do_simulation
        self._delays_actions = delays_actions
        self.reads_sensors = self._sensors.is_needed

    def before_reset(self, values: Array) -> None:
        self._writer.write(values)

    def after_reset(self, values: Array, seed: int) -> None:
        env = self._env
        if is_rebuilt := env.model is not self._writer.model:
            self._bind()
        if is_rebuilt or not self._writer.is_intact():
            self._writer.write(values)
            mujoco.mj_forward(env.model, env.data)
        if self._commands.is_needed:
            self._commands.reset(values, env.data)
        if self._sensors.is_needed:
            self._sensors.reset(values, np.random.default_rng(seed), getattr(env, "dt", 1.0))

    def action(self, action: Any) -> Any:
        return (
            self._commands.advance(action, 1, self._env.dt)[0] if self._delays_actions else action
        )

    def observation(self) -> Any:
        assert self._observe is not None
        return self._sensors.observe(self._env.data, self._observe)

    def check_observation(self, returned: Any) -> None:
        """Refuse a function that observes otherwise than the environment's `reset` or `step`."""
        assert self._observe is not None
        if not data_equivalence(self._observe(), returned):
            raise InputError(_NEEDS_OBSERVE)

    def close(self) -> None:
        if getattr(self._env, "adr_adapter", None) is self:
            self._writer.restore()
            del self._env.adr_adapter
            if self._commands.is_needed:
                vars(self._env).pop("do_simulation", None)

    def _check_sensors(self) -> None:
        if self._observe is None:
            raise InputError(_NEEDS_OBSERVE)
        unseen = self._sensors.unobserved(self._env.data, self._observe)
        if unseen == self._sensors.channels:
            raise InputError(f"{join_names(unseen)} is not observed: {_NEEDS_OBSERVE}")
        if unseen:
            _log.warning("Sensor faults do nothing where unobserved: %s.", join_names(unseen))

    def _bind(self) -> None:
        model, quantities = self._env.model, Quantities(self._randomization)
        self._writer = ModelWriter(model, quantities, self._randomization.space)
        self._commands = Commands(NamedModel(model), quantities)
        self._sensors = Sensors(NamedModel(model), quantities)
        quantities.refuse_rest("A MuJoCo environment")

    def _do_simulation(self, ctrl: Array, n_frames: int) -> None:
        assert self._simulate is not None
        model, data = self._env.model, self._env.data
        controls = self._commands.advance(ctrl, n_frames, model.opt.timestep)
        for frame in range(n_frames - 1):
            data.ctrl = controls[frame]
            mujoco.mj_step(model, data)
        self._simulate(controls[-1], 1)
