"""What ``harmonize`` writes, besides its matrix."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import PLANE
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

POPULATION = Column("population", "string", "The values of `within` that its studies hold.")

POPULATIONS = result_table(
    "harmonize_populations",
    "Each group of studies that was merged, largest first.",
    POPULATION,
    Column("studies", "int", "How many."),
    Column("samples", "int", "How many."),
    Column("level", "string", "`probe` or `gene`."),
    Column("quantiles", "string", "`together`, `each` or `none`."),
    Column("learnt_from", "string", "`all`, or the value of `anchor` whose samples gave the correction."),
    Column("study_share_before", "double", "The share of those samples' variance that lies between studies."),
    Column("study_share_after", "double", "The same, once harmonised."),
)
STUDIES = result_table(
    "harmonize_studies",
    "Each study of the matrix.",
    POPULATION,
    STUDY,
    Column("step", "int", "From 1: its place in XPN's order of merging."),
    Column("samples", "int", "How many."),
    Column("anchors", "int", "How many of them the correction was learnt from."),
    Column("features", "int", "How many it has."),
    Column("shared", "int", "How many of them another study of the population has."),
    Column("constant", "int", "How many do not vary among the anchors, and so are only shifted."),
    Column("sample_clusters", "int", "The fewest that XPN used in its step; null for the study that it began with."),
    Column("fidelity", "double", "The median over features of the correlation of old values with new."),
)
MIXES = result_table(
    "harmonize_mixes",
    "The make-up of the samples that the correction was learnt from, in each study where most have a label.",
    POPULATION,
    STUDY,
    Column("label", "string", "A column of `compare`."),
    Column("value", "string", "One of its values."),
    Column("share", "double", "Of the study's labelled samples."),
)
SCORES = result_table(
    "harmonize_scores",
    "Each population's first two principal components, on up to 2,000 of the features that most of its studies have.",
    POPULATION,
    STUDY,
    SAMPLE,
    Column("stage", "string", "`before` or `after`."),
    *PLANE,
)
TABLES = (POPULATIONS, STUDIES, MIXES, SCORES)
