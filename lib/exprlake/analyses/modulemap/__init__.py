"""The module map: gene programmes, and the conditions under which they are induced or repressed."""

from exprlake.analyses.job import Finding, Job, Query
from exprlake.analyses.modulemap.settings import ModuleGmtSettings, ModuleMapSettings, ModuleScoreSettings
from exprlake.analyses.modulemap.tables import GENES, TABLES

JOB = Job(
    name="modulemap",
    title="Module map",
    question="Which gene programmes are on or off under which conditions?",
    citation="Segal et al. 2004, Nature Genetics",
    settings=ModuleMapSettings,
    tables=TABLES,
    order=40,
    version=2,
    queries=(
        Query(
            "modulescore",
            "Score a study against stored modules, or against any gene sets.",
            ModuleScoreSettings,
            f"{__name__}.queries:score",
        ),
        Query(
            "modulegmt", "Write a module map's modules as a GMT file.", ModuleGmtSettings, f"{__name__}.queries:export"
        ),
    ),
    findings=(Finding("modules", GENES, ("gene",), group="module"),),
    demo={"gene_sets": "pathways.gmt"},
)
