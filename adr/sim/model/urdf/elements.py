"""Reads attributes out of XML, with errors that name the place."""

import math
import re
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from adr.core.errors import InputError
from adr.sim.model.robot import Pose, Vector

_OPTIONAL_VARIABLE = re.compile(r"\$\(optenv \S+ ([^)]*)\)")
_STRAY_SUFFIX = re.compile(r"(\.\d+)[.f]$")


@dataclass(frozen=True)
class ElementReader:
    """An XML element whose attributes are read by a child's path (or ".") and a key."""

    element: Element
    where: str  # As in: link "arm"
    assumptions: list[str]

    @property
    def name(self) -> str:
        return self.text(".", "name")

    def has(self, path: str) -> bool:
        return self.element.find(path) is not None

    def children(self, path: str) -> list["ElementReader"]:
        return [replace(self, element=child) for child in self.element.findall(path)]

    def text(self, path: str, key: str, default: str | None = None) -> str:
        child = self.element.find(path)
        text = default if child is None else child.get(key, default)
        if text is None:
            missing = key if path == "." else f"<{path} {key}=...>"
            raise InputError(f"{self.where} has no {missing}.")
        return text

    def number(self, path: str, key: str, default: str = "0") -> float:
        return self._numbers(path, key, default)[0]

    def vector(self, path: str, key: str, default: str = "0 0 0") -> Vector:
        x, y, z = self._numbers(path, key, default)
        return x, y, z

    def pose(self, path: str) -> Pose:
        return Pose(self.vector(path, "xyz"), self.vector(path, "rpy"))

    def _numbers(self, path: str, key: str, default: str) -> list[float]:
        text = self.text(path, key, default)
        count = len(default.split())
        # A comma in a single number would be a decimal one.
        words = (text.replace(", ", " ") if count > 1 else text).split() or default.split()
        # Typos that other readers let pass: ROS's substitution left in, "1.57.", a vector too long.
        corrected = _OPTIONAL_VARIABLE.sub(r"\1", " ".join(words)).split()
        corrected = [_STRAY_SUFFIX.sub(r"\1", word) for word in corrected]
        if count > 1:
            corrected = corrected[:count]
        try:
            numbers = [float(word) for word in corrected]
        except ValueError:
            numbers = []
        quoted = f'{self.where}: {path} has {key}="{text}"'
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            expected = "a number" if count == 1 else f"{count} numbers"
            raise InputError(f"{quoted}, which is not {expected}.")
        if corrected != words:
            self.assumptions.append(f"In {quoted}, which is read as {' '.join(corrected)}.")
        return numbers
