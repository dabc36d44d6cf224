"""The present ranges as event terms of mjlab and of Isaac Lab, for those who only identify."""

from adr.config import Config
from adr.core.status import Status
from adr.export.snippets import isaac_lab, mjlab
from adr.export.snippets.events import snippet, spans_of

SNIPPETS = {"ranges_mjlab.py": mjlab.DIALECT, "ranges_isaaclab.py": isaac_lab.DIALECT}


def snippet_files(config: Config, status: Status) -> dict[str, bytes]:
    if config.simulation is None:
        return {}
    spans = list(spans_of(config, status))
    return {name: snippet(dialect, spans, status).encode() for name, dialect in SNIPPETS.items()}
