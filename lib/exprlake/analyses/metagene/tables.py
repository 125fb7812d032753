"""The scores that ``metagene`` writes, and what the tables of its derivation and of its validation share."""

from exprlake.analyses.job import result_table
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

DERIVED = "metagene"
"""The name of the derived signature, and of the ranking over all cohorts."""

COHORT = Column("cohort", "string", "The study, with the tumour type if it has several.")
SIGNATURE = Column("signature", "string", f"`{DERIVED}`, or a set of `signatures`.")
COVERAGE = Column("coverage", "double", "The share of the signature's genes that the cohort measures.")

SCORES = result_table(
    "metagene_scores",
    "Every signature in every sample of the run's cohorts.",
    SIGNATURE,
    COHORT,
    STUDY,
    SAMPLE,
    Column("level", "double", "The median over the signature's genes; null under `min_coverage`."),
    Column("score", "double", "Its rank in the cohort, from 0 to 1."),
    COVERAGE,
)
