"""Figures of ``survival``. Each shows by default the first signature."""

from exprlake.analyses.result import Result
from exprlake.analyses.signatures.describe import HazardReport
from exprlake.figures.style import Drawing


def forest(result: Result, signature: str | None = None) -> Drawing:
    """A signature's hazard ratio in each cohort and pooled, alone and adjusted."""
    return HazardReport.of(result).forest(signature)


def kaplan_meier(result: Result, signature: str | None = None, cohort: str | None = None) -> Drawing:
    """Survival above and below the median score: in one cohort, or in the tumour type with the most events."""
    return HazardReport.of(result).kaplan_meier(signature, cohort)
