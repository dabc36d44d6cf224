"""Runs in mjlab's environment: the bench moves as each environment's draw says."""

import sys

import mujoco
import numpy as np
import torch
from mjlab.actuator import XmlActuatorCfg
from mjlab.entity import EntityArticulationInfoCfg, EntityCfg
from mjlab.envs import ManagerBasedRlEnv, ManagerBasedRlEnvCfg, mdp
from mjlab.managers import (
    ObservationGroupCfg,
    ObservationTermCfg,
    RewardTermCfg,
    TerminationTermCfg,
)
from mjlab.scene import SceneCfg
from mjlab.sim import MujocoCfg, SimulationCfg
from mjlab.terrains import TerrainEntityCfg

import adr

from support import bench

ENVIRONMENTS = 6


def bench_config():
    actuators = (
        XmlActuatorCfg(target_names_expr=("hinge",)),
        XmlActuatorCfg(target_names_expr=bench.JOINTS[1:], command_field="effort"),
    )
    robot = EntityCfg(
        spec_fn=lambda: mujoco.MjSpec.from_string(bench.xml(ground=False)),
        articulation=EntityArticulationInfoCfg(actuators=actuators),
    )
    terms = {
        "position": ObservationTermCfg(func=mdp.joint_pos_rel, params={"biased": True}),
        "velocity": ObservationTermCfg(func=mdp.joint_vel_rel),
    }
    servo, *motors = bench.JOINTS
    return ManagerBasedRlEnvCfg(
        scene=SceneCfg(
            num_envs=ENVIRONMENTS, terrain=TerrainEntityCfg(), entities={"robot": robot}
        ),
        sim=SimulationCfg(
            njmax=64, mujoco=MujocoCfg(timestep=bench.STEP, integrator="euler", cone="elliptic")
        ),
        decimation=bench.STEPS_PER_CONTROL,
        episode_length_s=(bench.CONTROLS + 0.5) * bench.STEP * bench.STEPS_PER_CONTROL,
        actions={
            "servo": mdp.JointPositionActionCfg(entity_name="robot", actuator_names=(servo,)),
            "motors": mdp.JointEffortActionCfg(entity_name="robot", actuator_names=tuple(motors)),
        },
        observations={
            "actor": ObservationGroupCfg(terms, enable_corruption=True),
            "critic": ObservationGroupCfg(dict(terms)),
        },
        events={},
        rewards={"alive": RewardTermCfg(func=mdp.is_alive, weight=1.0)},
        terminations={"time_out": TerminationTermCfg(func=mdp.time_out, time_out=True)},
    )


winds = torch.zeros(ENVIRONMENTS)
cfg = bench_config()
adr.randomize_mjlab(
    cfg,
    adr.connect(sys.argv[1]),
    lambda env, ids, values: winds.index_copy_(0, ids, values["custom.wind"]),
)
env = ManagerBasedRlEnv(cfg, "cpu")
batch = env.event_manager.get_term_cfg("adr").func.batch
env.reset()
errors = []
for _ in range(3):
    draws = [dict(zip(batch.names, row, strict=True)) for row in batch.values.tolist()]
    assert np.allclose(winds, [draw["custom.wind"] for draw in draws])
    motion = []
    for index in range(bench.CONTROLS + 1):
        action = torch.tensor(bench.control(index), dtype=torch.float32).repeat(ENVIRONMENTS, 1)
        observations, *_ = env.step(action)
        motion.append(env.sim.data.qpos.numpy().copy())
        errors.append((observations["actor"] - observations["critic"]).numpy())
    for index, draw in enumerate(draws):
        np.testing.assert_allclose(np.array(motion)[:-1, index], bench.reference(draw), atol=0.004)
bias = observations["critic"][:, :7].numpy() - motion[-1]
np.testing.assert_allclose(bias, np.outer([0.2] * ENVIRONMENTS, np.arange(7) == 3), atol=1e-6)
expected = 0.1 * (np.arange(14) == 1) + 0.5 * (np.arange(14) == 12)
np.testing.assert_allclose(np.std(errors, axis=(0, 1)), expected, rtol=0.15)

# A trainer that staggers its episodes cuts these short.
env.episode_length_buf += bench.CONTROLS - 3
for _ in range(5):
    env.step(action)
