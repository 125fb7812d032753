"""What ``differential`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.shared_columns import ENRICHMENT_COLUMNS, FEATURE, FEATURE_GENE, GENE_SET, TISSUE
from exprlake.compendium.tables import GENE, STUDY
from exprlake.lake.schema import Column

ESTIMATE = Column("estimate", "double", "The case minus the control, or the slope of a number, in log2 units.")
STD_ERROR = Column("std_error", "double", "The estimate's standard error.")
CASES = Column("cases", "int", "The number of case samples, or of all for a slope. A patient's replicates count once.")
CONTROLS = Column("controls", "int", "The number of control samples. It is null for a slope.")

EFFECTS = result_table(
    "differential_effects",
    "One row per feature, best first.",
    FEATURE,
    FEATURE_GENE,
    ESTIMATE,
    STD_ERROR,
    Column("statistic", "double", "The p-value as a normal deviate, which is positive if the case is higher."),
    Column("df", "double", "The degrees of freedom of a single study's or the sample-level model's t test."),
    Column("p_value", "double", "The two-sided p-value. Across studies it tests the mean standardised effect."),
    Column("q_value", "double", "The lowest false discovery rate at which the feature is called."),
    Column("significant", "boolean", "Whether `q_value` is at most `fdr`; with `call_by`, whether `permutation_q` is."),
    Column("rank", "int", "The feature's place by p-value, from 1."),
    Column("studies", "int", "How many studies give it an effect. A study counts once in each of its tissues."),
    Column("tissues", "int", "How many tissues give it an effect."),
    Column("samples", "int", "How many samples its test rests on."),
    Column("mean_expression", "double", "Its mean log2 level, averaged over those studies."),
    Column("i2", "double", "The share, from 0 to 1, of the studies' disagreement that chance does not explain."),
    Column("prediction_low", "double", "The lower end of the 95% interval for the true effect in a further study."),
    Column("prediction_high", "double", "The upper end of that prediction interval, which needs three studies."),
    Column("leave_one_out_q", "double", "The q-value when each feature loses the study that helps it most."),
    Column("permutation_p", "double", "The permutation p-value, from the feature's own draws."),
    Column("permutation_q", "double", "The Benjamini-Hochberg q-value of `permutation_p`."),
    Column("pooled_p", "double", "The permutation p-value from the draws of all features, which can be smaller."),
    Column("draws", "int", "How many draws the feature had."),
    Column("reml", "double", "The sample-level model's REML criterion, as lme4's `REMLcrit`."),
    Column("singular", "boolean", "Whether a variance of the sample-level model is zero."),
    Column("between_group_variance", "double", "With the sample-level model, the variance over tissues and sides."),
    Column("variance_outlier", "boolean", "Whether that variance is above a box plot's whisker."),
    Column("distinct_groups", "int", "How many such groups have a mean over one SD from the grand mean."),
    Column(
        "status",
        "string",
        "It is `ok` if the feature was tested. With `too_few_studies` or `too_few_tissues` it has only an estimate. "
        "With `not_estimable` it is constant, missing on a side, or has too few reads. The sample-level model adds "
        "`too_few_samples`, `constant`, `no_residual_variance` and `not_converged`.",
    ),
)
STUDIES = result_table(
    "differential_studies",
    "The effect that each study shows in each of its tissues, from its own samples alone.",
    FEATURE,
    STUDY,
    TISSUE,
    ESTIMATE._replace(type="float"),
    Column("std_error", "float", "The estimate's moderated standard error."),
    CASES,
    CONTROLS,
    Column("case_mean", "float", "The mean log2 level of the cases, or of all samples for a slope."),
    Column("control_mean", "float", "The mean log2 level of the controls. It is null for a slope."),
    order_by=("study", "tissue"),
)
TISSUES = result_table(
    "differential_tissues",
    "The effect in each tissue, pooled over that tissue's own studies.",
    FEATURE,
    TISSUE,
    ESTIMATE,
    STD_ERROR,
    Column("studies", "int", "How many of the tissue's studies give the feature an effect."),
)
AGREEMENT = result_table(
    "differential_agreement",
    "How each study was modelled, and how well its effects agree with the other studies'.",
    STUDY,
    TISSUE,
    CASES,
    CONTROLS,
    Column("model", "string", "What its effects allow for, such as pairs, batches or counts."),
    Column("features", "int", "How many features it gives an effect."),
    Column("scale", "double", "The typical size of its true effects, in residual standard deviations."),
    Column("agreement", "double", "The correlation of its effects with the mean of the other studies'."),
    Column("opposed", "boolean", "Whether it has clear effects that oppose the others', as if labels were swapped."),
    Column("shift", "double", "The median log2 effect of its features, as they were stored."),
    Column("centred", "boolean", "Whether its samples were centred, because most features moved one way."),
)
VARIANCES = result_table(
    "differential_variances",
    "The variance of each effect between tissues and between studies, and those of any sample-level model.",
    FEATURE,
    Column(
        "term",
        "string",
        "It is `effect between tissues`, `effect between studies`, a random term of the formula, or `residual`.",
    ),
    Column("variance", "double", "The variance, in squared log2 units."),
)
GENES = result_table(
    "differential_genes",
    "The genes of the significant features, each by its best feature.",
    GENE,
    Column("rank", "int", "The gene's place, from 1."),
    FEATURE,
    ESTIMATE,
    Column("q_value", "double", "The q-value of that feature."),
    Column("features", "int", "How many of its features are significant."),
    Column("known", "boolean", "Whether it is in `known_genes`. It is null without such lists."),
    Column("known_in", "string", "The lists of known genes that have it."),
)
GENE_SETS = result_table(
    "differential_gene_sets",
    "Whether each set's genes rank above or below the other tested genes, best first.",
    GENE_SET,
    Column("direction", "string", "It is `up` if the members are higher in the case than other genes, else `down`."),
    Column("set_size", "int", "How many of its genes were tested."),
    Column("correlation", "double", "The mean correlation of two members within a side, which the test allows for."),
    Column("statistic", "double", "The t statistic of the members' mean against that of the other genes."),
    Column("p_value", "double", "The two-sided p-value."),
    Column("q_value", "double", "The Benjamini-Hochberg q-value, over the sets."),
    Column("genes", "string", "The members that move furthest in that direction."),
)
ENRICHMENT = result_table(
    "differential_enrichment",
    "Known lists, and with `set_test` gene sets, among the significant genes. The universe is the tested genes.",
    Column("gene_list", "string", "The significant genes that were counted: `all`, `top 100`, `known` or `new`."),
    Column("source", "string", "It is `gene sets` or `known lists`."),
    Column("direction", "string", "Whether the test is for `over` or `under` representation."),
    *ENRICHMENT_COLUMNS,
)
TABLES = (EFFECTS, GENES, STUDIES, TISSUES, AGREEMENT, VARIANCES, GENE_SETS, ENRICHMENT)
