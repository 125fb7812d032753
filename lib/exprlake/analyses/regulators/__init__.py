"""The pathways, rules, factors and interacting gene clusters behind a subtype."""

from exprlake.analyses.job import Finding, Job
from exprlake.analyses.regulators import tables
from exprlake.analyses.regulators.settings import RegulatorsSettings

JOB = Job(
    name="regulators",
    title="Regulators of a subtype",
    question="Which pathways, transcription factors and interacting gene clusters drive a subtype?",
    citation="Sanga et al. 2009, BMC Medical Genomics",
    settings=RegulatorsSettings,
    tables=tables.TABLES,
    order=80,
    version=4,
    demo={
        "subtype": "apocrine",
        "gene_sets": "pathways.gmt",
        "network": "network.tsv",
        "max_set_size": 40,
        "trees": 20,
        "repeats": 2,
        "lefe_permutations": 10,
        "rounds": 5,
        "max_genes": 1000,
        "clusters": 10,
        "shaving_bootstraps": 15,
        "min_auc": 0.65,
        "bayes_bootstraps": 500,
    },
    findings=(
        Finding("gene sets", tables.LEFE, ("gene_set",), only="significant"),
        Finding("rule genes", tables.RULE_EDGES, ("gene_a",)),
        Finding("factors", tables.FACTORS, ("factor",), only="significant"),
        Finding("clusters", tables.CLUSTER_GENES, ("gene",), group="cluster"),
    ),
)
