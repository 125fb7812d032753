"""Subtypes found without labels: clusters of each cohort that replicate in others."""

from exprlake.analyses.discover.settings import DiscoverSettings
from exprlake.analyses.discover.tables import MARKERS, TABLES
from exprlake.analyses.job import Finding, Job

JOB = Job(
    name="discover",
    title="Subtype discovery",
    question="Do these tumours fall into subtypes that replicate from cohort to cohort?",
    citation="Monti et al. 2003, Machine Learning, with the criteria of Sanga et al. 2009, BMC Medical Genomics",
    settings=DiscoverSettings,
    tables=TABLES,
    order=15,
    findings=(Finding("subtypes", MARKERS, ("gene",), group="subtype"),),
    demo={"where": "tissue = 'breast'"},
)
