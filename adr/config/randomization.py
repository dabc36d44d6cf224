"""Describes a config's parameters to the adapters of other simulators."""

from adr.config.load import Config
from adr.core.randomization import CUSTOM, Randomization


def randomization_of(config: Config) -> Randomization:
    """Without a robot, each name is taken for a quantity of whichever model an adapter has."""
    space, success_return = config.space, config.adaptation.success_return
    if config.simulation is None:
        own = {name: {} if name.startswith(CUSTOM) else {name: 1.0} for name in space.names}
        return Randomization(space, own, {}, success_return)
    model = config.simulation.model
    # A pattern also matches the joints without a motor, where it sets nothing.
    idle = tuple(f"actuator.{joint}." for joint in model.rig.passive)
    targets = {
        parameter.name: {
            name: parameter.unit(name) for name in parameter.targets if not name.startswith(idle)
        }
        for parameter in space.parameters
    }
    fixed = {name: value for name, value in model.fixed.items() if not name.startswith(idle)}
    return Randomization(space, targets, fixed, success_return)
