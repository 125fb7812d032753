"""Whether a signature tells two classes apart in studies that did not derive it."""

from exprlake.analyses.job import Job, Query
from exprlake.analyses.validate.settings import AucSettings, ValidateSettings
from exprlake.analyses.validate.tables import TABLES

JOB = Job(
    name="validate",
    title="Validation",
    question="Does a signature tell two classes apart in studies that did not derive it?",
    citation="Hanley and McNeil 1982, Radiology",
    settings=ValidateSettings,
    tables=TABLES,
    order=94,
    queries=(Query("auc", "How well does a signature tell two classes apart?", AucSettings, f"{__name__}.run:auc"),),
    demo={"genes": "proliferation=TOP2A,CDC20,MKI67"},
)
