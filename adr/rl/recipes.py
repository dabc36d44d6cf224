"""Chooses how a run learns."""

from collections.abc import Mapping

from adr.config import Config
from adr.core.arrays import Array
from adr.core.errors import InputError
from adr.rl.learner_config import LearnerConfig, Method, teachers_part


def learner_config_for(
    config: Config, checkpoint: Mapping[str, Array], asked: Method | None = None
) -> LearnerConfig:
    """A run goes on as it began."""
    rig = config.require_task("training")[1].model.rig
    taught = teachers_part(checkpoint) if checkpoint else rig.camera
    usual: Method = "student" if taught else "ppo"
    if asked == "ppo" and rig.camera:
        raise InputError("a task with a camera is learned from a teacher. Pass --learner student.")
    if checkpoint and asked not in (None, usual):
        raise InputError(
            f"this run began with --learner {usual}. Leave --learner out, or choose another --dir."
        )
    return LearnerConfig(rig.control_period, config.seed, asked or usual)
