"""How high each signature is in each sample, for thousands of signatures over the whole compendium."""

from exprlake.analyses.job import Job, Query
from exprlake.analyses.scores.settings import ScoreSettings, ScoresSettings
from exprlake.analyses.scores.tables import TABLES

JOB = Job(
    name="scores",
    title="Signature scores",
    question="How high is each of many gene sets in every sample?",
    citation="Barbie et al. 2009, Nature; Foroutan et al. 2018, BMC Bioinformatics",
    settings=ScoresSettings,
    tables=TABLES,
    order=90,
    queries=(Query("score", "How high is a signature in each sample?", ScoreSettings, f"{__name__}.queries:score"),),
    demo={"signatures": "pathways.gmt"},
)
