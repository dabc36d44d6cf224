"""The only module that imports Matplotlib. That is slow, so import this late."""

import io
import logging
import os
import tempfile

# On busy cores it would announce the making of its font cache.
logging.getLogger("matplotlib.font_manager").setLevel(logging.ERROR)

# Matplotlib would otherwise write its font cache into the user's home, and draw in their style.
with tempfile.TemporaryDirectory(prefix="adr-") as _settings:
    os.environ.setdefault("MPLCONFIGDIR", _settings)
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    if os.environ["MPLCONFIGDIR"] == _settings:
        del os.environ["MPLCONFIGDIR"]

__all__ = ["BLUE", "GRAY", "ORANGE", "RED", "Axes", "Figure", "png"]

BLUE, ORANGE, RED, GRAY = "#2a6fb0", "#d9820b", "#c62828", "#6d6d6d"


def png(figure: Figure) -> bytes:
    """Render a figure, with one legend for all its axes."""
    legend: dict[str, Artist] = {}
    for axes in figure.axes:
        handles, labels = axes.get_legend_handles_labels()
        legend.update(zip(labels, handles, strict=True))
    if legend:
        figure.legend(
            list(legend.values()), list(legend), loc="outside upper center", ncols=6, frameon=False
        )
    content = io.BytesIO()
    figure.savefig(content, format="png", dpi=100)
    return content.getvalue()
