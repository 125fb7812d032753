"""A signature grown from seed genes by co-expression, and tested on survival."""

from exprlake.analyses.job import Finding, Job
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.metagene.tables import GENES, TABLES

JOB = Job(
    name="metagene",
    title="Metagene",
    question="Which genes move with a few seed genes in every tumour type, and does their signature predict survival?",
    citation="Buffa et al. 2010, British Journal of Cancer",
    settings=MetageneSettings,
    tables=TABLES,
    order=60,
    version=3,
    findings=(Finding("genes", GENES, ("gene",), only="selected"),),
    demo={
        "where": "study like '%-1' and tissue in ('breast', 'lung', 'colon', 'kidney') or study = 'BREAST-2'",
        "validate": "study like '%-3' and tissue in ('breast', 'lung', 'colon', 'kidney')",
        "gene_sets": "pathways.gmt",
        "literature": "targets.gmt",
        "seed_sets": 1999,
        "random_sets": 199,
    },
)
