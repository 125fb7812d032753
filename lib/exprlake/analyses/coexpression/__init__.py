"""Differential co-expression: every gene pair in every dataset, and the modules of that network."""

from exprlake.analyses.coexpression.settings import CoexpressionSettings, NetworkSettings, PartnersSettings
from exprlake.analyses.coexpression.tables import EDGES, MEMBERS, TABLES
from exprlake.analyses.job import Finding, Job, Query

JOB = Job(
    name="coexpression",
    title="Differential co-expression",
    question="Which genes move together in cancer but not elsewhere, and in which cancers?",
    citation="Xu et al. 2008, BMC Genomics",
    settings=CoexpressionSettings,
    tables=TABLES,
    order=30,
    version=3,
    queries=(
        Query(
            "partners",
            "Which genes move with this one, and with which does that change in cancer? It needs no full scan.",
            PartnersSettings,
            f"{__name__}.queries:partners",
        ),
        Query(
            "network",
            "A stored co-expression network, as GraphML for Cytoscape, and its modules as GMT.",
            NetworkSettings,
            f"{__name__}.queries:network",
        ),
    ),
    findings=(
        Finding("edges", EDGES, ("gene_a", "gene_b")),
        Finding("modules", MEMBERS, ("gene",), group="module"),
    ),
    demo={"gene_sets": "pathways.gmt", "targets": "targets.gmt"},
)
