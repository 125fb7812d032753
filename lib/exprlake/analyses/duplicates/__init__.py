"""Samples that are in the compendium twice."""

from exprlake.analyses.duplicates.settings import DuplicatesSettings
from exprlake.analyses.duplicates.tables import PAIRS, TABLES
from exprlake.analyses.job import Finding, Job

JOB = Job(
    name="duplicates",
    title="Duplicates",
    question="Which samples are the same array, or the same specimen, twice?",
    citation="Torrente et al. 2016, PLoS ONE, extended from files to values",
    settings=DuplicatesSettings,
    tables=TABLES,
    order=5,
    version=3,
    findings=(Finding("pairs", PAIRS, ("study_a", "sample_a", "study_b", "sample_b")),),
)
