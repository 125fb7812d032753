"""What ``scores`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.signatures.tables import SIGNATURE
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

VALUES = result_table(
    "scores_values",
    "Every signature in every sample.",
    SIGNATURE,
    STUDY,
    SAMPLE,
    Column("score", "double", "The score by the method `scoring`; null if too few of the genes are measured."),
    Column("coverage", "float", "The share of the signature's genes that the sample measures."),
)
SIGNATURES = result_table(
    "scores_signatures",
    "The signatures.",
    SIGNATURE,
    Column("rising", "int", "How many of its genes have a positive weight."),
    Column("falling", "int", "How many of its genes have a negative weight."),
    Column("measured", "int", "How many of its genes any selected study measures."),
    Column("samples", "long", "How many samples have a score."),
    Column("unmeasured", "string", "The genes that no selected study measures."),
    Column("opposed", "string", "In an unsigned list, the genes that clearly run against the rest and cancel them."),
)
MEANS = result_table(
    "scores_means",
    "Each signature's mean score by tissue and disease. Platforms differ, so compare with care across studies.",
    SIGNATURE,
    Column("tissue", "string", "The samples' value in `tissue_column`."),
    Column("disease", "string", "The samples' disease."),
    Column("measured_as", "string", "This is `ratios` for two-colour arrays, whose scores stand apart; else `levels`."),
    Column("samples", "long", "How many of them have a score."),
    Column("mean", "double", "Their mean score."),
)
TABLES = (VALUES, SIGNATURES, MEANS)
