"""What ``discover`` writes."""

from exprlake.analyses.job import result_table
from exprlake.compendium.tables import GENE, SAMPLE, STUDY
from exprlake.lake.schema import Column

SUBTYPE = Column("subtype", "string", "The subtype's name: `S1`, `S2` and so on, the commonest of a tissue first.")
TISSUE = Column("tissue", "string", "The tissue within which subtypes were sought.")
COHORT = Column(
    "cohort", "string", "A study's samples of one tissue, or a random half of them if no tissue has two studies."
)

SUBTYPES = result_table(
    "discover_subtypes",
    "One row for each subtype that replicated.",
    SUBTYPE,
    TISSUE,
    Column("samples", "int", "How many samples were called as it."),
    Column("cohorts", "int", "In how many cohorts it was found by clustering."),
    Column("found_in", "string", "The names of those cohorts."),
    Column("higher", "string", "Its ten strongest markers that are higher than in the tissue's other samples."),
    Column("lower", "string", "Its ten strongest markers that are lower."),
)
CALLS = result_table(
    "discover_calls",
    "Each sample's subtype, by the nearest centroid. Other jobs take these as a label through `--discovered`.",
    STUDY,
    SAMPLE,
    Column("subtype", "string", "The subtype called; null for a sample that lies between two, with a small `margin`."),
    Column("nearest", "string", "The nearest subtype. Where a tissue has only one, its other samples are `other`."),
    TISSUE,
    Column("margin", "double", "How sure the call is: 1 at the subtype's centroid, and 0 halfway to the next."),
    Column("cluster", "int", "The sample's cluster within its own cohort; null if that has none."),
    Column("stability", "double", "The share of resamples that kept it with its cluster, at the least stable split."),
)
SCORES = result_table(
    "discover_scores",
    "How like each subtype of its tissue each sample is.",
    STUDY,
    SAMPLE,
    SUBTYPE,
    Column("score", "double", "About 1 at the subtype's centroid, and 0 at the mean of the cohorts that have it."),
)
MARKERS = result_table(
    "discover_markers",
    "The genes that best set each subtype apart, in the same direction in every cohort that has it.",
    SUBTYPE,
    GENE,
    Column("effect", "double", "The subtype's mean less that of other samples, in the cohorts' standard deviations."),
    Column("cohorts", "int", "In how many of the subtype's cohorts the gene was measured."),
)
COHORTS = result_table(
    "discover_cohorts",
    "Each cohort that was clustered, and whether it is more than one population.",
    COHORT,
    STUDY,
    TISSUE,
    Column("samples", "int", "How many samples were clustered: one for each patient, and at most 1,000."),
    Column("clusters", "int", "How many clusters it has; 1 if its `q_value` does not pass."),
    Column("separation", "double", "The share of variance between the sides of its best split. A Gaussian has 0.64."),
    Column("p_value", "double", "Of the hypothesis that the cohort is one Gaussian population."),
    Column("q_value", "double", "The p-value adjusted over the tissue's cohorts, by Benjamini and Hochberg."),
)
MATCHES = result_table(
    "discover_matches",
    "Clusters of two cohorts that are each other's best match, and the three criteria of equivalence.",
    COHORT._replace(name="cohort_a"),
    Column("cluster_a", "int", "The cluster in the first cohort."),
    Column("cohort_b", "string", "The second cohort."),
    Column("cluster_b", "int", "The cluster in the second cohort."),
    TISSUE,
    Column("correlation", "double", "The correlation of the two clusters' centroids, over shared genes."),
    Column("clusters", "boolean", "Whether they fall together, apart from the rest, when the cohorts are joined."),
    Column("overlaps", "boolean", "Whether their signatures share more genes than under relabelling."),
    Column("predicts", "boolean", "Whether each one's signature picks out the other."),
    Column("equivalent", "boolean", "Whether all three criteria hold."),
    SUBTYPE._replace(description="The subtype to which both belong, if any."),
)
LABELS = result_table(
    "discover_labels",
    "Ties between each subtype and each label, compared within cohorts.",
    SUBTYPE,
    Column("label", "string", "A numeric label, or one value of another, such as `sex = female`."),
    Column("auc", "double", "The chance that a sample of the subtype has more of the label than another has."),
    Column("inside", "double", "The label's mean in the subtype; for a value, the share of samples that have it."),
    Column("outside", "double", "The label's mean in the tissue's other samples."),
    Column("samples", "int", "How many samples have the label, in cohorts that have both sides."),
    Column("p_value", "double", "Of van Elteren's rank test, stratified by cohort."),
    Column("q_value", "double", "The p-value adjusted over this table, by Benjamini and Hochberg."),
)
SURVIVAL = result_table(
    "discover_survival",
    "Each subtype against the tissue's other samples, by unadjusted Cox models pooled over cohorts.",
    SUBTYPE,
    Column("endpoint", "string", "What an event means in these cohorts. Unlike end points are not pooled."),
    Column("hazard_ratio", "double", "Above 1, the subtype has its events sooner."),
    Column("lower", "double", "The lower 95% limit."),
    Column("upper", "double", "The upper 95% limit."),
    Column("p_value", "double", "Of the random-effects test."),
    Column("cohorts", "int", "How many cohorts gave an estimate."),
    Column("events", "int", "How many events they have."),
)
TABLES = (SUBTYPES, CALLS, SCORES, MARKERS, COHORTS, MATCHES, LABELS, SURVIVAL)
