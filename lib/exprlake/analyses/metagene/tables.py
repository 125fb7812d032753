"""What ``metagene`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS
from exprlake.analyses.signatures.tables import COHORT, COUNTS, FIT, RATIO, hazard_tables
from exprlake.compendium.tables import GENE, STUDY
from exprlake.lake.schema import Column

DERIVED = "metagene"
"""The name of the derived signature, and of the ranking over all cohorts."""

TYPE = Column("tumour_type", "string", "The tumour type.")
FEATURE = Column("feature", "string", "The gene again, or at probe level the probe.")
SIGN = Column("sign", "double", "From 1, if the seeds relate alike to the genes they share, to -1; null for none.")
RANGE = (
    Column("cohorts", "int", "How many cohorts measure the gene."),
    Column("lowest", "double", "Its lowest excess correlation, or `mean_rank`, in any of them."),
    Column("highest", "double", "Its highest in any of them."),
)
SIZE = Column("size", "int", "How many top genes are used.")

GENES = result_table(
    "metagene_genes",
    "The ranking over all tumour types, best first.",
    GENE,
    Column("rank", "int", "Its place in the ranking, from 1."),
    Column(
        "score", "double", "Its `excess` in units of what random seeds give it, or its product of meta-connectivity."
    ),
    Column("excess", "double", "Its pooled mean correlation with the seeds, less that with all genes."),
    Column("p_value", "double", "How often random seeds, or sampling error, give any gene such a score."),
    Column("selected", "boolean", "Whether it is in the signature."),
    Column("seed", "boolean", "Whether it is a seed."),
    FEATURE,
    Column("connectivity", "double", "Its mean connectivity in the cohorts that have a network."),
    Column("sign", "int", "This is 1 if it mostly rises with the seeds, and -1 if it falls."),
    Column("connected_types", "int", "In how many tumour types it follows the seeds."),
    Column("hub_cohorts", "int", "In how many cohorts' networks it is a hub."),
    *RANGE,
)
TYPES = result_table(
    "metagene_types",
    "The ranking within each tumour type.",
    TYPE,
    GENE,
    FEATURE,
    Column("meta_connectivity", "double", "The weighted mean of its excess correlation, or of its `mean_rank`."),
    *RANGE,
)
PROFILES = result_table(
    "metagene_profiles",
    "The 100 top genes in each of the largest cohorts.",
    COHORT,
    GENE,
    Column("value", "double", "Its excess correlation, or its `mean_rank`."),
)
COHORTS = result_table(
    "metagene_cohorts",
    "The cohorts of the derivation. The last four columns are null for one with no network.",
    COHORT,
    STUDY,
    TYPE,
    Column("samples", "int", "How many samples were correlated."),
    Column("features", "int", "How many features vary and have few enough gaps."),
    Column("filled", "long", "How many missing values became their feature's median."),
    Column("missing_seeds", "string", "The seeds that are absent or constant."),
    Column("status", "string", "This is `ok`; or, for a cohort that is not used, `too_few_seeds` or `no_connections`."),
    Column("threshold", "double", "The squared correlation that a link to a seed exceeds."),
    Column("connected", "int", "How many features have a link to a seed."),
    Column("shared", "double", "The seeds' mean shared neighbourhood."),
    Column("shared_p", "double", "How often random seeds share as much."),
)
CONNECTIVITY = result_table(
    "metagene_connectivity",
    "Every feature of each network. Limits are 2.5 and 97.5 percentiles of the bootstrap, for connected features.",
    COHORT,
    GENE,
    FEATURE,
    Column("connectivity", "double", "Its mean membership of the seeds' neighbourhoods."),
    Column("lower", "double", "The lower limit of its connectivity."),
    Column("upper", "double", "The upper limit of its connectivity."),
    Column("sign", "int", "This is 1 if it rises with the seeds, -1 if it falls, and 0 if it is not connected."),
    Column("rank", "double", "The rank of its connectivity, from 0 for the lowest to 1."),
    Column("mean_rank", "double", "The mean of that rank over the bootstrap."),
    Column("rank_variance", "double", "The variance of that rank over the bootstrap."),
    Column("rank_lower", "double", "The lower limit of that rank."),
    Column("rank_upper", "double", "The upper limit of that rank."),
    Column("p_value", "double", "How often random seeds give it as much connectivity."),
    Column("q_value", "double", "The false discovery rate by Benjamini and Hochberg, within the cohort."),
)
MEMBERS = result_table(
    "metagene_members",
    "The links of each network.",
    COHORT,
    Column("seed", "string", "The seed."),
    GENE,
    FEATURE,
    Column("correlation", "double", "Spearman's correlation of the two."),
    Column("membership", "double", "The link's strength."),
)
PAIRS = result_table(
    "metagene_pairs",
    "Each pair of seeds in each network.",
    COHORT,
    Column("gene_a", "string", "One seed."),
    Column("gene_b", "string", "The other seed."),
    Column("shared", "double", "Their shared neighbourhood: the weighted Jaccard index of their members."),
    Column("mean", "double", "Its mean over the bootstrap."),
    Column("lower", "double", "Its 2.5 percentile over the bootstrap."),
    Column("upper", "double", "Its 97.5 percentile over the bootstrap."),
    SIGN,
)
SEEDS = result_table(
    "metagene_seeds",
    "How well each seed fits the others in each network.",
    COHORT,
    GENE,
    Column("members", "int", "How many features are in its neighbourhood."),
    Column("shared", "double", "Its mean shared neighbourhood with the other seeds."),
    Column("p_value", "double", "How often a random seed shares as much."),
    SIGN,
    Column("flag", "string", "This is `opposite` for a negative sign, `isolated` for a p-value over 0.05, else null."),
)
LITERATURE = result_table(
    "metagene_literature",
    f"Each list's share of the top genes, seeds aside, in each network and in the ranking over all (`{DERIVED}`).",
    COHORT,
    Column("gene_set", "string", "The list's name."),
    Column("top", "int", "How many top genes are counted."),
    Column("share", "double", "The share of them that is in the list."),
    Column("std_error", "double", "Its error, from resampling a cohort's patients or, over all cohorts, the genes."),
    Column("expected", "double", "The list's share of all genes."),
)
ENRICHMENT = result_table(
    "metagene_enrichment",
    "Gene sets with a p-value up to 0.05 among each network's hubs and in the signature, seeds aside.",
    Column("gene_list", "string", f"A cohort, or `{DERIVED}` for the signature."),
    *ENRICHMENT_COLUMNS,
)

HAZARDS = hazard_tables("metagene")
SURVIVAL = result_table(
    "metagene_survival",
    "The derived signature in each validation cohort, by the primary model.",
    STUDY,
    COHORT,
    *FIT,
    Column("best_size", "int", "The number of top genes with the largest statistic in the cumulative forest."),
    Column("best_size_p", "double", "The p-value of that statistic, allowing for the choice."),
)
FOREST = result_table(
    "metagene_forest",
    "Cumulative forests: the primary model as genes are added, and the first 20 replicates of each control.",
    COHORT,
    Column("control", "string", "This is `none` for the signature itself, else `order` or `random`."),
    Column("replicate", "int", "The control's replicate, from 0."),
    SIZE,
    Column("gene", "string", "The last gene added. One that the cohort lacks repeats the row before."),
    Column("genes_used", "int", "How many of the genes the cohort measures."),
    *COUNTS,
    *RATIO,
)
CONTROLS = result_table(
    "metagene_controls",
    "The forests' controls, over all of their replicates.",
    COHORT,
    Column("control", "string", "This is `order` for the same genes in random order, or `random` for random genes."),
    SIZE,
    Column("median", "double", "The median of the hazard ratios."),
    Column("lower", "double", "Their 2.5 percentile."),
    Column("upper", "double", "Their 97.5 percentile."),
    Column("p_value", "double", "How often the control has as large a Wald statistic as the signature."),
)
CURVES = result_table(
    "metagene_curves",
    "Kaplan-Meier curves by the derived signature, in the cohorts that have a cumulative forest.",
    COHORT,
    Column("group", "string", "This is `high` for a score above the cohort's median, else `low`."),
    Column("time", "double", "The time, in the unit of `time_column`."),
    Column("at_risk", "int", "How many patients were followed until then."),
    Column("events", "int", "How many had the event at that time."),
    Column("censored", "int", "How many were censored at that time."),
    Column("survival", "double", "The share without an event just after that time."),
    Column("lower", "double", "The lower 95% limit of that share."),
    Column("upper", "double", "The upper 95% limit of that share."),
)
NETWORK_TABLES = (CONNECTIVITY, MEMBERS, PAIRS, SEEDS, LITERATURE)
TABLES = (GENES, TYPES, PROFILES, COHORTS, *NETWORK_TABLES, ENRICHMENT, SURVIVAL, *HAZARDS, FOREST, CONTROLS, CURVES)
