"""What ``survival`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.signatures import tables as shared
from exprlake.compendium.tables import GENE
from exprlake.lake.schema import Column

HAZARDS = shared.hazard_tables("survival")
WEIGHTS = shared.weights_table("survival")
GENES = result_table(
    "survival_genes",
    "Every gene, pooled by random effects over the cohorts of one end point: within each tumour type, and over all.",
    GENE,
    shared.ENDPOINT,
    shared.TUMOUR_TYPE,
    *shared.RATIO,
    Column("q_value", "double", "The false discovery rate by Benjamini and Hochberg, within the pool."),
    Column("adjusted_hazard_ratio", "double", "The hazard ratio with each cohort's covariates in the model."),
    Column("adjusted_lower", "double", "The lower 95% limit of the adjusted hazard ratio."),
    Column("adjusted_upper", "double", "The upper 95% limit of the adjusted hazard ratio."),
    Column("adjusted_p_value", "double", "The p-value of the adjusted hazard ratio."),
    shared.I_SQUARED,
    shared.COHORTS,
    *shared.COUNTS,
)
