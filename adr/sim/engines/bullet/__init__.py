"""PyBullet, and what it takes to give each robot of one world physics of its own."""

import os
import sys
from pathlib import Path

# The import prints its build time from C, so stderr's descriptor is pointed elsewhere meanwhile.
sys.stderr.flush()
_stderr = os.dup(2)
try:
    with Path(os.devnull).open("w") as _sink:
        os.dup2(_sink.fileno(), 2)
    import pybullet
finally:
    os.dup2(_stderr, 2)
    os.close(_stderr)

__all__ = ["pybullet"]
