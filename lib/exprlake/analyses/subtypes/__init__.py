"""Whether cohorts that named a subtype separately mean the same thing, and which other samples have it."""

from exprlake.analyses.job import Finding, Job
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.analyses.subtypes.tables import CALLS, SIGNATURE, TABLES

JOB = Job(
    name="subtypes",
    title="Subtypes across cohorts",
    question="Is a subtype the same in every cohort that names it, what marks it, and which other samples have it?",
    citation="Sanga et al. 2009, BMC Medical Genomics",
    settings=SubtypesSettings,
    tables=TABLES,
    order=70,
    version=3,
    findings=(
        Finding("signature features", SIGNATURE, ("feature",), only="selected"),
        Finding("called samples", CALLS, ("study", "sample"), only="called"),
    ),
    demo={"subtype": "apocrine"},
)
