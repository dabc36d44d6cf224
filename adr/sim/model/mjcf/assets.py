"""Finds the files that an MJCF names, and makes it whole without those that are absent."""

import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from adr.core.errors import join_names
from adr.sim.model.mjcf.specs import Spec, delete

_ATTACHED_MODEL = re.compile(r"""<model\b[^>]*\bfile\s*=\s*["']([^"']+)""")


class Assets:
    """The files of a model in `folder`, by the names that they get beside a copy of it."""

    def __init__(self, folder: Path, text: str) -> None:
        self.paths: dict[str, Path] = {}
        self.assumptions: list[str] = []
        attached = ((folder / file).parent for file in _ATTACHED_MODEL.findall(text))
        self._folders = [folder, *attached]

    def gather(self, spec: Spec) -> None:
        """Rename each file in the spec, and take out what needs one that is absent."""
        absent_meshes = [mesh for mesh in spec.meshes if not self._rename(mesh, "meshdir")]
        absent_textures = [each for each in spec.textures if not self._rename(each, "texturedir")]
        for asset in (*spec.hfields, *spec.skins):
            self._rename(asset, "meshdir")
        spec.meshdir = spec.texturedir = spec.modelfiledir = ""
        spec.strippath = False
        self._remove_meshes(spec, absent_meshes)
        names = {texture.name for texture in absent_textures}
        for material in spec.materials:
            material.textures = ["" if name in names else name for name in material.textures]
        delete(spec, absent_textures)

    def _rename(self, asset: Any, directory_key: str) -> bool:
        """Tell whether all files of an asset are there."""
        directory = getattr(asset.compiler, directory_key)
        if asset.file:
            asset.name = asset.name or PurePosixPath(asset.file).stem
            asset.file = self._stored_name(asset.file, directory)
            return bool(asset.file)
        if not any(sides := list(getattr(asset, "cubefiles", ()))):
            return True
        asset.cubefiles = stored = [side and self._stored_name(side, directory) for side in sides]
        return sum(map(bool, stored)) == sum(map(bool, sides))

    def _stored_name(self, file: str, directory: str) -> str:
        path = next(filter(Path.is_file, self._candidates(file, directory)), None)
        if path is None:
            return ""
        name, path = path.name, path.resolve()
        while self.paths.setdefault(f"meshes/{name}", path) != path:
            name = f"_{name}"
        return f"meshes/{name}"

    def _candidates(self, file: str, directory: str) -> Iterator[Path]:
        path = Path(file.replace("\\", "/").removeprefix("file://"))
        yield from (folder / directory / path for folder in self._folders)
        if path.is_absolute():  # MuJoCo has put an included file's folder before it.
            yield path.parent / directory / path.name

    def _remove_meshes(self, spec: Spec, meshes: list[Any]) -> None:
        names = {mesh.name for mesh in meshes}
        geoms = [geom for geom in spec.geoms if geom.meshname in names]
        solid = [geom.meshname for geom in geoms if geom.contype or geom.conaffinity]
        weighty = [
            geom.parent.name
            for geom in geoms
            if not geom.parent.explicitinertial and geom.density and geom.mass != 0
        ]
        notes = {
            "Collision meshes that are absent are left out": solid,
            "Bodies without <inertial> lack the mass of their absent meshes": weighty,
        }
        self.assumptions += (
            f"{note}: {join_names(list(dict.fromkeys(parts)))}."
            for note, parts in notes.items()
            if parts
        )
        gone = {geom.name for geom in geoms}
        delete(spec, (pair for pair in spec.pairs if gone & {pair.geomname1, pair.geomname2}))
        delete(spec, [*geoms, *meshes])
