"""What a finding means for a config: whether its ranges cover it, and what to change."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from adr.config import Config, document_at
from adr.config.save import set_nominal
from adr.core.parameters import Parameter, Range
from adr.diagnosis.case import owners_of
from adr.diagnosis.faults.encoders import PLAY, SCALE
from adr.diagnosis.findings import Discrepancy, Finding
from adr.logs.log import Log
from adr.logs.mapping import Source
from adr.sim.model import catalogue
from adr.sim.model.names import expand, quantity_of

Document = dict[str, Any]
_WEIGHTLESS = 0.3  # With less of its gravity, the robot's controller holds its weight.
_MARGIN = 0.5  # New limits reach this fraction of the change to either side of the value found.


def with_advice(finding: Finding, config: Config, ranges: Mapping[str, Range], log: Log) -> Finding:
    """Fill in `covered` and `change`. `log` tells how the columns were read."""

    def is_covered(size: Discrepancy) -> bool:
        if (owner := _owner(config, size.name)) is None:
            return False
        trained = ranges[owner.name]
        return trained.low <= size.found / owner.unit(size.name) <= trained.high

    covered = bool(finding.sizes) and all(map(is_covered, finding.sizes))
    change: Document = {}
    for size in finding.sizes:
        for section, entries in _change(size, config, log).items():
            change.setdefault(section, {}).update(entries)
    return replace(finding, covered=covered, change=change)


def corrected_document(
    config: Config, ranges: Mapping[str, Range], findings: Sequence[Finding], path: Path
) -> Document:
    """Return the whole config with every finding's change made, for a file at `path`."""
    document = document_at(config, path)
    for parameter in config.space.parameters:  # The findings are relative to the ranges' centers.
        if (center := ranges[parameter.name].center) != parameter.nominal:
            set_nominal(document, parameter.name, center)
    for finding in findings:
        for size in (size for size in finding.sizes if "*" in size.name):
            for target in expand(size.name, config.require_rig("advice")):
                if _owner(config, target) is None:  # A fixed value would override the pattern.
                    document["parameters"].pop(target, None)
        for section, entries in finding.change.items():
            document[section] = document.get(section, {}) | entries
    # A pattern whose every match now has an entry of its own would be refused.
    for parameter in config.space.parameters:
        is_pattern = parameter.name not in parameter.targets
        if is_pattern and set(parameter.targets) <= document["parameters"].keys():
            del document["parameters"][parameter.name]
    return document


def _change(size: Discrepancy, config: Config, log: Log) -> dict[str, Document]:
    model = config.require_model("advice")
    for joint in model.rig.robot.movable_joints:
        if size.name == SCALE.format(joint.name):
            return {"columns": _rescale(log.source(f"{joint.name}.position"), 1 / size.found)}
        if size.name == PLAY.format(joint.name):
            limits = [0, _round(2 * abs(size.found))]
            return {"parameters": {catalogue.BACKLASH.name(joint.name): {"limits": limits}}}
    if size.name.endswith(".force") or "." not in size.name:  # Evidence, and no parameter.
        return {}

    quantity = quantity_of(size.name, model.rig)
    if quantity is catalogue.GRAVITY and size.found < _WEIGHTLESS * size.assumed:
        return {"robot": {"gravity_compensation": True}}
    found = _round(size.found)
    owner = _owner(config, size.name)
    change: dict[str, Document] = {}
    if quantity is catalogue.PERIOD:
        change["robot"] = {"control_period": found}
        if owner is None and size.name not in model.fixed:
            return change
    margin = _MARGIN * min(abs(found - size.assumed), abs(found) or abs(size.assumed))
    low = max(found - margin, quantity.possible[0])
    high = min(found + margin, quantity.possible[1])
    if owner and owner.relative:
        low, high = sorted(end / owner.unit(size.name) for end in (low, high))
        found = _round(size.found / owner.unit(size.name))
    if owner and owner.limits[0] <= found <= owner.limits[1]:
        low, high = owner.limits
    elif owner:
        low, high = min(low, owner.limits[0]), max(high, owner.limits[1])
    limits = [min(_round(low), found), max(_round(high), found)]
    entry: Document = {"nominal": found, "limits": limits}
    if owner and owner.scale == "log" and low > 0:
        entry["scale"] = "log"
    if owner and owner.relative:
        entry["relative"] = True
    if "*" in size.name:
        entry["shared"] = True
    return change | {"parameters": {size.name: entry}}


def _owner(config: Config, name: str) -> Parameter | None:
    by_name = {parameter.name: parameter for parameter in config.space.parameters}
    return (owners_of(config.space) | by_name).get(name)


def _rescale(source: Source, factor: float) -> Document:
    """Return the entry of a column mapping that multiplies a channel by `factor`."""
    return {source.key: str(source.target.corrected(float(f"{factor:.4g}"), 0))}


def _round(value: float) -> float:
    return float(f"{value:.3g}")
