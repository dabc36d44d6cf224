"""What a LeRobot data set says about its Parquet files."""

import json
from collections.abc import Sequence

from adr.core.measurements import LogFile
from adr.logs.formats.compression import damage_refused

DEFAULTS = {"action": "*.command", "observation.state": "*.position"}
_MAX_BYTES = 2**20


def is_metadata(file: LogFile) -> bool:
    if not file.name.endswith("info.json") or file.size() > _MAX_BYTES:
        return False
    return b'"features"' in file.content


def joint_names(file: LogFile, metadata: Sequence[LogFile]) -> dict[str, list[str]]:
    """Return the names of each vector's elements, from the nearest `meta/info.json`."""
    if not metadata:
        return {}
    nearest = max(
        metadata, key=lambda info: file.name.startswith(info.name.removesuffix("meta/info.json"))
    )
    names = {}
    with damage_refused(nearest.name):
        for key, feature in json.loads(nearest.content)["features"].items():
            given = feature.get("names") or []
            groups = given.values() if isinstance(given, dict) else [given]  # As in {"motors": […]}
            lists = [group for group in groups if isinstance(group, list)]
            names[f"{key}.names"] = [str(name) for group in lists for name in group]
    return names
