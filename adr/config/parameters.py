"""Turns the `parameters` section into parameters, by way of the robot if there is one."""

import math
from collections.abc import Iterable, Mapping

from adr.config.schema import ParameterSection
from adr.core.errors import InputError
from adr.core.parameters import Parameter, Space
from adr.sim.model.catalogue import Quantity
from adr.sim.model.names import expand, quantity_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig


def resolve_parameters(
    sections: Mapping[str, ParameterSection], rig: Rig | None
) -> tuple[Space, dict[str, float]]:
    """Return the parameters that vary, and the fixed values. The error has a line per fault."""
    parameters: list[Parameter] = []
    fixed: dict[str, float] = {}
    faults = []
    owners = {name: name for name in sections if "*" not in name}
    for key, section in sections.items():
        try:
            if rig is None:
                parameters.append(_parameter(key, section, _middle(section), targets=()))
                continue
            defaults = _claim(key, rig, owners)
            _check_possible(quantity_of(key, rig), section.limits or [_fixed_value(section)])
            if section.limits is None:
                fixed.update(dict.fromkeys(defaults, _fixed_value(section)))
            elif section.shared:
                default = _common_default(section, defaults)
                parameters.append(_parameter(key, section, default, tuple(defaults)))
            else:
                parameters.extend(
                    _parameter(name, section, default, (name,))
                    for name, default in defaults.items()
                )
        except InputError as error:
            faults.append(f"parameters.{key}: {error}")
    if faults:
        raise InputError("\n".join(faults))
    return Space(parameters), fixed


def with_fixed_values(model: Model, values: Mapping[str, float]) -> Model:
    """Return the model without parameters: at these values, and otherwise at the nominal ones.

    A name may be any of the catalogue's. A parameter stays within its limits, or takes its default.
    """
    space, fixed = model.space, dict(model.fixed)
    for parameter in space.parameters:
        fixed.update(dict.fromkeys(parameter.targets, parameter.nominal))
    for name, value in values.items():
        try:
            targets = expand(name, model.rig)
            neutral = set(targets.values()) == {value}
            if not neutral and name not in space.names:
                _check_possible(quantity_of(name, model.rig), [value])
        except InputError as error:
            raise InputError(f"{name}: {error}") from None
        if name in space.names:
            targets = dict.fromkeys(space.parameters[space.index(name)].targets, value)
        for parameter in space.parameters:
            if not neutral and targets.keys() & parameter.targets:
                space.check(parameter.name, value)
        fixed.update(dict.fromkeys(targets, value))
    return Model(model.rig, Space([]), fixed)


def _claim(key: str, rig: Rig, owners: dict[str, str]) -> dict[str, float]:
    """Return what `key` sets, with default values. An exact name wins over a pattern."""
    claimed = {}
    for name, default in expand(key, rig).items():
        owner = owners.setdefault(name, key)
        if owner == key:
            claimed[name] = default
        elif owner != name:
            raise InputError(f"{name} is also matched by {owner}. Make the patterns distinct.")
    if not claimed:
        raise InputError("every match has an entry of its own, so this one does nothing.")
    return claimed


def _check_possible(quantity: Quantity, values: Iterable[float]) -> None:
    least, most = quantity.possible
    for value in values:
        if not math.isfinite(value):
            rule = "must be a finite number"
        elif quantity.positive and value <= 0:
            rule = "must be above 0"
        elif value < least:
            rule = "cannot be negative" if least == 0 else f"cannot be below {least:g}"
        elif value > most:
            rule = f"cannot be above {most:g}"
        else:
            continue
        raise InputError(f"{quantity.attribute} {rule}, and this allows {value:g}.")


def _fixed_value(section: ParameterSection) -> float:
    if section.nominal is None or section.range is not None or section.prior is not None:
        raise InputError("give limits: [low, high] to randomize it, or nominal alone to fix it.")
    return section.nominal


def _common_default(section: ParameterSection, defaults: Mapping[str, float]) -> float:
    if section.nominal is None and len(set(defaults.values())) > 1:
        listed = ", ".join(f"{name} = {value:g}" for name, value in defaults.items())
        raise InputError(
            f"a shared draw needs one nominal, and the URDF has {listed}. Set nominal."
        )
    return next(iter(defaults.values()))


def _middle(section: ParameterSection) -> float:
    low, high = section.range or section.limits or (0, 0)
    return math.sqrt(low * high) if section.scale == "log" and low > 0 else (low + high) / 2


def _parameter(
    name: str, section: ParameterSection, default: float, targets: tuple[str, ...]
) -> Parameter:
    if section.limits is None:
        raise InputError("limits: [low, high] is missing.")
    low, high = section.limits
    limits = f"the limits [{low:g}, {high:g}]"
    if low == high:
        raise InputError(f"{limits} leave no room. To fix a robot's value, give nominal alone.")
    if section.scale == "log" and low <= 0:
        raise InputError(f"scale: log needs limits above 0, and the lower one is {low:g}.")
    if default == math.inf:  # No limit at all, to which the highest comes closest.
        default = high if section.range is None else section.range[1]
    nominal = default if section.nominal is None else section.nominal
    subject = f"nominal {nominal:g}"
    if section.nominal is None:
        subject += f" (the default for {name})"
    if section.range and not low <= section.range[0] <= section.range[1] <= high:
        raise InputError(f"range [{section.range[0]:g}, {section.range[1]:g}] crosses {limits}.")
    if not low <= nominal <= high:
        raise InputError(f"{subject} is outside {limits}. Set nominal within them, or widen them.")
    if section.range and not section.range[0] <= nominal <= section.range[1]:
        raise InputError(
            f"{subject} is outside the range [{section.range[0]:g}, {section.range[1]:g}]. "
            "Set nominal within it, or widen it."
        )
    return Parameter(
        name, section.limits, nominal, section.scale, section.range, targets, section.prior
    )
