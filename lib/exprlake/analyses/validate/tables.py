"""What ``validate`` writes."""

from exprlake.analyses.job import result_table
from exprlake.analyses.signatures.tables import COHORT, COVERAGE, SIGNATURE, weights_table
from exprlake.compendium.tables import SAMPLE, STUDY
from exprlake.lake.schema import Column

AUC = result_table(
    "validate_auc",
    "Each signature in each cohort that has both classes.",
    SIGNATURE,
    COHORT,
    Column("auc", "double", "The area under the ROC curve: the chance that a case outscores a control."),
    Column("lower", "double", "The lower 95% limit of the area."),
    Column("upper", "double", "The upper 95% limit of the area."),
    Column("p_value", "double", "The p-value of the Mann-Whitney test."),
    Column("cases", "int", "How many samples of the case class were tested."),
    Column("controls", "int", "How many samples of the control class were tested."),
    COVERAGE,
    Column("status", "string", "This is `ok`; or, with no area, `derived_it`, `low_coverage` or `too_few_samples`."),
    STUDY,
)
SCORES = result_table(
    "validate_scores",
    "The scores behind each area.",
    SIGNATURE,
    COHORT,
    STUDY,
    SAMPLE,
    Column("is_case", "boolean", "Whether the sample is of the case class."),
    Column("score", "double", "The signature's level by the method `scoring`."),
)
WEIGHTS = weights_table("validate")
TABLES = (AUC, SCORES, WEIGHTS)
