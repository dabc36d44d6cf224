"""Reads attributes out of XML, with errors that name the place."""

import math
from dataclasses import dataclass
from xml.etree.ElementTree import Element

from adr.errors import InputError
from adr.sim.robot import Pose, Vector


@dataclass(frozen=True)
class Reader:
    element: Element
    where: str
    """As in `link "arm"`."""

    def has(self, path: str) -> bool:
        return self.element.find(path) is not None

    def each(self, path: str) -> list["Reader"]:
        return [Reader(child, self.where) for child in self.element.findall(path)]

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
        # Some exporters put commas between the numbers. In a single one it would be a decimal.
        words = (text.replace(", ", " ") if count > 1 else text).split() or default.split()
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = []
        if len(numbers) != count or not all(map(math.isfinite, numbers)):
            wanted = "a number" if count == 1 else f"{count} numbers"
            raise InputError(f'{self.where}: {path} has {key}="{text}", which is not {wanted}.')
        return numbers
