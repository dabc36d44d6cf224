"""Finds a URDF's collision meshes, and reduces each to its outermost vertices: a convex hull."""

import hashlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.sim.model.robot import Vector

_DIRECTIONS = np.array([xyz for xyz in itertools.product(range(-3, 4), repeat=3) if any(xyz)])
_PACKAGE_DEPTH = 4  # How many folders above the URDF a ROS package may begin.


class Meshes:
    """The mesh files of the URDF in `folder`, each read once."""

    def __init__(self, folder: Path) -> None:
        self.files: dict[str, bytes] = {}
        self._folder = folder.resolve()
        self._vertices: dict[str, Array | None] = {}

    def hull(self, name: str, scale: Vector) -> tuple[Vector, ...]:
        """Return the hull's corners, or none if the mesh is absent, unreadable or flat."""
        if name not in self._vertices:
            self._vertices[name] = self._read(name)
        if (vertices := self._vertices[name]) is None:
            return ()
        normalized = vertices / np.ptp(vertices, axis=0)
        furthest = [np.argmax(normalized @ direction) for direction in _DIRECTIONS]
        corners = vertices[np.unique(furthest)]
        return tuple(map(tuple, (corners * scale).tolist()))

    def assumptions(self) -> list[str]:
        notes = ["Collision meshes are taken as their convex hulls."] if self.files else []
        if unusable := [name for name, vertices in self._vertices.items() if vertices is None]:
            note = "Meshes that are absent, or are no solid in STL or OBJ, are left out"
            notes.append(f"{note}: {join_names(unusable)}.")
        return notes

    def _read(self, name: str) -> Array | None:
        path = PurePosixPath(name.replace("\\", "/"))
        stored = f"meshes/{hashlib.sha256(name.encode()).hexdigest()[:16]}{path.suffix.lower()}"
        candidates = itertools.chain([self._folder / stored], self._candidates(path))
        if (file := next(filter(os.path.isfile, candidates), None)) is None:
            return None
        import trimesh  # Late, since it takes half a second and most robots need none.

        try:
            content = file.read_bytes()
            mesh = trimesh.load_mesh(io.BytesIO(content), path.suffix[1:].lower(), process=False)
            vertices = np.array(mesh.vertices, dtype=float)
            if np.linalg.matrix_rank(vertices - vertices[0]) < 3:
                return None
        except Exception:  # Each format's reader fails in its own way.
            return None
        self.files[stored] = content
        return vertices

    def _candidates(self, path: PurePosixPath) -> Iterator[Path]:
        """Yield where a mesh may be. A package may be any folder around the URDF, by any name."""
        scheme, *rest = path.parts or ("",)
        if scheme in ("package:", "model:"):
            packages = os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)
            around = [self._folder, *self._folder.parents[:_PACKAGE_DEPTH]]
            for folder in (*around, *map(Path, filter(None, packages))):
                yield from (folder.joinpath(*rest), folder.joinpath(*rest[1:]))
        else:
            yield Path("/", *rest) if scheme == "file:" else self._folder / path
            yield self._folder.parent / path
