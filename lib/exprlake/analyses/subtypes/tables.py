"""What ``subtypes`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import FEATURE, FEATURE_GENE, PLANE, linkage_columns
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

AGAINST = Column(
    "against", "string", "What the subtype is set against: `the rest`, or the labels that both cohorts have."
)
PAIR = (
    Column("study_a", "string", "The first labelled cohort of the pair, by name."),
    Column("study_b", "string", "The second labelled cohort of the pair."),
    AGAINST,
)
MERGE = Column("merge", "string", "How the two were joined: `median centring`, `XPN`, or `matrix` and its name.")
LABELLED = Column("labelled", "boolean", "Whether its label is the subtype; null if no label of it was used.")

CALLS = result_table(
    "subtypes_calls",
    "Every sample that could be classified. The labelled ones trained the classifier, so their margins flatter it.",
    STUDY,
    SAMPLE,
    Column("called", "boolean", "Whether the sample is called the subtype, which needs a margin above 0."),
    Column(
        "margin", "double", "This is 1 at the subtype's centroid and -1 at its closest rival's; null with no signature."
    ),
    Column("label", "string", "The sample's own value of `subtype_column`."),
    LABELLED,
    Column("features", "int", "How many of the classifier's features it has."),
    Column("pc1", "double", "The first principal component of all samples, on the classifier's features."),
    Column("pc2", "double", "The second principal component of all samples, on the classifier's features."),
)
SIGNATURE = result_table(
    "subtypes_signature",
    "SAM of the subtype against the rest, over all labelled cohorts. One row per feature, strongest first.",
    FEATURE,
    FEATURE_GENE,
    Column("rank", "int", "The feature's place from 1, by the size of `d`."),
    Column("d", "double", "SAM's score, which is above 0 for a feature that is higher in the subtype."),
    Column("expected", "double", "The mean score at its place in the order, over relabellings."),
    Column("difference", "double", "The mean of the subtype less that of the rest, in log2 units."),
    Column("q_value", "double", "The false discovery rate, with false calls counted by `fdr_rule`."),
    Column("selected", "boolean", "Whether `q_value` passes `fdr`, which puts the feature in the signature."),
    Column("classifies", "boolean", "Whether the classifier uses it."),
    Column("cohorts", "int", "In how many labelled cohorts the feature varies."),
    Column("status", "string", "This is `ok`, or `constant` for a feature that has no score."),
)
DELTAS = result_table(
    "subtypes_deltas",
    "SAM's table of thresholds.",
    Column("delta", "double", "How far a score must lie from its expected order statistic."),
    Column("cut_low", "double", "Scores up to this are called; null for none."),
    Column("cut_up", "double", "Scores from this on are called; null for none."),
    Column("called", "int", "How many features this threshold calls."),
    Column("false_median", "double", "The median number of calls in a relabelling, times the share of null features."),
    Column(
        "false_90", "double", "The 90th percentile of the calls in a relabelling, times the share of null features."
    ),
    Column("fdr_median", "double", "The false discovery rate as samr gives it: `false_median` over `called`."),
    Column("fdr_90", "double", "A cautious false discovery rate: `false_90` over `called`."),
    Column("fdr_mean", "double", "The false discovery rate from the mean calls in a relabelling. It is never 0."),
)
EQUIVALENCE = result_table(
    "subtypes_equivalence",
    "The three criteria, for each pair of labelled cohorts and each way of joining them.",
    *PAIR,
    MERGE,
    Column("equivalent", "boolean", "Whether all three criteria hold."),
    Column("clusters", "boolean", "Criterion 1: the subtype's samples cluster together."),
    Column("overlaps", "boolean", "Criterion 2: the signatures overlap."),
    Column("predicts", "boolean", "Criterion 3: each cohort predicts the other. It never sees joined values."),
    Column("features", "int", "How many features vary in both cohorts."),
    Column("recall_a", "double", "The share of the first cohort's subtype in the tree's best node."),
    Column("recall_b", "double", "The share of the second cohort's subtype in the tree's best node."),
    Column("precision", "double", "The share of that node that has the subtype."),
    Column("separation", "double", "Fasano and Franceschini's D, subtype against rest, on two components."),
    Column("separation_p", "double", "The p-value of `separation`, by relabelling within cohorts."),
    Column("separation_formula_p", "double", "The p-value of `separation`, by the large-sample formula."),
    Column("cohort_p", "double", "The same test of cohort against cohort; small where they still differ."),
    Column("top", "int", "How many of each cohort's strongest features are compared."),
    Column("overlap", "int", "How many features are in both cohorts' lists."),
    Column("same_sign", "int", "How many of the shared features change the same way in both."),
    Column("leading", "string", "The genes of the strongest shared features that are higher in the subtype."),
    Column("overlap_p", "double", "The p-value of `overlap`, by relabelling both cohorts."),
    Column("overlap_formula_p", "double", "The hypergeometric p-value of `overlap`, as if features were independent."),
)
PREDICTIONS = result_table(
    "subtypes_predictions",
    "Each labelled cohort predicted from each other one, both as ingested and centred alone.",
    Column("trained_on", "string", "The cohort that gave the signature and the centroids."),
    Column("tested_on", "string", "The cohort that was predicted."),
    AGAINST,
    Column("auc", "double", "The area under the ROC curve."),
    Column("balanced_accuracy", "double", "The mean of sensitivity and specificity, at a margin of 0."),
    Column("p_value", "double", "The p-value of `auc`, by relabelling the tested cohort."),
    Column("training_p", "double", "The signature's p-value, by relabelling the training cohort and training again."),
)
JOINT = result_table(
    "subtypes_joint",
    "The samples of each joined pair, in the order of the leaves' numbers in `subtypes_trees`.",
    *PAIR,
    MERGE,
    STUDY,
    SAMPLE,
    LABELLED,
    Column("in_node", "boolean", "Whether it is in the node that best matches the subtype."),
    *PLANE,
    Column("cross_margin", "double", "Its margin by the other cohort's classifier."),
)
TREES = result_table(
    "subtypes_trees",
    "Each joined pair's average-linkage tree, as the rows of a SciPy linkage.",
    *PAIR,
    MERGE,
    *linkage_columns("The mean Euclidean distance between the two."),
)
TABLES = (CALLS, SIGNATURE, DELTAS, EQUIVALENCE, PREDICTIONS, JOINT, TREES)
