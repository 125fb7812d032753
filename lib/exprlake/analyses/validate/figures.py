"""Figures of ``validate``. Each shows by default the first signature."""

from exprlake.analyses.result import Result
from exprlake.analyses.validate.curves import draw_areas, draw_curves
from exprlake.figures.style import Drawing


def roc(result: Result, signature: str | None = None) -> Drawing:
    """A signature's ROC curve in each of the largest cohorts."""
    return draw_curves(result.frame("auc"), result.frame("scores"), result.facts["sides"], signature)


def areas(result: Result, signature: str | None = None) -> Drawing:
    """A signature's area under that curve in each cohort, with 95% limits."""
    return draw_areas(result.frame("auc"), signature)
