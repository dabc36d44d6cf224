"""The one change that no motion shows: stronger motors on a robot that is heavier throughout."""

import numpy as np

from adr.core.arrays import Array
from adr.sim.model import catalogue
from adr.sim.model.catalogue import Quantity
from adr.sim.model.names import gains_of, quantity_of
from adr.sim.model.physics import Model
from adr.sysid.fit.objective import FreeParameters

_LOAD = (
    catalogue.MASS,
    catalogue.PAYLOAD,
    catalogue.FRICTION,
    catalogue.DAMPING,
    catalogue.ARMATURE,
)
_MIN_FREE_SHARE = 0.9  # What little stays fixed, such as a finger's mass, cannot give the scale.


def without_scale(
    precision: Array, model: Model, parameters: FreeParameters, point: Array
) -> Array:
    """Remove what a fit seems to know of the scale, if it is free. That is the method's error."""
    space, values = parameters.space, parameters.values(point)
    physics = model.physics(values[None])
    free = [space.parameters[index] for index in np.flatnonzero(parameters.free)]
    informed = [each for each, known in zip(free, np.diag(precision), strict=True) if known > 1]
    targets = {target for parameter in informed for target in parameter.targets}

    def is_free(quantity: Quantity) -> bool:
        parts, sizes = quantity.defaults(model.rig), np.abs(physics[quantity][0])
        if quantity.kind == "actuator":
            sizes = sizes * ~np.isin([*parts], model.rig.passive)
        free_parts = [quantity.name(part) in targets for part in parts]
        return bool(sizes @ free_parts >= _MIN_FREE_SHARE * sizes.sum())

    motor = (catalogue.GAIN,) if is_free(catalogue.GAIN) else gains_of(model.rig)
    if not motor or not all(map(is_free, (*motor, *_LOAD))):
        return precision
    scaled = (*motor, *_LOAD, catalogue.TORQUE_OFFSET)
    scales = [quantity_of(parameter.name, model.rig) in scaled for parameter in free]
    direction = scales * values[parameters.free] / parameters.si_per_unit(point)
    # The scale gets a standard deviation of 100%, or as much as takes a gain to its upper limit.
    highest = model.maximum(catalogue.GAIN) / physics[catalogue.GAIN][0].clip(1e-9)
    direction *= max(np.min(highest, initial=np.inf) - 1, 1) if model.rig.joint_count else 1
    across = precision @ direction
    return np.asarray(precision - np.outer(across, across) / (1 + float(across @ direction)))
