"""Where tests find the files of the checkout."""

from pathlib import Path

CHECKOUT = Path(__file__).parents[2]
FORMATS = CHECKOUT / "tests/formats"
