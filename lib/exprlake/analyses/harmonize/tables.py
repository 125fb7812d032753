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
    Column("studies", "int", "The number of its studies."),
    Column("samples", "int", "The number of its samples."),
    Column("level", "string", "Whether its features are a `probe` or a `gene` each."),
    Column("quantiles", "string", "Whether quantiles were normalised `together`, in `each` study, or in `none`."),
    Column("learnt_from", "string", "The value of `anchor` whose samples gave the correction, or `all`."),
    Column("protected", "string", "The labels whose effects were kept, if any."),
    Column("lifted", "int", "The number of its studies of ratios that took the other studies' levels."),
    Column("study_share_before", "double", "The share of those samples' variance that lies between studies."),
    Column("study_share_after", "double", "That share once harmonised, which includes real differences of make-up."),
)
STUDIES = result_table(
    "harmonize_studies",
    "Each study of the matrix.",
    POPULATION,
    STUDY,
    Column("step", "int", "Its place, from 1, in XPN's order of merging."),
    Column("samples", "int", "The number of its samples."),
    Column("anchors", "int", "The number of samples that the correction was learnt from."),
    Column("features", "int", "The number of its features."),
    Column("shared", "int", "The number that another study has too; the rest are left as they were."),
    Column("constant", "int", "The number that do not vary among the anchors, and so are only shifted."),
    Column("sample_clusters", "int", "The fewest clusters that XPN used in its step; null for the first study."),
    Column("fidelity", "double", "The median over features of the correlation of old values with new."),
)
MIXES = result_table(
    "harmonize_mixes",
    "The make-up of the samples that the correction was learnt from, in each study where most have a label.",
    POPULATION,
    STUDY,
    Column("label", "string", "A column of `compare` or `protect`."),
    Column("value", "string", "One of its values."),
    Column("share", "double", "The share of the study's labelled anchors that have it."),
)
SCORES = result_table(
    "harmonize_scores",
    "Each population's first two principal components, on up to 2,000 of the features that most of its studies have.",
    POPULATION,
    STUDY,
    SAMPLE,
    Column("stage", "string", "Whether the row is from `before` or `after` harmonising."),
    *PLANE,
)
TABLES = (POPULATIONS, STUDIES, MIXES, SCORES)
