"""A saved view for MLflow's page, with each range in one chart.

Left to itself MLflow draws low, center and high in three charts with three scales. The format
is the one that its Share button writes; the metrics do not depend on it.
"""

import base64
import json
import re
import zlib
from collections.abc import Sequence

VIEW_TAG = "mlflow.sharedViewState.ranges"
RANGE_PARTS = ("center", "low", "high", "estimate")
FORECAST_PARTS = ("success_rate", "low", "high")
_MAX_CHARTS = 60


def sanitize(name: str) -> str:
    """Replace the characters that MLflow refuses: `actuator.*.delay` is `actuator._.delay`."""
    return re.sub(r"[^\w\-. ]", "_", name)


def range_metric(parameter: str, part: str) -> str:
    return f"range/{sanitize(parameter)}/{part}"


def view_address(experiment_id: str) -> str:
    """Return the view's address, relative to the server's."""
    query = "viewStateShareKey=ranges&compareRunsMode=CHART&workflowType=machine_learning"
    return f"#/experiments/{experiment_id}/runs?{query}"


def saved_view(parameters: Sequence[str]) -> str:
    """Return the value for `VIEW_TAG`."""
    sections = {
        "Ranges": {
            name: [range_metric(name, part) for part in RANGE_PARTS]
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
