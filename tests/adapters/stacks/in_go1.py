"""Runs the Go1's example in mjlab's environment, and then looks into the simulator that it used."""

import runpy

import numpy as np
from mjlab.envs import ManagerBasedRlEnv
from mjlab.tasks.registry import load_env_cfg

TRUNK_MASS, HIP_KP = 5.204, 15.895

trained_in = []
ManagerBasedRlEnv.close = lambda env: trained_in.append(env)
example = runpy.run_path("train.py")


def fields(env):
    """Return each environment's payload, friction of a foot, and factor of a hip's kp."""
    scene, model = env.sim.mj_model, env.sim.model
    payload = model.body_mass[:, scene.body("robot/trunk").id] - TRUNK_MASS
    friction = model.geom_friction[:, scene.geom("robot/FL_foot_collision").id, 0]
    kp = model.actuator_gainprm[:, scene.actuator("robot/FL_hip_joint").id, 0] / HIP_KP
    return np.transpose([payload, friction, kp])


[env] = trained_in
assigned = env.event_manager.get_term_cfg("adr").func.batch.values
np.testing.assert_allclose(fields(env), assigned[:, :3], atol=1e-3)
assert abs(np.median(assigned[:, 0]) - 4) < 0.1

cfg = load_env_cfg(example["TASK"])
cfg.scene.num_envs = 8
cfg.events.update(runpy.run_path("ranges_mjlab.py")["EVENTS"])
exported = fields(ManagerBasedRlEnv(cfg, "cpu"))
np.testing.assert_allclose(exported, np.tile([4, 1, 1], (8, 1)), atol=0.03)
assert (np.ptp(exported, axis=0) > 0.005).all()
