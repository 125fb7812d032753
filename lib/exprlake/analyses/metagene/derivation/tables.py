"""What the derivation writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.metagene.tables import COHORT, DERIVED
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS
from exprlake.compendium.tables import GENE, SAMPLE, STUDY
from exprlake.lake.schema import Column

TYPE = Column("tumour_type", "string", "The tumour type.")
FEATURE = Column("feature", "string", "The gene again, or at probe level the probe.")
SIGN = Column("sign", "double", "From 1, if the seeds relate alike to the members they share, to -1; null for none.")
RANGE = (
    Column("cohorts", "int", "Cohorts that measure it."),
    Column("lowest", "double", "Its lowest `mean_rank` in them."),
    Column("highest", "double", "Its highest."),
)

GENES = result_table(
    "metagene_genes",
    "The ranking over all tumour types, best first.",
    GENE,
    Column("rank", "int", "From 1."),
    Column("score", "double", "The product of its meta-connectivity over the types."),
    Column("selected", "boolean", "Whether it is in the signature."),
    Column("seed", "boolean", "Whether it is a seed."),
    FEATURE,
    Column("connectivity", "double", "The mean over cohorts, which breaks ties."),
    Column("sign", "int", "1 if it mostly rises with the seeds, -1 if it falls, 0 if it is never connected."),
    Column("connected_types", "int", "Types in which some cohort connects it."),
    Column("hub_cohorts", "int", "Cohorts in which it is a hub."),
    *RANGE,
)
TYPES = result_table(
    "metagene_types",
    "The ranking within each tumour type.",
    TYPE,
    GENE,
    FEATURE,
    Column("meta_connectivity", "double", "The weighted mean of `mean_rank` over the type's cohorts."),
    *RANGE,
)
COHORTS = result_table(
    "metagene_cohorts",
    "The cohorts of the derivation.",
    COHORT,
    STUDY,
    TYPE,
    Column("samples", "int", "How many."),
    Column("features", "int", "After filtering."),
    Column("filled", "long", "Missing values that became their feature's median."),
    Column("missing_seeds", "string", "Seeds that are absent or constant."),
    Column("threshold", "double", "The squared correlation that a member exceeds."),
    Column("connected", "int", "Features with any connectivity."),
    Column("shared", "double", "The seeds' mean shared neighbourhood."),
    Column("shared_p", "double", "Against random seeds."),
    Column("status", "string", "`ok`; or, unused, `too_few_seeds` or `no_connections`."),
    Column("fingerprint", "string", "Of all that its rows here depend on. A later run with the same reuses them."),
)
SAMPLES = result_table("metagene_samples", "The samples that derived the signature.", COHORT, STUDY, SAMPLE)
CONNECTIVITY = result_table(
    "metagene_connectivity",
    "Every feature of every cohort. Limits are 2.5 and 97.5 percentiles of the bootstrap, for connected features.",
    COHORT,
    GENE,
    FEATURE,
    Column("connectivity", "double", "Its mean membership of the seeds' neighbourhoods."),
    Column("lower", "double", "The lower limit."),
    Column("upper", "double", "The upper limit."),
    Column("sign", "int", "1 if it rises with the seeds, -1 if it falls, 0 if it is not connected."),
    Column("rank", "double", "Of its connectivity, from 0 for the lowest to 1."),
    Column("mean_rank", "double", "Over the bootstrap."),
    Column("rank_variance", "double", "Over the bootstrap."),
    Column("rank_lower", "double", "The lower limit."),
    Column("rank_upper", "double", "The upper limit."),
    Column("p_value", "double", "Against random seeds."),
    Column("q_value", "double", "Benjamini-Hochberg, within the cohort."),
)
MEMBERS = result_table(
    "metagene_members",
    "The edges of each cohort's seed network.",
    COHORT,
    Column("seed", "string", "The seed."),
    GENE,
    FEATURE,
    Column("correlation", "double", "Spearman's."),
    Column("membership", "double", "The edge's strength."),
)
PAIRS = result_table(
    "metagene_pairs",
    "Each pair of seeds in each cohort.",
    COHORT,
    Column("gene_a", "string", "A seed."),
    Column("gene_b", "string", "Another."),
    Column("shared", "double", "Their shared neighbourhood: the weighted Jaccard index of their members."),
    Column("mean", "double", "Its mean over the bootstrap."),
    Column("lower", "double", "The 2.5 percentile."),
    Column("upper", "double", "The 97.5 percentile."),
    SIGN,
)
SEEDS = result_table(
    "metagene_seeds",
    "How well each seed fits the others in each cohort.",
    COHORT,
    GENE,
    Column("members", "int", "Features in its neighbourhood."),
    Column("shared", "double", "Its mean shared neighbourhood with the other seeds."),
    Column("p_value", "double", "Against random seeds."),
    SIGN,
    Column("flag", "string", "`opposite` for a negative sign, `isolated` for a p-value over 0.05, else null."),
)
LITERATURE = result_table(
    "metagene_literature",
    f"Each list's share of the top genes, seeds aside, in each cohort and in the ranking over all (`{DERIVED}`).",
    COHORT,
    Column("gene_set", "string", "The list."),
    Column("top", "int", "How many genes."),
    Column("share", "double", "Of them that are in the list."),
    Column("std_error", "double", "From resampling a cohort's patients, or over all cohorts the top genes."),
    Column("expected", "double", "The list's share of all genes."),
)
ENRICHMENT = result_table(
    "metagene_enrichment",
    "Gene sets with a p-value up to 0.05 among each cohort's hubs and in the signature, seeds aside.",
    Column("gene_list", "string", f"A cohort, or `{DERIVED}`."),
    *ENRICHMENT_COLUMNS,
)
PER_COHORT = (COHORTS, CONNECTIVITY, MEMBERS, PAIRS, SEEDS, LITERATURE)
TABLES = (GENES, TYPES, *PER_COHORT, SAMPLES, ENRICHMENT)
