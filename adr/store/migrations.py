"""Brings a run's documents from each earlier format to the next. Tables are read as they are."""

from typing import Any

import numpy as np

from adr.core.arrays import NamedArrays, nested, pack_arrays
from adr.ranges.episodes import UNIFORM

Documents = dict[str, Any]


def from_format_1(documents: Documents) -> Documents:
    """Return the documents that format 2 has in place of these.

    Format 1 did not record which episodes had exploration noise, so none is marked. The earlier
    model of `adaptive` is left out: the strategy starts again from the ranges that it had found.
    """
    curriculum, tally, at_stop = documents["curriculum"], documents["tally"], documents["at_stop"]
    parameters = len(documents["settings"]["order"])
    rows = np.reshape(at_stop.get("record", []), (-1, 3 + parameters))  # Role, success, return
    profile = _outcomes(rows[:, 3:], *rows[:, :3].T)
    uniform = rows[rows[:, 0] == UNIFORM]
    at_center = tally["center_successes"]
    verdicts = np.reshape(curriculum["verdicts"], (2, 2, parameters))
    packed = None
    if at_stop:  # It is empty after a crash.
        arrays = nested(
            assignments=_assignments(at_stop["assignments"]["open"], parameters),
            results=_held_results(at_stop["arrivals"]["held"]),
            curriculum=nested(profile=profile),
        )
        packed = pack_arrays(arrays)
    is_adaptive = documents["settings"]["adaptation"]["strategy"] == "adaptive"
    return {
        "tally": {"episodes": tally["episodes"], "steps": tally["steps"]},
        "curriculum": curriculum
        | {
            "strategy": None if is_adaptive else curriculum["strategy"],
            "verdicts": [*verdicts.tolist(), *np.zeros_like(verdicts).tolist()],
            "rates": {
                "edges": np.nan_to_num(verdicts[0]).tolist(),
                "in_ranges": _rate(uniform[:, 1].tolist(), uniform[:, 2].tolist()),
                "in_limits": _rate([], []),
                "at_center": _rate(at_center, [np.nan] * len(at_center)),
            },
        },
        "at_stop": packed,
    }


def _rate(success: list[Any], returns: list[float]) -> dict[str, Any]:
    ids = list(range(-len(success), 0))
    return {
        "total": len(ids),
        "first_id": 0,
        "ids": ids,
        "success": success,
        "returns": returns,
    }


def _outcomes(points: Any, roles: Any, success: Any, returns: Any) -> NamedArrays:
    """Format 1 kept no ids, so these get ones that come before any other."""
    return {
        "points": np.array(points, float),
        "roles": np.array(roles, np.intp),
        "ids": np.arange(-len(roles), 0),
        "success": np.array(success, bool),
        "returns": np.array(returns, float),
        "explored": np.zeros(len(roles), bool),
    }


def _assignments(rows: list[list[Any]], parameters: int) -> NamedArrays:
    ids, points, roles, _, expiries = zip(*rows, strict=True) if rows else [()] * 5
    return {
        "ids": np.array(ids, np.intp),
        "points": np.reshape(points, (len(rows), parameters)),
        "roles": np.array(roles, np.intp),
        "batches": np.array([(id, id + 1) for id in ids], np.intp),
        "expiries": np.array(expiries),
        "overdue": np.ones(len(rows), bool),
    }


def _held_results(rows: list[list[Any]]) -> NamedArrays:
    held = _outcomes(*list(zip(*rows, strict=True))[1:]) if rows else {}
    return held | {"delays": np.empty(0, np.intp), "counts": np.zeros(2, np.intp)}
