"""The units that a log's columns may have, and how a header names one."""

import math
import re
from functools import lru_cache

from adr.core.errors import InputError, join_names

_DEGREE = math.pi / 180
_TURN = 2 * math.pi
_GRAVITY = 9.80665
_SPELLINGS = {
    "s": {
        "s sec secs second seconds": 1,
        "ms msec millis milliseconds": 1e-3,
        "us usec micros microseconds": 1e-6,
        "ns nsec nanos nanoseconds": 1e-9,
        "min minutes": 60,
    },
    "rad": {
        "rad radian radians": 1,
        "mrad": 1e-3,
        "deg ° degree degrees": _DEGREE,
        "rev revs turn turns revolutions": _TURN,
    },
    "rad/s": {
        "rad/s radps rads": 1,
        "deg/s °/s dps degps degs": _DEGREE,
        "rpm rev/min 1/min": _TURN / 60,
        "rev/s turns/s rps": _TURN,
    },
    "m": {"m meter meters metre metres": 1, "cm": 1e-2, "mm": 1e-3, "in inch": 0.0254},
    "m/s": {"m/s mps": 1, "cm/s": 1e-2, "mm/s": 1e-3},
    "m/s²": {"m/s2 m/s/s mps2": 1, "g": _GRAVITY, "mg": _GRAVITY / 1000},
    "N m": {"nm": 1, "mnm nmm": 1e-3, "ncm": 1e-2, "kgcm kgfcm": _GRAVITY / 100},
    "N": {"n": 1, "kn": 1e3},
}
_FACTORS = {
    unit: {name: factor for names, factor in spellings.items() for name in names.split()}
    for unit, spellings in _SPELLINGS.items()
}
_BRACKETED = re.compile(r"(.+?)\s*[(\[]([^()\[\]]*[^()\[\]\d][^()\[\]]*)[)\]]")
_SEPARATOR = re.compile(r"\s+in\s+|\s*[_/,]\s*|\s+")
_SYMBOLS = str.maketrans({"µ": "u", "μ": "u", "²": "2", "º": "°", "_": "/"})


def split_unit(header: str) -> tuple[str, str | None]:
    """Split `speed (deg/s)`, `time_ms` or `angle / rad` into name and unit. `q[0]` has none."""
    if match := _BRACKETED.fullmatch(header):
        return match[1], match[2].strip()
    for separator in _SEPARATOR.finditer(header, 1):
        if is_unit(header[separator.end() :]):
            return header[: separator.start()], header[separator.end() :]
    return header, None


def is_unit(text: str) -> bool:
    return any(_normalize_unit(text) in factors for factors in _FACTORS.values())


def factor_to(si_unit: str, unit: str) -> float:
    if (factor := _FACTORS[si_unit].get(_normalize_unit(unit))) is None:
        known = join_names([names.split()[0] for names in _SPELLINGS[si_unit]])
        raise InputError(f'"{unit}" is no unit that converts to {si_unit}, as these do: {known}.')
    return factor


@lru_cache(maxsize=1024)
def _normalize_unit(unit: str) -> str:
    plain = unit.casefold().translate(_SYMBOLS).replace("/sec", "/s")
    return re.sub(r"[\s.*·⋅^()\[\]-]", "", plain).replace("/per/", "/")
