"""What ``duplicates`` can be told."""

from pydantic import Field

from exprlake.analyses.settings import AnalysisSettings, Labels
from exprlake.compendium.specimens.tables import MAX_GENES, MIN_CORRELATION, MIN_LEAD


class DuplicatesSettings(AnalysisSettings):
    """The settings of ``duplicates``."""

    min_correlation: float = Field(MIN_CORRELATION, gt=0, le=1)
    """Pairs that correlate this well, once genes are centred within study, are near copies."""
    min_lead: float = Field(MIN_LEAD, gt=0)
    """A pair from two studies stands out if its Fisher z beats that of every rival pair by this much."""
    max_genes: int = Field(MAX_GENES, ge=100)
    """Two studies are compared on at most this many of the genes that they share."""
    compare: Labels = ["tissue", "disease", "sex"]
    """Labels on which the two samples of a pair should agree."""
