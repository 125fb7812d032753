"""The table that turns a count study's stored values back into counts."""

from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column, Table

LIBRARIES = Table(
    "libraries",
    "One row per sample of each study of read counts. A count above zero is stored in `expression` as "
    "`log2((count + 0.5) / (library_size * tmm_factor + 1) * 1e6)`.",
    (
        STUDY,
        SAMPLE,
        Column("library_size", "double", "The sum of the sample's counts."),
        Column("tmm_factor", "double", "The sample's TMM normalisation factor among the samples of its study."),
        Column("zero_value", "float", "The value that stands for a count of zero throughout the study."),
        Column("whole_counts", "boolean", "This is true if all of the sample's counts are whole numbers."),
        Column("large_features", "array<string>", "These features have counts too large for a stored float to fix."),
        Column("large_counts", "array<double>", "These are the counts of `large_features`."),
    ),
)
TABLES = (LIBRARIES,)
