"""Finds the task that a config names: a built-in one, or the user's own."""

from collections.abc import Collection

from adr.core import plugins
from adr.core.errors import InputError
from adr.sim.model.robot import Robot
from adr.tasks import cartpole, locomotion, pendulum, push, quadruped, reach
from adr.tasks.task import Setup, Task, check_positive, setup_of

BUILT_INS = {
    module.__name__.removeprefix("adr.tasks."): module
    for module in (pendulum, cartpole, push, quadruped, locomotion, reach)
}
"""Each module has a `URDF`, `default_parameters(robot)`, and a class of its own name."""


def make_task(name: str, robot: Robot, optional: Collection[str] = ()) -> Task:
    if name in BUILT_INS:
        task: Task = getattr(BUILT_INS[name], name.capitalize())(robot)
    else:
        task = plugins.build(name, Task, robot, optional=optional)
    check_positive("duration", task.duration)
    setup = setup_of(task)
    if not isinstance(setup, Setup):
        raise InputError("setup must be an adr.Setup.")
    if setup.camera and setup.camera.marker and not hasattr(task, "target"):
        raise InputError("a camera with a marker needs target(truth), to know where to draw it.")
    return task
