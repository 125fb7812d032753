"""Cohorts of one population put on one scale, as a matrix that other jobs can select."""

from exprlake.analyses.harmonize.settings import HarmonizeSettings
from exprlake.analyses.harmonize.tables import TABLES
from exprlake.analyses.job import Job

JOB = Job(
    name="harmonize",
    title="Harmonised cohorts",
    question="What would these cohorts look like if one laboratory had measured them all on one platform?",
    citation=(
        "Shabalin et al. 2008, Bioinformatics; Johnson et al. 2007, Biostatistics; "
        "Sanga et al. 2009, BMC Medical Genomics"
    ),
    settings=HarmonizeSettings,
    tables=TABLES,
    order=10,
    version=3,
    demo={"where": "tissue = 'breast'"},
)
