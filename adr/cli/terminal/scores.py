"""The errors of a replay or of a fit, as text."""

from collections.abc import Iterator, Sequence

from adr.config import Config
from adr.config.channels import logged_joints
from adr.sysid.scores import JointScores, Scores


def torque_line(config: Config, *stages: Scores) -> Iterator[str]:
    """Yield the torque error, if the logs have torques. Two stages are before and after a fit."""
    if stages[0].torque_rmse is not None:
        units = {joint.torque_unit for joint in logged_joints(config.require_rig("a replay"))}
        yield f"Torque RMSE in {' or '.join(sorted(units))}: {_change(stages, 'torque_rmse')}"


def base_lines(*stages: Scores) -> Iterator[str]:
    for quantity, unit in (("position", "m"), ("rotation", "rad")):
        if change := _change(stages, f"base_{quantity}_error"):
            yield f"Mean error of the base's {quantity} in {unit}: {change}"


def joint_lines(*stages: Scores) -> Iterator[str]:
    """Yield a table by joint, for a robot that has several."""
    if len(names := stages[0].joints) > 1:
        keys = ["position_rmse", *["torque_rmse"] * (stages[0].torque_rmse is not None)]
        rows = [["Joint", *(key.removesuffix("_rmse").capitalize() for key in keys)]]
        for name in names:
            rows.append([name, *(_change([s.joints[name] for s in stages], key) for key in keys)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            yield f"  {'  '.join(map(str.ljust, row, widths))}".rstrip()


def _change(stages: Sequence[JointScores], key: str) -> str:
    errors = [getattr(stage, key) for stage in stages]
    return " → ".join(f"{error:.3g}" for error in errors if error is not None)
