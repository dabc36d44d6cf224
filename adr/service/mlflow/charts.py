"""A saved view for MLflow's page, with each range in one chart.

Left to itself MLflow draws low, center and high in three charts with three scales. The format
is the one that its Share button writes; the metrics do not depend on it.
"""

import base64
import json
import re
import zlib
from collections import Counter
from collections.abc import Iterable, Sequence

VIEW_TAG = "mlflow.sharedViewState.ranges"
RANGE_PARTS = ("center", "low", "high", "estimate")
FORECAST_PARTS = ("success_rate", "low", "high")
_MAX_CHARTS = 60
_MAX_KEY = 200  # MLflow takes 250 characters, with what stands before and after a name.


def keys_of(names: Iterable[str]) -> dict[str, str]:
    """Give each name a key of its own that MLflow takes: `actuator.*.delay` is `actuator._.delay`.

    Where that would be another's key too, or no valid one, a hash of the name is added.
    """
    plain = {name: re.sub(r"[^\w\-. ]", "_", name)[:_MAX_KEY] for name in names}
    uses = Counter(plain.values())
    return {
        name: f"{key}-{zlib.crc32(name.encode()):08x}"
        if (uses[key] > 1 and key != name) or not key.strip(".")
        else key
        for name, key in plain.items()
    }


def view_address(experiment_id: str) -> str:
    """Return the view's address, relative to the server's."""
    query = "viewStateShareKey=ranges&compareRunsMode=CHART&workflowType=machine_learning"
    return f"#/experiments/{experiment_id}/runs?{query}"


def saved_view(parameters: Sequence[str]) -> str:
    """Return the value for `VIEW_TAG`."""
    keys = keys_of(parameters)
    sections = {
        "Ranges": {
            name: [f"range/{keys[name]}/{part}" for part in RANGE_PARTS]
            for name in parameters[:_MAX_CHARTS]
        },
        "Training": {
            "success": ["success_rate", "success_rate_at_center", "success_rate_over_limits"],
            "success in the ranges": ["success_rate", "success_rate_low", "success_rate_high"],
            "return": ["return"],
            "forecast": [f"forecast/{part}" for part in FORECAST_PARTS],
        },
    }
    view = {
        "runListHidden": True,
        "viewMaximized": True,
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "isReordered": True, "columns": 2}
            for name in sections
        ],
        "compareRunCharts": [
            {
                "uuid": f"{section}/{title}",
                "type": "LINE",
                "metricSectionId": section,
                "metricKey": metrics[0],
                "selectedMetricKeys": metrics,
                "xAxisKey": "step",
                "displayPoints": False,
                "lineSmoothness": 0,
            }
            for section, charts in sections.items()
            for title, metrics in charts.items()
        ],
    }
    return "deflate;" + base64.b64encode(zlib.compress(json.dumps(view).encode())).decode()
