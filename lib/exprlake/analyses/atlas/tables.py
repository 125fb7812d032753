"""What ``atlas`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS, FEATURE, FEATURE_GENE, linkage_columns
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

COMPONENT = Column("component", "int", "The component's number, from 1 for the largest.")
GROUP = Column("group_name", "string", "The group's labels, joined by `; `.")
SCOPE = Column("scope", "string", "`all`, or `subset` for the samples that meet that setting.")
COUNT = Column("features", "int", "How many of the most variable features were used.")

COMPONENTS = result_table(
    "atlas_components",
    "The principal components, largest first.",
    COMPONENT,
    Column("variance", "double", "The variance of its scores, in squared log2 units."),
    Column("variance_explained", "double", "That variance as a share of the total."),
)
SCORES = result_table(
    "atlas_scores",
    "Each sample's place on each component.",
    STUDY,
    SAMPLE,
    COMPONENT,
    Column("score", "double", "The sum over features of the loading times the value less its mean."),
)
LOADINGS = result_table(
    "atlas_loadings",
    "Each feature's weight in each component.",
    FEATURE,
    COMPONENT,
    Column("loading", "double", "A component's loadings have length 1, and the largest is positive."),
)
FEATURES = result_table(
    "atlas_features",
    "The features that were used, after any normalisation and correction.",
    FEATURE,
    FEATURE_GENE,
    Column("mean", "double", "The mean over all samples; null if it was never measured."),
    Column("variance", "double", "The variance over all samples, with gaps filled."),
    Column("missing", "int", "The number of samples in which it was not measured."),
)
TARGET = result_table(
    "atlas_target",
    "The distribution to which samples were normalised. Empty if they were not.",
    Column("position", "int", "The rank, from 0 for the lowest value."),
    Column("value", "double", "The value that every sample was given at this rank."),
)
SAMPLES = result_table(
    "atlas_samples",
    "The samples that were used.",
    STUDY,
    SAMPLE,
    Column("group_name", "string", "Its biological group, however small; null if it has none of the labels."),
)
ANNOTATIONS = result_table(
    "atlas_annotations",
    "What each component owes to study and to each label, among the samples that have the label.",
    COMPONENT,
    Column("annotation", "string", "`study`, or a column of `samples`."),
    Column("levels", "int", "The number of its levels. Numbers are put in up to eight bins."),
    Column("samples", "int", "The number of samples that have the label."),
    Column("share", "double", "The share of the component's variance that lies between the levels."),
    Column("adjusted_share", "double", "That share, less what so many levels would take by chance."),
    Column("within_study", "double", "The share that the label adds once study is known."),
    Column("study_within", "double", "The share that study adds once the label is known."),
)
GROUPS = result_table(
    "atlas_groups",
    "The groups that were clustered.",
    SCOPE,
    Column("node", "int", "Its number in the scope's trees, from 0."),
    GROUP,
    Column("samples", "int", "The number of samples in the group."),
    Column("studies", "int", "The number of studies that they come from."),
)
SIMILARITY = result_table(
    "atlas_similarity",
    "Each pair of groups once, and each group with itself.",
    SCOPE,
    COUNT,
    Column("group_a", "string", "The group that comes first by name."),
    Column("group_b", "string", "The other group."),
    Column("similarity", "double", "The mean Pearson correlation between a sample of one and another of the other."),
)
TREES = result_table(
    "atlas_trees",
    "The merges of average linkage, in SciPy's order.",
    SCOPE,
    COUNT,
    Column("node", "int", "The merge's number, which follows those of the groups."),
    *linkage_columns("1 minus the mean similarity of the two."),
)
AGREEMENT = result_table(
    "atlas_agreement",
    "How well the trees on different numbers of features agree.",
    SCOPE,
    Column("features_a", "int", "The larger number of features."),
    Column("features_b", "int", "The smaller number of features."),
    Column("correlation", "double", "The correlation of the two trees' cophenetic distances."),
)
CLUSTERS = result_table(
    "atlas_clusters",
    "The most variable features, in the order of their tree.",
    FEATURE,
    FEATURE_GENE,
    Column("cluster", "int", "The cluster's number, from 1; null for a feature on too small a branch."),
    Column("highest_in", "string", "The group in which its cluster is highest."),
    Column("lowest_in", "string", "The group in which its cluster is lowest."),
)
GROUP_MEANS = result_table(
    "atlas_group_means",
    "Those features in each group.",
    FEATURE,
    GROUP,
    Column("mean", "double", "The group's mean, in log2 units."),
)
ENRICHMENT = result_table(
    "atlas_enrichment",
    "Gene sets with p up to 0.05 in a cluster. The universe is the genes of all the features in `atlas_clusters`.",
    Column("cluster", "int", "The cluster's number, from 1."),
    *(column for column in ENRICHMENT_COLUMNS if column.name != "q_value"),
    Column("q_value", "double", "The false discovery rate by Benjamini-Hochberg, over all sets in all clusters."),
)
PROFILES = result_table(
    "atlas_profiles",
    "The mean profiles from which gaps, batch effects and tissues are learnt. `project` reads them.",
    STUDY,
    Column("kind", "string", "The labels named by `replicates`, joined by `; `; null if the first is unknown."),
    Column("tissue", "string", "The first of those labels."),
    Column("samples", "int", "The number of samples that were averaged."),
    Column("means", "array<float>", "The mean of each row of `atlas_features`, before normalisation; NaN for a gap."),
)
VALIDATION = result_table(
    "atlas_validation",
    "How each study's tissues were called from the profiles of the other studies alone.",
    STUDY,
    Column("tissue", "string", "The samples' own label."),
    Column("replicated", "boolean", "Whether another study has this tissue. If none does, the samples should be far."),
    Column("samples", "int", "The number of samples that were called."),
    Column("accuracy", "double", "The share of them that were called as their own tissue."),
    Column("far", "double", "The share of them that were flagged as far from every tissue."),
    Column("most_called", "string", "The tissue that they were most often called."),
)
TABLES = (
    *(COMPONENTS, SCORES, LOADINGS, FEATURES, TARGET, SAMPLES, ANNOTATIONS, PROFILES, VALIDATION),
    *(GROUPS, SIMILARITY, TREES, AGREEMENT, CLUSTERS, GROUP_MEANS, ENRICHMENT),
)
