"""What the lake records of repeated specimens."""

from exprlake.compendium.tables import STUDY
from exprlake.lake.schema import Column, Table

MIN_CORRELATION = 0.95
MIN_LEAD = 0.3
MAX_GENES = 8000
"""These three are the rule by which every job's selection finds repeats."""

PAIR_COLUMNS = (
    Column("study_a", "string", "The study with the earlier accession."),
    Column("sample_a", "string", "The sample in that study."),
    Column("study_b", "string", "The other study, or the same one."),
    Column("sample_b", "string", "The sample in the other study."),
    Column("kind", "string", "`identical` values, `near copy`, or `stands out` as the two studies' best match."),
    Column("correlation", "double", "Pearson's correlation, over shared genes centred within study."),
    Column("runner_up", "double", "The best correlation that either has with another sample of the other's study."),
    Column("counted_once", "boolean", "Whether jobs take the two for one specimen, and not for replicates."),
)
PAIRS = Table(
    "specimen_pairs", "Samples that seem to be one specimen, among the studies searched so far.", PAIR_COLUMNS
)
SEARCHED = Table(
    "specimen_searches",
    "The studies that have been searched for repeated specimens. A job adds those that it selects.",
    (STUDY, Column("source", "string", "A hash of the study's values and gene map, and of the method.")),
)
TABLES = (PAIRS, SEARCHED)
