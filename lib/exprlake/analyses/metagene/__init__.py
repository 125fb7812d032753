"""A signature grown from seed genes by co-expression, and tested on survival."""

from exprlake.analyses.job import Finding, Job, Query
from exprlake.analyses.metagene.derivation import tables as derivation_tables
from exprlake.analyses.metagene.settings import MetageneSettings, ModelSettings, ScoreSettings, ScreenSettings
from exprlake.analyses.metagene.tables import SCORES
from exprlake.analyses.metagene.validation import tables as validation_tables

JOB = Job(
    name="metagene",
    title="Metagene",
    question="Which genes move with a few seed genes in every tumour type, and does their signature predict survival?",
    citation="Buffa et al. 2010, British Journal of Cancer",
    settings=MetageneSettings,
    tables=(*derivation_tables.TABLES, SCORES, *validation_tables.TABLES),
    order=60,
    version=2,
    queries=(
        Query("score", "How high is a signature in each sample?", ScoreSettings, f"{__name__}.queries:score"),
        Query("prognosis", "Does a signature predict survival?", ModelSettings, f"{__name__}.queries:prognosis"),
        Query(
            "screen", "Which single genes predict survival in a cohort?", ScreenSettings, f"{__name__}.queries:screen"
        ),
    ),
    findings=(Finding("genes", derivation_tables.GENES, ("gene",), only="selected"),),
    demo={
        "where": "study like '%-1' and tissue in ('breast', 'lung', 'colon', 'kidney') or study = 'BREAST-2'",
        "validate": "study like '%-3' and tissue in ('breast', 'lung', 'colon', 'kidney') or study = 'BREAST-2'",
        "gene_sets": "pathways.gmt",
        "literature": "targets.gmt",
        "seed_sets": 1999,
        "random_sets": 199,
    },
)
