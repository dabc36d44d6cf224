"""Reads attributes out of XML, with errors that name the place."""

import math
import re
from dataclasses import dataclass, replace
from xml.etree.ElementTree import Element

from adr.core.errors import InputError
from adr.sim.model.robot import Pose, Vector

_OPTIONAL_VARIABLE = re.compile(r"\$\(optenv \S+ ([^)]*)\)")


@dataclass(frozen=True)
class Reader:
    element: Element
    where: str
    """As in `link "arm"`."""
    assumptions: list[str]

    def has(self, path: str) -> bool:
        return self.element.find(path) is not None

    def each(self, path: str) -> list["Reader"]:
        return [replace(self, element=child) for child in self.element.findall(path)]

    def text(self, path: str, key: str, default: str | None = None) -> str:
        child = self.element.find(path)
        text = default if child is None else child.get(key, default)
        if text is None:
            raise InputError(
                f"{self.where} has no {key if path == '.' else f'<{path} {key}=...>'}."
            )
        return text

    def number(self, path: str, key: str, default: str = "0") -> float:
        return self._numbers(path, key, default)[0]

    def vector(self, path: str, key: str, default: str = "0 0 0") -> Vector:
        x, y, z = self._numbers(path, key, default)
        return x, y, z

    def pose(self, path: str) -> Pose:
        return Pose(self.vector(path, "xyz"), self.vector(path, "rpy"))

    def _numbers(self, path: str, key: str, default: str) -> list[float]:
        text, count = self.text(path, key, default), len(default.split())
        # A comma in a single number would be a decimal one.
        words = (text.replace(", ", " ") if count > 1 else text).split() or default.split()
        # Slips that other readers let pass: ROS's substitution left in, "1.57.", a number too many.
        mended = _OPTIONAL_VARIABLE.sub(r"\1", " ".join(words)).split()[: count + (count == 1)]
        mended = [re.sub(r"(\.\d+)[.f]$", r"\1", word) for word in mended]
        try:
            numbers = [float(word) for word in mended]
        except ValueError:
            numbers = []
        found = f'{self.where}: {path} has {key}="{text}"'
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            raise InputError(
                f"{found}, which is not {'a number' if count == 1 else f'{count} numbers'}."
            )
        if mended != words:
            self.assumptions.append(f"In {found}, which is read as {' '.join(mended)}.")
        return numbers
