"""Whether a gene or a signature predicts survival, in each cohort and pooled."""

from exprlake.analyses.job import Job, Query
from exprlake.analyses.survival.settings import PrognosisSettings, ScreenSettings, SurvivalSettings
from exprlake.analyses.survival.tables import GENES, HAZARDS, WEIGHTS

JOB = Job(
    name="survival",
    title="Survival",
    question="Which genes and signatures predict survival, alone and beside the clinical covariates?",
    citation="Cox 1972, Journal of the Royal Statistical Society B",
    settings=SurvivalSettings,
    tables=(*HAZARDS, WEIGHTS, GENES),
    order=92,
    queries=(
        Query(
            "prognosis", "Does a gene or signature predict survival?", PrognosisSettings, f"{__name__}.run:prognosis"
        ),
        Query("screen", "Which single genes predict survival?", ScreenSettings, f"{__name__}.run:screen"),
    ),
    demo={"genes": "hypoxia=CA9,VEGFA,SLC2A1,LDHA,PGK1", "every_gene": True, "random_sets": 199},
)
