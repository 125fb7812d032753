"""What ``coexpression`` and its queries can be told."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from exprlake.analyses.settings import ContrastSettings, Label, Labels
from exprlake.settings import File, Files, Settings

PAPER_MAX_P = 0.01


class EdgeSettings(ContrastSettings):
    """What decides whether a pair is an edge."""

    spans_populations: ClassVar = True
    presets: ClassVar = {
        "paper": {
            "method": "rank-sum",
            "control": "rest",
            "min_samples": 16,
            "remove_artefacts": False,
            "stratify": False,
            "rank_by": "comparable",
            "fdr": 1.0,
        }
    }

    method: Literal["meta-analysis", "rank-sum"] = "meta-analysis"
    """`meta-analysis` chooses pairs and modules without looking at the sides, and then tests them. `rank-sum` is
    the paper's test of the pairs that are strong in the cases, whose edges are then clustered into modules."""
    fdr: float = Field(0.05, gt=0, le=1)
    """The false discovery rate at which edges are cut, and modules too."""
    stratify: bool = True
    """Compare datasets only within a tissue, so that the sides' tissues cannot pass for the contrast."""
    tissue_column: Label = "tissue"
    """A study is split into datasets by this column, and `stratify` compares within its levels."""
    split_by: Labels = []
    """Further columns by which to split studies into datasets, such as `subtype`."""
    min_samples: int = Field(8, ge=8)
    """A dataset needs this many samples."""
    min_datasets: int | None = Field(None, ge=1)
    """A gene must be measured in this many datasets on each side. By default a third of the side's, and
    no fewer than the test needs."""
    remove_artefacts: bool = True
    """Centre each sample, and ignore a gene in a dataset where most of its values are equal or at a floor."""
    correlation: Literal["bend", "pearson", "spearman"] = "bend"
    """The measure of co-expression; `bend` is the percentage bend correlation."""
    beta: float = Field(0.05, gt=0, le=0.5)
    """The share of a gene's values that are bent."""
    min_rms: float = Field(0.35, gt=0, lt=1)
    """A pair is tested if the root mean square of its comparable correlation reaches this: over all datasets,
    or for `rank-sum` over the case datasets."""
    min_difference: float = Field(0.1, ge=0)
    """For `meta-analysis`, the least difference between the sides that counts, on Fisher's scale."""
    max_p: float | None = Field(None, gt=0, le=1)
    """An edge's largest p-value. By default there is no limit, or for `rank-sum` one of 0.01."""
    rank_by: Literal["measured", "comparable"] = "measured"
    """Which correlations `rank-sum` ranks. The paper's `comparable` ones grow with a dataset's size, so they find
    false edges wherever one side's datasets are larger."""

    @property
    def by_ranks(self) -> bool:
        """Whether the method is the paper's."""
        return self.method == "rank-sum"

    @property
    def p_limit(self) -> float:
        """``max_p``, or the method's default."""
        return self.max_p or (PAPER_MAX_P if self.by_ranks else 1.0)


class CoexpressionSettings(EdgeSettings):
    """The settings of ``coexpression``."""

    presets: ClassVar = {"paper": EdgeSettings.presets["paper"] | {"replicates": "edges"}}

    resolution: float = Field(0.2, gt=0, lt=1)
    """A gene's mean comparable correlation with the rest of its module exceeds this, counting untested pairs as 0.
    Raise it for smaller and tighter modules."""
    min_genes: int = Field(5, ge=3)
    """A module's least number of genes, for `meta-analysis`."""
    min_stability: float = Field(0.7, ge=0, le=1)
    """A leading module returns in this share of the resamples, each of which leaves out a fifth of the studies."""
    block_size: int | None = Field(None, ge=16, le=8192)
    """Genes per block; a task scans a pair of blocks. It changes no result. By default it suits the cluster."""
    permutations: int = Field(100, ge=10, le=1000)
    """How often `rank-sum` relabels the datasets to estimate the false discovery rate."""
    cluster_size: int = Field(8000, ge=50, le=10_000)
    """The most edges that `rank-sum` clusters in one tree. A larger network is first split by k-means."""
    min_edges: int = Field(4, ge=2)
    """A module's least number of edges, for `rank-sum`."""
    top_share: float = Field(0.6, gt=0, le=1)
    """The share of components, by tightness for their size, that `rank-sum` may take as modules."""
    max_diameter: float = Field(0.34, gt=0)
    """For `rank-sum`, the profiles of a module's edges differ by less than this."""
    min_activity: float = Field(0.5, gt=0, lt=1)
    """A module is active in a dataset where the mean correlation of its pairs exceeds this."""
    group_by: Labels = ["tissue", "diagnosis", "subtype"]
    """Columns for whose values a module's activity is tested. A dataset has the value of most of its samples."""
    replicates: Literal["datasets", "edges"] = "datasets"
    """What that test counts as independent. The paper's `edges` in each dataset rejects far too often."""
    hub_degree: int = Field(10, ge=1)
    """A hub has this many edges."""
    gene_sets: Files = []
    """Gene sets (GMT), such as GO processes, to test in modules and among each gene's neighbours."""
    ontology: File = None
    """An OBO file. With it, gene sets that are named by its terms are tested only at `term_depth`."""
    term_depth: int = Field(4, ge=1)
    """How many levels below the ontology's root, by the shortest path, the tested terms lie."""
    targets: Files = []
    """Transcription factors' targets (GMT) to test in modules."""
    motifs: File = None
    """JASPAR or TRANSFAC matrices, whose targets are found by scanning `promoters`."""
    promoters: File = None
    """A FASTA file of upstream sequences, each named by its gene and ending at the start of transcription."""
    upstream_bases: int = Field(10_000, ge=1)
    """How many bases at the end of each promoter are scanned."""
    soft_masked: bool = False
    """Lower-case bases of `promoters` are repeats, and are not scanned. `N` never is."""
    motif_sites: int = Field(3000, ge=1, le=1_000_000)
    """A matrix's targets are the genes of this many best sites."""

    @model_validator(mode="after")
    def _motifs_need_promoters(self) -> Self:
        if bool(self.motifs) != bool(self.promoters):
            raise ValueError("Give --motifs and --promoters together")
        return self


class PartnersSettings(EdgeSettings):
    """The settings of the query ``partners``."""

    name: str = "default"
    """If an analysis of this name is stored, its settings hold wherever none is given here."""
    gene: str
    """The gene, by its symbol or an alias."""
    top: int = Field(20, ge=0)
    """How many of its best correlates to list. Its other edges follow them."""
    opposite: bool = False
    """List the genes that run against it, with the most negative correlation first."""


class NetworkSettings(Settings):
    """The settings of the query ``network``."""

    name: str = "default"
    """The `coexpression` analysis."""
    module: int | None = None
    """Keep only this module."""
    graphml: File = None
    """Write the genes and edges to this GraphML file."""
    gmt: File = None
    """Write each module's genes to this GMT file."""
