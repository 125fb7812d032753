"""What the validation writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.metagene.tables import COHORT, COVERAGE, SIGNATURE
from exprlake.compendium.tables import STUDY
from exprlake.lake.schema import Column

MODEL = Column("model", "string", "`full`, `stepwise` or `alone`.")
SIZE = Column("size", "int", "How many top genes.")
OVERLAP = Column(
    "overlap",
    "string",
    "Null for an independent test; else `also derived it`, or `harmonised with derivation`.",
)
COUNTS = (Column("samples", "int", "In the model."), Column("events", "int", "In the model."))
RATIO = (
    Column("hazard_ratio", "double", "For a score, of the highest sample against the lowest."),
    Column("lower", "double", "The lower 95% limit."),
    Column("upper", "double", "The upper 95% limit."),
    Column("p_value", "double", "Wald's."),
)
PROPORTIONAL = Column("proportional_p", "double", "Small if the hazard ratio changes with time.")
FIT = (
    *RATIO,
    Column("log_ratio", "double", "The score's coefficient."),
    Column("std_error", "double", "Its standard error."),
    Column("likelihood_ratio_p", "double", "Of adding the score to the covariates."),
    PROPORTIONAL,
    *COUNTS,
    COVERAGE,
    Column("covariates", "string", "Those in the model."),
    OVERLAP,
    Column(
        "status",
        "string",
        "`ok`; or, with no estimate, `no_follow_up`, `negative_time`, `bad_follow_up`, `too_few_samples`, "
        "`no_events`, `missing_covariates`, `low_coverage`, `aliased` (a constant score, or one that the covariates "
        "explain), `monotone_likelihood` or `not_converged`.",
    ),
    Column("remark", "string", "Why there is no estimate, or what to bear in mind."),
)

SURVIVAL = result_table(
    "metagene_survival",
    "The derived signature in each validation cohort, by the primary model.",
    STUDY,
    COHORT,
    *FIT,
    Column("random_p", "double", "How often a random signature of the same size has as large a Wald statistic."),
    Column("best_size", "int", "The number of top genes with the largest statistic here."),
    Column("best_size_p", "double", "Its p-value, allowing for that choice."),
)
MODELS = result_table(
    "metagene_models", "Every signature in every validation cohort and model.", SIGNATURE, STUDY, COHORT, MODEL, *FIT
)
TERMS = result_table(
    "metagene_terms",
    "Every coefficient of those models.",
    SIGNATURE,
    COHORT,
    MODEL,
    Column("term", "string", "`score`, a covariate, or a factor's level against its commonest."),
    *RATIO,
    PROPORTIONAL,
    OVERLAP,
    Column("status", "string", "`ok`, `aliased`, `monotone_likelihood` or `not_converged`."),
)
POOLED = result_table(
    "metagene_pooled",
    "Estimates over cohorts: over all, and if some overlap the derivation, over the rest.",
    SIGNATURE,
    MODEL,
    Column("method", "string", "`random effects`, or for the score alone also a `stratified` Cox model."),
    *RATIO,
    Column("i_squared", "double", "The share of the cohorts' differences that chance does not explain."),
    Column("cohorts", "int", "How many."),
    Column("overlapping", "int", "How many of them overlap the derivation."),
    *COUNTS,
)
FOREST = result_table(
    "metagene_forest",
    "Cumulative forests: the primary model as genes are added, and the first 100 replicates of each control.",
    COHORT,
    Column("control", "string", "`none`, `order` or `random`."),
    Column("replicate", "int", "From 0."),
    SIZE,
    Column("gene", "string", "The last one added. One that the cohort lacks repeats the row before."),
    Column("genes_used", "int", "How many the cohort measures."),
    *COUNTS,
    *RATIO,
    OVERLAP,
)
CONTROLS = result_table(
    "metagene_controls",
    "The forests' controls, over all of their replicates.",
    COHORT,
    Column("control", "string", "`order` or `random`."),
    SIZE,
    Column("median", "double", "Of the hazard ratios."),
    Column("lower", "double", "The 2.5 percentile."),
    Column("upper", "double", "The 97.5 percentile."),
    Column("p_value", "double", "How often the control has as large a Wald statistic as the signature."),
    OVERLAP,
)
CURVES = result_table(
    "metagene_curves",
    "Kaplan-Meier curves by the derived signature.",
    COHORT,
    Column("group", "string", "`high` for a score over 0.5, else `low`."),
    Column("time", "double", "In the unit of `time_column`."),
    Column("at_risk", "int", "Just before."),
    Column("events", "int", "At that time."),
    Column("censored", "int", "At that time."),
    Column("survival", "double", "Just after."),
    Column("lower", "double", "The lower 95% limit."),
    Column("upper", "double", "The upper 95% limit."),
    OVERLAP,
)
TABLES = (SURVIVAL, MODELS, TERMS, POOLED, FOREST, CONTROLS, CURVES)
