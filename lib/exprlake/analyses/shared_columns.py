"""Columns that the tables of several jobs have."""

from exprlake.lake.schema import Column

FEATURE = Column("feature", "string", "The probe or gene that was measured.")
FEATURE_GENE = Column("gene", "string", "The feature's gene, or null if it has none. Several are joined by ` /// `.")
TISSUE = Column("tissue", "string", "The tissue that the samples came from.")
GENE_SET = Column("gene_set", "string", "The name of the gene set.")
PLANE = (
    Column("pc1", "double", "The score on the first principal component."),
    Column("pc2", "double", "The score on the second principal component."),
)
ENRICHED_FDR = 0.05
"""The q-value up to which summaries and pages call a gene set enriched."""

ENRICHMENT_COLUMNS = (
    GENE_SET,
    Column("list_size", "int", "How many genes of the list are among those tested."),
    Column("set_size", "int", "How many genes of the set are among those tested."),
    Column("overlap", "int", "How many genes are in both the list and the set."),
    Column("expected", "double", "The overlap that chance would give."),
    Column("p_value", "double", "The p-value of the overlap, from the hypergeometric distribution."),
    Column("q_value", "double", "The Benjamini-Hochberg false discovery rate, over the list's tests."),
    Column("genes", "string", "The genes that are in both the list and the set."),
)
"""As ``stats.enrichment.enrich`` returns them."""


LINKAGE = ["left", "right", "height", "size"]


def linkage_columns(height: str) -> tuple[Column, ...]:
    """The rows of a SciPy linkage, under the names ``LINKAGE``."""
    return (
        Column("left", "int", "One branch: a leaf, or the number of leaves plus an earlier row's number."),
        Column("right", "int", "The other branch, numbered in the same way."),
        Column("height", "double", height),
        Column("size", "int", "How many leaves are below this join."),
    )
