"""Resolves the `parameters` section: expands patterns, fills in defaults, and checks limits."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from adr.config.schema import ParameterSection
from adr.core.errors import InputError, error_prefix, join_names
from adr.core.parameters import Parameter, Space
from adr.core.randomization import CUSTOM
from adr.sim.model.catalogue import Quantity
from adr.sim.model.names import expand, quantity_of
from adr.sim.model.physics import Model
from adr.sim.model.rig import Rig


def resolve_parameters(
    sections: Mapping[str, ParameterSection], rig: Rig | None
) -> tuple[Space, dict[str, float]]:
    """Return the parameters that vary, and the fixed values. An error has a line per entry."""
    parameters: list[Parameter] = []
    fixed: dict[str, float] = {}
    errors = []
    owners = {name: name for name in sections if "*" not in name}
    for key, section in sections.items():
        try:
            if rig is None or key.startswith(CUSTOM):
                parameters.append(_without_target(key, section))
                continue
            defaults = _claim_targets(key, rig, owners)
            if section.relative:
                defaults = _scalable(defaults)
            units = defaults if section.relative else dict.fromkeys(defaults, 1.0)
            ends = section.limits or [_fixed_value(section)]
            _check_physical(quantity_of(key, rig), np.outer(list(units.values()), ends).flat)
            if section.limits is None:
                fixed.update({name: unit * _fixed_value(section) for name, unit in units.items()})
            elif section.shared:
                parameters.append(_for_targets(key, section, defaults))
            else:
                parameters += (
                    _for_targets(name, section, {name: defaults[name]}) for name in units
                )
        except InputError as error:
            errors.append(f"parameters.{key}: {error}")
    if errors:
        raise InputError("\n".join(errors))
    return Space(parameters), fixed


def with_fixed_values(model: Model, values: Mapping[str, float]) -> Model:
    """Return the model without parameters: at these values, and otherwise at the nominal ones.

    A name may be any of the catalogue's. A parameter stays within its limits, or takes its default.
    The value of what a relative parameter sets is a factor.
    """
    space = model.space
    owners = {target: parameter for parameter in space.parameters for target in parameter.targets}
    fixed = dict(model.fixed)
    fixed.update({name: owner.nominal * owner.unit(name) for name, owner in owners.items()})
    for name, value in values.items():
        if name.startswith(CUSTOM):
            space.check(name, value)
            continue
        with error_prefix(name):
            defaults = expand(name, model.rig)
        if name in space.names:
            defaults = {
                each: defaults[each] for each in space.parameters[space.index(name)].targets
            }
        is_relative = any(owners[target].relative for target in defaults.keys() & owners.keys())
        for target, default in defaults.items():
            owner = owners.get(target)
            fixed[target] = value * (default if is_relative else 1)
            if fixed[target] != default and owner:
                space.check(owner.name, value if owner.relative else fixed[target])
            elif fixed[target] != default:
                with error_prefix(name):
                    _check_physical(quantity_of(name, model.rig), [fixed[target]])
    return Model(model.rig, Space([]), fixed)


def _without_target(name: str, section: ParameterSection) -> Parameter:
    if section.relative:
        raise InputError("relative needs a robot's quantity, which has a value to scale.")
    return _make_parameter(name, section, _midpoint(section), targets=())


def _for_targets(name: str, section: ParameterSection, defaults: Mapping[str, float]) -> Parameter:
    if section.relative:
        parameter = _make_parameter(name, section, 1.0, tuple(defaults))
        return replace(parameter, model_values=dict(defaults))
    return _make_parameter(name, section, _common_default(section, defaults), tuple(defaults))


def _scalable(defaults: Mapping[str, float]) -> dict[str, float]:
    """Leave out the matches that no factor changes, such as a massless link's mass."""
    scalable = {name: value for name, value in defaults.items() if 0 < abs(value) < math.inf}
    if not scalable:
        value = "0" if 0 in defaults.values() else "unlimited"
        raise InputError(
            f"relative scales the model's value, which is {value} here. "
            "Give limits in SI units, without relative."
        )
    return scalable


def _claim_targets(key: str, rig: Rig, owners: dict[str, str]) -> dict[str, float]:
    """Return the names that `key` sets, with their defaults, and enter it as their owner.

    An exact name wins over a pattern.
    """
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


def _check_physical(quantity: Quantity, values: Iterable[float]) -> None:
    lowest, highest = quantity.possible
    for value in values:
        if not math.isfinite(value):
            rule = "must be a finite number"
        elif quantity.positive and value <= 0:
            rule = "must be above 0"
        elif value < lowest:
            rule = "cannot be negative" if lowest == 0 else f"cannot be below {lowest:g}"
        elif value > highest:
            rule = f"cannot be above {highest:g}"
        else:
            continue
        raise InputError(f"{quantity.attribute} {rule}, and this allows {value:g}.")


def _fixed_value(section: ParameterSection) -> float:
    if section.nominal is None or section.range is not None or section.prior is not None:
        raise InputError("give limits: [low, high] to randomize it, or nominal alone to fix it.")
    return section.nominal


def _common_default(section: ParameterSection, defaults: Mapping[str, float]) -> float:
    if section.nominal is None and len(set(defaults.values())) > 1:
        values = join_names([f"{name} = {value:g}" for name, value in defaults.items()])
        raise InputError(
            f"a shared draw needs one nominal, and the model has {values}. Set it, or relative."
        )
    return next(iter(defaults.values()))


def _midpoint(section: ParameterSection) -> float:
    low, high = section.range or section.limits or (0, 0)
    return math.sqrt(low * high) if section.scale == "log" and low > 0 else (low + high) / 2


def _make_parameter(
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
    start, end = section.range or section.limits
    if default == math.inf:  # The default is no limit at all, to which the highest comes closest.
        default = end
    nominal = default if section.nominal is None else section.nominal
    subject = f"nominal {nominal:g}"
    if section.nominal is None:
        subject += f" (the default for {name})"
    if not low <= start <= end <= high:
        raise InputError(f"range [{start:g}, {end:g}] crosses {limits}.")
    if not low <= nominal <= high:
        raise InputError(f"{subject} is outside {limits}. Set nominal within them, or widen them.")
    if not start <= nominal <= end:
        raise InputError(
            f"{subject} is outside the range [{start:g}, {end:g}]. "
            "Set nominal within it, or widen it."
        )
    return Parameter(
        name, section.limits, nominal, section.scale, section.range, targets, section.prior
    )
