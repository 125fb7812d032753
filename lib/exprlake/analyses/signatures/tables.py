"""The tables that every job which tests signatures on survival writes."""

from typing import NamedTuple

from exprlake.analyses.job import result_table
from exprlake.compendium.tables import GENE, SAMPLE, STUDY
from exprlake.lake.schema import Column, Table

ALL_TYPES = "all"
"""The tumour type of an estimate that is pooled over several."""

SIGNATURE = Column("signature", "string", "The signature's name.")
COHORT = Column("cohort", "string", "The study, with the tumour type or end point if it has several.")
TUMOUR_TYPE = Column("tumour_type", "string", f"The tumour type, or `{ALL_TYPES}` where several are pooled.")
ENDPOINT = Column("endpoint", "string", "What counts as an event. Only like end points are pooled.")
COVERAGE = Column("coverage", "double", "The share of the signature's genes that are measured.")
MODEL = Column("model", "string", "The score `alone`, with all covariates (`full`), or with those kept (`stepwise`).")
COUNTS = (
    Column("samples", "int", "How many patients the model has."),
    Column("events", "int", "How many of them had the event."),
)
RATIO = (
    Column("hazard_ratio", "double", "The hazard ratio: for a score, per standard deviation unless `per` says else."),
    Column("lower", "double", "The lower 95% limit of the hazard ratio."),
    Column("upper", "double", "The upper 95% limit of the hazard ratio."),
    Column("p_value", "double", "The p-value of Wald's test."),
)
C_INDEX = Column("c_index", "double", "The share of pairs of patients that the model puts in the right order.")
RANDOM_P = Column("random_p", "double", "How often a random signature of this size does as well in the primary model.")
PROPORTIONAL = Column("proportional_p", "double", "This is small if the hazard ratio changes with time.")
I_SQUARED = Column("i_squared", "double", "The share of the cohorts' differences that chance does not explain.")
COHORTS = Column("cohorts", "int", "How many cohorts are pooled.")
OVERLAP = Column(
    "overlap", "string", "This is null for an independent test; else `also derived it` or `harmonised with derivation`."
)
FIT = (
    TUMOUR_TYPE,
    ENDPOINT,
    *RATIO,
    Column("log_ratio", "double", "The score's coefficient."),
    Column("std_error", "double", "The coefficient's standard error."),
    Column("likelihood_ratio_p", "double", "The p-value of adding the score to the covariates."),
    RANDOM_P,
    C_INDEX,
    PROPORTIONAL,
    *COUNTS,
    COVERAGE,
    Column("covariates", "string", "The covariates in the model."),
    OVERLAP,
    Column(
        "status",
        "string",
        "This is `ok`; or, with no estimate, `too_few_samples`, `no_events`, `missing_covariates`, `low_coverage`, "
        "`aliased` (a constant score, or one that the covariates explain), `monotone_likelihood` or `not_converged`.",
    ),
    Column("remark", "string", "Why there is no estimate, or what to bear in mind."),
)


class HazardTables(NamedTuple):
    """One job's tables of Cox models: by cohort, pooled, their coefficients, and the scores that entered them."""

    models: Table
    pooled: Table
    terms: Table
    scores: Table


def hazard_tables(job: str) -> HazardTables:
    """One job's copies of the tables."""
    models = result_table(
        f"{job}_models", "Every signature in every cohort, alone and adjusted.", SIGNATURE, STUDY, COHORT, MODEL, *FIT
    )
    pooled = result_table(
        f"{job}_pooled",
        "Estimates over the cohorts of one end point: within each tumour type, and over all types.",
        SIGNATURE,
        MODEL,
        ENDPOINT,
        TUMOUR_TYPE,
        Column("method", "string", "This is `random effects`, or for the score alone also a `stratified` Cox model."),
        *RATIO,
        RANDOM_P,
        C_INDEX,
        I_SQUARED,
        Column("heterogeneity_p", "double", "The p-value of Cochran's test that the cohorts have one hazard ratio."),
        COHORTS,
        Column("overlapping", "int", "Cohorts that derived the signature are pooled only if no other can be."),
        *COUNTS,
    )
    terms = result_table(
        f"{job}_terms",
        "Every coefficient of the adjusted models.",
        SIGNATURE,
        COHORT,
        MODEL,
        Column("term", "string", "This is `score`, a covariate, or a factor's level against its commonest."),
        *RATIO,
        PROPORTIONAL,
        Column("status", "string", "This is `ok`, `aliased`, `monotone_likelihood` or `not_converged`."),
    )
    scores = result_table(
        f"{job}_scores",
        "Every signature in every sample, with the follow-up that it was tested on.",
        SIGNATURE,
        COHORT,
        STUDY,
        SAMPLE,
        Column("level", "double", "The signature's level by the method `scoring`; null for too few genes."),
        Column("score", "double", "The level on the scale of `per`, as it enters the Cox models."),
        COVERAGE,
        Column("time", "double", "The time to the event or to censoring."),
        Column("event", "int", "This is 1 for an event and 0 for censoring."),
    )
    return HazardTables(models, pooled, terms, scores)


def weights_table(job: str) -> Table:
    """The table in which a job records its signatures."""
    return result_table(
        f"{job}_weights",
        "The genes of each signature.",
        SIGNATURE,
        GENE,
        Column("weight", "double", "The gene's weight, which is negative if it falls."),
        Column("measured", "boolean", "Whether any selected study measures the gene."),
        Column("opposed", "boolean", "Whether the signature has no signs, and the gene runs against the rest of it."),
    )
