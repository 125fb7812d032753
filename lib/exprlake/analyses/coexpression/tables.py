"""What ``coexpression`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS, TISSUE
from exprlake.compendium.tables import GENE, STUDY
from exprlake.lake.schema import Column

PAIR = (
    Column("gene_a", "string", "The gene that sorts first."),
    Column("gene_b", "string", "The other gene."),
)
MODULE = Column("module", "int", "The module's number, from 1: the leading ones first, and then by size.")
CLUSTER = Column("cluster", "int", "The cluster, from 1. The modules of a cluster switch on in the same datasets.")
DATASET = Column("dataset", "string", "The dataset, named by its study, tissue and side.")
UNIT = (
    Column("kind", "string", "Whether the row is of a `module` or a `cluster`."),
    Column("number", "int", "The module's or cluster's number."),
)
DIAMETER = Column("diameter", "double", "For `rank-sum`, the largest distance between the profiles of two edges.")
SCORE = Column("score", "double", "For `rank-sum`, how far in log2 the diameter lies below that expected for the size.")
DIFFERENCE = Column(
    "difference",
    "double",
    "Case less control on Fisher's scale, within strata, with every dataset's background brought to one width.",
)
SIDES = (
    Column("case_correlation", "double", "The mean correlation, as measured, in the case datasets that were compared."),
    Column("control_correlation", "double", "The mean correlation in the control datasets that were compared."),
)
EDGE = Column("edge", "string", "`gained` or `lost` if the pair is itself an edge, and otherwise null.")

EDGES = result_table(
    "coexpression_edges",
    "The pairs whose correlation differs between the sides, best first.",
    *PAIR,
    Column("direction", "string", "Whether the correlation is `gained` or `lost` in the case datasets."),
    *SIDES,
    DIFFERENCE,
    Column("p_value", "double", "The two-sided p-value of the test between the sides."),
    Column("q_value", "double", "The least false discovery rate at which the pair is an edge."),
    Column("measured_p", "double", "For `rank-sum`, the p-value of the correlations as measured."),
    Column("rms", "double", "The root mean square of its comparable correlation over the case datasets."),
    Column("case_mean", "double", "Its mean comparable correlation in the case datasets."),
    Column("control_mean", "double", "Its mean comparable correlation in the control datasets."),
    Column("case_datasets", "int", "The number of case datasets in which it has a correlation."),
    Column("control_datasets", "int", "The number of control datasets in which it has a correlation."),
    Column("module", "int", "The module that holds the pair, if any."),
)
PROFILES = result_table(
    "coexpression_profiles",
    "Each edge, and each module's strongest pairs, in every dataset. The arrays follow `position` in "
    "`coexpression_datasets`, with NaN for no value.",
    *PAIR,
    Column("drawn", "boolean", "Whether it is one of the strongest pairs of a module, which its figure shows."),
    Column("correlations", "array<float>", "The correlations as measured."),
    Column("profile", "array<float>", "The correlations made comparable between datasets."),
)
CORRELATES = result_table(
    "coexpression_correlates",
    "The ten best correlates of every scanned gene.",
    GENE,
    Column("rank", "int", "The partner's place in the gene's list, from 1."),
    Column("partner", "string", "The other gene."),
    Column("correlation", "double", "Their weighted mean correlation: in all datasets, or for `rank-sum` the cases."),
    Column("datasets", "int", "The number of datasets in that mean."),
    EDGE,
)
MODULES = result_table(
    "coexpression_modules",
    "The strong pairs that make up each module, strongest first.",
    MODULE,
    CLUSTER,
    *PAIR,
    Column("correlation", "double", "Their weighted mean correlation: in all datasets, or for `rank-sum` the cases."),
    EDGE,
)
MEMBERS = result_table(
    "coexpression_members",
    "The genes of each module, most central first.",
    MODULE,
    GENE,
    Column("rank", "int", "The gene's place in the module, from 1."),
    Column("connectivity", "double", "Its mean correlation with the module's other genes, counting weak pairs as 0."),
    Column("edges", "int", "The number of its edges within the module."),
)
OVERVIEW = result_table(
    "coexpression_overview",
    "One row for each module.",
    MODULE,
    Column("name", "string", "Its gene set if one is enriched, and otherwise its most central genes."),
    Column("leading", "boolean", "Whether it is on the short list of large, stable and distinct modules."),
    Column("stability", "double", "The share of resamples, each without a fifth of the studies, in which it returns."),
    Column("direction", "string", "Whether its co-expression is `gained` or `lost` in the case datasets."),
    *SIDES,
    DIFFERENCE,
    Column("p_value", "double", "For `meta-analysis`, the two-sided p-value of the test of the whole module."),
    Column("q_value", "double", "The Benjamini-Hochberg q-value among all gene communities that were tested."),
    Column("genes", "int", "The number of its genes."),
    Column("pairs", "int", "The number of its strong pairs."),
    Column("edges", "int", "The number of those pairs that are edges on their own."),
    Column("gained", "int", "The number of those edges that are gained in the case datasets."),
    Column("members", "string", "Its genes, most central first."),
    CLUSTER,
    DIAMETER,
    SCORE,
    Column("active_cases", "int", "The number of case datasets in which it is active."),
    Column("active_controls", "int", "The number of control datasets in which it is active."),
    Column("correlation", "double", "The mean correlation of all its gene pairs in its active case datasets."),
    Column("gene_set", "string", "Its most enriched gene set, if that has a q-value of 0.05 or less."),
    Column("regulator", "string", "The factor whose targets are most enriched, at a q-value of 0.05 or less."),
)
COMPONENTS = result_table(
    "coexpression_components",
    "For `rank-sum`, the connected components along the second-order tree, from which modules are chosen.",
    Column("edges", "int", "The number of its edges."),
    DIAMETER,
    SCORE,
    Column("module", "int", "The module that it is, if any."),
)
LINKS = result_table(
    "coexpression_links",
    "Pairs of modules in one cluster, among the largest.",
    CLUSTER,
    Column("module_a", "int", "The module with the lower number."),
    Column("module_b", "int", "The other module."),
    Column("correlation", "double", "The mean between their genes, in the case datasets where the cluster is active."),
)
ACTIVITY = result_table(
    "coexpression_activity",
    "Each module and cluster in each dataset that measures a tenth of its pairs, and three or more.",
    *UNIT,
    DATASET,
    Column("edges", "int", "The number of its pairs that are measured."),
    Column("activity", "double", "Their mean correlation, each with its usual sign."),
    Column("active", "boolean", "Whether that exceeds `min_activity`."),
)
SPECIFICITY = result_table(
    "coexpression_specificity",
    "Activity in the case datasets of one tissue or subtype against the other case datasets.",
    *UNIT,
    Column("category", "string", "A column of `group_by`."),
    Column("annotation", "string", "The value of that column."),
    Column("datasets", "int", "The number of case datasets with that value."),
    Column("activity", "double", "The mean activity in those datasets."),
    Column("other_activity", "double", "The mean activity in the other case datasets."),
    Column("p_value", "double", "The p-value of Student's two-sided t test."),
    Column("q_value", "double", "The Benjamini-Hochberg q-value, over the tests of all modules or of all clusters."),
)
GENES = result_table(
    "coexpression_genes",
    "The genes that have an edge, most connected first.",
    GENE,
    Column("degree", "int", "The number of its edges."),
    Column("gained", "int", "The number of those that are gained in the case datasets."),
    Column("hub", "boolean", "Whether it reaches `hub_degree`."),
    Column("module", "int", "The first module that has it, if any."),
)
ENRICHMENT = result_table(
    "coexpression_enrichment",
    "Sets with two genes or more in a module and p under 0.01. The universe is the genes that were scanned.",
    MODULE,
    Column("source", "string", "Whether the set is from `gene sets`, `targets` or `motifs`."),
    *ENRICHMENT_COLUMNS,
)
PREDICTIONS = result_table(
    "coexpression_predictions",
    "For genes with four neighbours or more, the three sets most enriched among those, at a q-value of 0.05.",
    GENE,
    Column("known", "boolean", "Whether the gene is in the set already; if not, the row predicts a function."),
    *ENRICHMENT_COLUMNS,
)
TARGETS = result_table(
    "coexpression_targets",
    "The targets found by scanning promoters.",
    Column("motif", "string", "The name of the matrix."),
    GENE,
    Column("sites", "int", "How many of the matrix's best sites its promoters hold."),
)
DATASETS = result_table(
    "coexpression_datasets",
    "The datasets, cases first.",
    DATASET,
    Column("position", "int", "Its place, from 0, in the arrays of `coexpression_profiles`."),
    STUDY,
    TISSUE,
    Column("side", "string", "Its level of the contrast."),
    Column("is_case", "boolean", "Whether that is the case level."),
    Column("stratum", "string", "The study or tissue within which it is compared; null if that lacks the other side."),
    Column("samples", "int", "The number of its samples."),
    Column("genes", "int", "The number of scanned genes that have correlations in it."),
    Column("constant", "int", "The number that have none, as most of their values are equal or at a floor."),
    Column("sparse", "int", "The number that have none, as too many of their values are missing."),
    Column("z_mean", "double", "The mean of Fisher's z, times the root of n - 3, over its gene pairs."),
    Column("z_sd", "double", "The SD of the same, which is 1 if all genes are independent."),
    Column("width", "double", "The width of its background of correlations, which is 0.19 for independent genes."),
)
TABLES = (
    *(OVERVIEW, MEMBERS, MODULES, EDGES, PROFILES, CORRELATES, COMPONENTS, LINKS, ACTIVITY, SPECIFICITY),
    *(GENES, ENRICHMENT, PREDICTIONS, TARGETS, DATASETS),
)
