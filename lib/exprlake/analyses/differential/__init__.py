"""Differential expression across tissues and studies, from the effects that each study shows."""

from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.tables import GENES, TABLES
from exprlake.analyses.job import Finding, Job

JOB = Job(
    name="differential",
    title="Differential expression",
    question="Which genes differ between cancer and normal tissue, whatever the tissue and the laboratory?",
    citation="Torrente et al. 2016, PLoS ONE",
    settings=DifferentialSettings,
    tables=TABLES,
    order=20,
    version=2,
    findings=(Finding("genes", GENES, ("gene",)),),
    demo={"gene_sets": "pathways.gmt", "known_genes": "known_genes.gmt"},
)
