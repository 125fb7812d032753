"""What ``duplicates`` writes."""

from exprlake.analyses.job import result_table
from exprlake.compendium.specimens.tables import PAIR_COLUMNS
from exprlake.lake.schema import Column

PAIRS = result_table(
    "duplicates_pairs",
    "Pairs of samples that seem to be one specimen, surest first.",
    *PAIR_COLUMNS,
    Column("conflicts", "string", "The labels on which the two samples disagree."),
)
TABLES = (PAIRS,)
