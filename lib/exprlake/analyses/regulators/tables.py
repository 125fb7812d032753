"""What ``regulators`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS, GENE_SET
from exprlake.compendium.tables import GENE, SAMPLE, STUDY
from exprlake.lake.schema import Column

STATUS_NODE = 0
TIERS = {"triple": 0.975, "solid": 0.95, "dashed": 0.85}

CLUSTER = Column("cluster", "int", "The cluster's number, from 1.")
ROUND = Column("round", "int", "The round of chaining. Round 1 predicts the subtype.")
GOAL = Column("goal", "string", "What is predicted: the subtype, or a condition of the round before.")

SAMPLES = result_table(
    "regulators_samples",
    "The samples that were used.",
    STUDY,
    SAMPLE,
    Column("in_subtype", "boolean", "Whether the sample is of the subtype."),
)
LEFE = result_table(
    "regulators_lefe",
    "Gene sets by how much a random forest prefers their genes to random ones, best first.",
    Column("rank", "int", "The set's place from 1, by `median_p` and then `median_t`."),
    GENE_SET,
    Column("set_size", "int", "How many of the set's genes are measured."),
    Column(
        "median_p",
        "double",
        "The median over the forests of the p-value against control genes. It is a score, not a p-value.",
    ),
    Column(
        "median_t",
        "double",
        "The median over the forests of Welch's t, of its genes' importances against the controls'.",
    ),
    Column("repeats", "int", "How many forests were grown for the set."),
    Column("q_value", "double", "The false discovery rate, from shuffles of the status within studies."),
    Column("significant", "boolean", "Whether `q_value` passes `fdr`."),
    Column("top_genes", "string", "The set's most important genes."),
)
LEFE_GENES = result_table(
    "regulators_lefe_genes",
    "The genes of each set.",
    GENE_SET,
    GENE,
    Column("rank", "int", "The gene's place within the set, from 1, by importance."),
    Column("importance", "double", "The median standardised drop in out-of-bag accuracy when the gene is shuffled."),
)
RULES = result_table(
    "regulators_rules",
    "Rules that predict the subtype, then rules that predict their conditions.",
    ROUND,
    GOAL,
    Column(
        "rule", "string", "The rule's conditions, on log2 values with each gene brought to one level in all studies."
    ),
    Column("covered", "int", "How many samples meet the rule."),
    Column("correct", "int", "How many of those meet the goal too."),
    Column("confidence", "double", "The chance that a covered sample meets the goal: `(correct + 1) / (covered + 2)`."),
    Column("cv_accuracy", "double", "The balanced accuracy of the goal's rules in five-fold cross-validation."),
)
RULE_EDGES = result_table(
    "regulators_rule_edges",
    "From each gene of a rule to its goal. They are not causal.",
    ROUND,
    Column("gene_a", "string", "The gene that predicts the goal."),
    Column("gene_b", "string", "The gene of the goal; null if the goal is the subtype."),
    GOAL,
    Column("frequency", "double", "The share of bootstrap samples in which the goal's rules have the predictor."),
)
FACTORS = result_table(
    "regulators_factors",
    "Factors with a target among the rules' genes, best first. The universe is the network's measured genes.",
    Column("factor", "string", "The transcription factor, which is the source of the edges."),
    *(column for column in ENRICHMENT_COLUMNS if column != GENE_SET),
    Column("matched_p", "double", "The p-value against random lists of genes with as many regulators."),
    Column("significant", "boolean", "Whether `q_value` and `matched_p` both pass `fdr`."),
)
PATHS = result_table(
    "regulators_paths",
    "All shortest directed paths between the rules' genes, up to `max_edges`.",
    Column("gene_a", "string", "The gene at which the path starts."),
    Column("gene_b", "string", "The gene at which the path ends."),
    Column("path", "array<string>", "The path's nodes in order, both ends included."),
    Column("length", "double", "The sum of its edges' lengths, which are 1 unless the network gives them."),
    Column(
        "sign",
        "int",
        "The product of its edges' signs: 1 activates, -1 represses, and 0 if an edge's sign is unknown or disputed.",
    ),
)
CLUSTERS = result_table(
    "regulators_clusters",
    "Shaved clusters: robust ones by weight of agreement, plain ones in the order found.",
    CLUSTER,
    Column("size", "int", "How many genes the cluster has."),
    Column("r2", "double", "The per cent of its genes' variance that their signed mean holds."),
    Column("gap", "double", "In plain shaving, how far `r2` is above that of shuffled rows."),
    Column("stability", "double", "In robust shaving, the mean share of runs in which two of its genes are together."),
    Column(
        "top_genes", "string", "The genes that follow its score most closely; `(-)` marks one that runs against it."
    ),
)
CLUSTER_GENES = result_table(
    "regulators_cluster_genes",
    "The genes of each cluster.",
    CLUSTER,
    GENE,
    Column("sign", "int", "1 if it is added to the score, -1 if it is subtracted."),
    Column("correlation", "double", "The gene's correlation with the cluster's score, within studies."),
    Column("stability", "double", "In robust shaving, the mean share of runs in which it is with another member."),
)
SCORES = result_table(
    "regulators_scores",
    "Each cluster's signed mean gene.",
    CLUSTER,
    STUDY,
    SAMPLE,
    Column(
        "score",
        "double",
        "The signed mean of ranks (robust) or of residual log2 values (plain), levelled across studies.",
    ),
)
ANNOTATIONS = result_table(
    "regulators_annotations",
    "Gene sets and factors that pass `fdr` in a cluster. The universe is the shaved genes (in the network).",
    CLUSTER,
    Column("source", "string", "Whether the enriched set is a `gene set` or the targets of a `factor`."),
    *ENRICHMENT_COLUMNS,
)
SELECTION = result_table(
    "regulators_selection",
    "How closely each cluster tracks the subtype, closest first. Labels come from expression, so there is no p-value.",
    CLUSTER,
    Column("tau", "double", "Kendall's tau-b between the cluster's score and the status."),
    Column(
        "auc", "double", "The area under the ROC curve, which is under 0.5 for a cluster that is low in the subtype."
    ),
    Column("selected", "boolean", "Whether it is a node of the Bayesian network."),
)
EDGES = result_table(
    "regulators_edges",
    "Pairs of nodes that some replicate's Bayesian network joins, the most frequent first.",
    Column("cluster_a", "int", "The lower-numbered cluster of the pair; 0 is the status."),
    Column("cluster_b", "int", "The higher-numbered cluster of the pair."),
    Column("frequency", "double", "The share of replicates with the edge, either way round."),
    Column("forward", "double", "The share of those in which it runs from a to b. That is not causal."),
    Column("q_value", "double", "The false discovery rate, from networks on independently shuffled nodes."),
    Column(
        "tier",
        "string",
        "The edge is `triple` from 97.5%, `solid` from 95% and `dashed` from 85%. `guards` also needs `fdr`.",
    ),
    Column("shown", "boolean", "Whether it has a tier, and edges with tiers lead from it to the status."),
)
TABLES = (
    *(LEFE, LEFE_GENES, RULES, RULE_EDGES, FACTORS, PATHS),
    *(CLUSTERS, CLUSTER_GENES, SCORES, ANNOTATIONS, SELECTION, EDGES, SAMPLES),
)
