"""What a finding means for a config: whether its ranges cover it, and what to change."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from adr.config import Config, document_at
from adr.config.save import set_nominal
from adr.core.parameters import Range
from adr.diagnosis.faults.encoders import PLAY, SCALE
from adr.diagnosis.findings import Finding, Size, percent
from adr.logs.columns import Target
from adr.sim.model import catalogue
from adr.sim.model.names import quantity_of

Document = dict[str, Any]
_ROOM = 0.5
"""New limits reach this share of the change to either side of what was found."""


@dataclass(frozen=True)
class Advised:
    finding: Finding
    covered: bool
    """Whether training has been on all that was found."""
    change: Document
    """The entries to put into the config."""

    @property
    def heading(self) -> str:
        causes = " or ".join([self.finding.cause, *self.finding.also])
        return f"{causes}, at {self.finding.joint}" if self.finding.joint else causes

    @property
    def weight(self) -> str:
        return f"{percent(self.finding.share)} of the squared error"

    @property
    def coverage(self) -> str:
        twin = "The logs cannot tell these causes apart. " * bool(self.finding.also)
        return f"{twin}Today's ranges {'cover' if self.covered else 'do not cover'} it."

    @property
    def entries(self) -> str:
        lines = []
        for section, entries in self.change.items():
            flows = (_one_line({key: each}) for key, each in entries.items())
            lines += [f"{section}:", *(f"  {flow}" for flow in flows)]
        return "\n".join(lines)


def advised(
    finding: Finding, config: Config, ranges: Mapping[str, Range], columns: Mapping[str, str]
) -> Advised:
    """`columns` is the mapping by which the logs were read."""
    owners = {name: ranges[p.name] for p in config.space.parameters for name in p.targets}
    covered = bool(finding.sizes) and all(
        size.name in owners and owners[size.name].low <= size.found <= owners[size.name].high
        for size in finding.sizes
    )
    change: Document = {}
    for size in finding.sizes:
        for section, entries in _change(size, config, columns).items():
            change.setdefault(section, {}).update(entries)
    return Advised(finding, covered, change)


def mended_document(
    config: Config, ranges: Mapping[str, Range], advice: Sequence[Advised], path: Path
) -> Document:
    """Return the whole config with every change made, for a file at `path`."""
    document = document_at(config, path)
    for each in config.space.parameters:  # The findings are those that are left at the centers.
        if (center := ranges[each.name].center) != each.nominal:
            set_nominal(document, each.name, center)
    for section, entries in (pair for each in advice for pair in each.change.items()):
        document[section] = document.get(section, {}) | entries
    # A pattern whose every match now has an entry of its own would be refused.
    for each in config.space.parameters:
        if each.name not in each.targets and set(each.targets) <= document["parameters"].keys():
            del document["parameters"][each.name]
    return document


def _change(size: Size, config: Config, columns: Mapping[str, str]) -> dict[str, Document]:
    model = config.require_simulation("advice").model
    for joint in (each.name for each in model.rig.robot.movable_joints):
        if size.name == SCALE.format(joint):
            return {"columns": _rescaled(f"{joint}.position", 1 / size.found, columns)}
        if size.name == PLAY.format(joint):
            limits = [0, _rounded(2 * abs(size.found))]
            return {"parameters": {catalogue.BACKLASH.name(joint): {"limits": limits}}}
    if size.name.endswith(".force") or "." not in size.name:  # Evidence, and no parameter.
        return {}
    quantity, found = quantity_of(size.name, model.rig), _rounded(size.found)
    owner = next((each for each in config.space.parameters if size.name in each.targets), None)
    changes: dict[str, Document] = {}
    if quantity is catalogue.PERIOD:
        changes["robot"] = {"control_period": found}
        if owner is None and size.name not in model.fixed:
            return changes
    room = _ROOM * min(abs(found - size.assumed), abs(found) or abs(size.assumed))
    low, high = max(found - room, quantity.possible[0]), min(found + room, quantity.possible[1])
    if owner is not None and not owner.limits[0] <= found <= owner.limits[1]:
        low, high = min(low, owner.limits[0]), max(high, owner.limits[1])
    elif owner is not None:
        low, high = owner.limits
    entry: Document = {
        "nominal": found,
        "limits": [min(_rounded(low), found), max(_rounded(high), found)],
    }
    if owner is not None and owner.scale == "log" and low > 0:
        entry["scale"] = "log"
    return changes | {"parameters": {size.name: entry}}


def _rescaled(channel: str, factor: float, columns: Mapping[str, str]) -> Document:
    targets = {header: Target.parse(text) for header, text in columns.items()}
    own = {header: each for header, each in targets.items() if each.channel == channel}
    entries = {}
    for header, each in (own or {channel: Target(channel)}).items():
        unit = f" [{each.unit}]" if each.unit else ""
        entries[header] = f"{channel}{unit} * {(each.factor or 1) * factor:.4g}"
    return entries


def _one_line(entry: Document) -> str:
    text = yaml.safe_dump(
        entry, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10_000
    )
    return text.strip()[1:-1]


def _rounded(value: float) -> float:
    return float(f"{value:.3g}")
