"""Finds a URDF's meshes, and reduces each one that collides to its convex hull."""

import hashlib
import io
import itertools
import os
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

import numpy as np

from adr.core.arrays import Array
from adr.core.errors import join_names
from adr.sim.model.robot import Vector, outermost_points

_PACKAGE_DEPTH = 4  # How many folders above the URDF a ROS package may begin.


class Meshes:
    """The mesh files of the URDF in `folder`, each read once."""

    def __init__(self, folder: Path) -> None:
        self.files: dict[str, bytes] = {}
        self.visual_files: dict[str, Path] = {}
        self._folder = folder.resolve()
        self._vertices: dict[str, Array | None] = {}

    def hull(self, name: str, scale: Vector) -> tuple[Vector, ...]:
        """Return the hull's corners, or none if the mesh is absent, unreadable or flat."""
        if name not in self._vertices:
            self._vertices[name] = self._read(name)
        if (vertices := self._vertices[name]) is None:
            return ()
        return tuple(map(tuple, (outermost_points(vertices) * scale).tolist()))

    def note_visual(self, name: str) -> str:
        """Return the stored name of a mesh that is only seen, or "" if it is absent."""
        if (file := self._find(name)) is None:
            return ""
        self.visual_files[stored_name(name)] = file
        return stored_name(name)

    def assumptions(self) -> list[str]:
        notes = ["Collision meshes are taken as their convex hulls."] if self.files else []
        if unusable := [name for name, vertices in self._vertices.items() if vertices is None]:
            note = "Meshes that are absent, or are no solid in STL or OBJ, are left out"
            notes.append(f"{note}: {join_names(unusable)}.")
        return notes

    def _find(self, name: str) -> Path | None:
        candidates = itertools.chain([self._folder / stored_name(name)], self._candidates(name))
        return next(filter(os.path.isfile, candidates), None)

    def _read(self, name: str) -> Array | None:
        if (file := self._find(name)) is None:
            return None
        import trimesh  # Late, since it takes half a second and most robots need none.

        try:
            content = file.read_bytes()
            mesh = trimesh.load_mesh(io.BytesIO(content), file.suffix[1:].lower(), process=False)
            vertices = np.array(mesh.vertices, dtype=float)
            if np.linalg.matrix_rank(vertices - vertices[0]) < 3:
                return None
        except Exception:  # Each format's reader fails in its own way.
            return None
        self.files[stored_name(name)] = content
        return vertices

    def _candidates(self, name: str) -> Iterator[Path]:
        """Yield where a mesh may be. A package may be any folder around the URDF, by any name."""
        path = PurePosixPath(name.replace("\\", "/"))
        scheme, *rest = path.parts or ("",)
        if scheme in ("package:", "model:"):
            packages = os.environ.get("ROS_PACKAGE_PATH", "").split(os.pathsep)
            around = [self._folder, *self._folder.parents[:_PACKAGE_DEPTH]]
            for folder in (*around, *map(Path, filter(None, packages))):
                yield from (folder.joinpath(*rest), folder.joinpath(*rest[1:]))
            return
        if scheme == "file:":  # With two slashes, tools write relative paths too.
            path = PurePosixPath(unquote("/".join(rest)))
            yield Path("/", path)
        yield from (self._folder / path, self._folder.parent / path)


def stored_name(name: str) -> str:
    """Return the path at which a copy of the URDF finds a mesh again."""
    suffix = PurePosixPath(name).suffix.lower()
    return f"meshes/{hashlib.sha256(name.encode()).hexdigest()[:16]}{suffix}"
