"""A diagnosis or a run as one HTML file, which loads nothing from anywhere."""

from adr.report.pages import diagnosis_page, refusal_page, run_page
from adr.report.run import Run

__all__ = ["Run", "diagnosis_page", "refusal_page", "run_page"]
