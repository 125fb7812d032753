"""The expression atlas: principal components of all samples, and the tree of their biological groups."""

from exprlake.analyses.atlas.settings import AtlasSettings, ProjectSettings
from exprlake.analyses.atlas.tables import CLUSTERS, GROUPS, TABLES
from exprlake.analyses.job import Finding, Job, Query

PROJECT = Query(
    name="project",
    question="Where do new samples fall in a stored atlas, and which tissue are they?",
    settings=ProjectSettings,
    function=f"{__name__}.queries:project",
    positional={"files": "*"},
)
JOB = Job(
    name="atlas",
    title="Expression atlas",
    question="Along which axes do all the samples differ, and which kinds of sample are alike?",
    citation="Torrente et al. 2016, PLoS ONE",
    settings=AtlasSettings,
    tables=TABLES,
    order=50,
    version=3,
    queries=(PROJECT,),
    findings=(
        Finding("groups", GROUPS, ("scope", "group_name")),
        Finding("feature clusters", CLUSTERS, ("feature",), only="cluster", group="cluster"),
    ),
    demo={"gene_sets": "pathways.gmt"},
)
