"""What ``coexpression`` and its queries can be told."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from exprlake.analyses.settings import AnalysisSettings, Label, Labels
from exprlake.settings import File, Files, Settings


class EdgeSettings(AnalysisSettings):
    """What decides whether a pair is an edge."""

    presets: ClassVar = {"paper": {"rank_by": "comparable"}}

    contrast: Label = "disease"
    """The column that puts samples on two sides."""
    case: str | None = None
    """The level in which pairs must be co-expressed. For `disease` it is `cancer`."""
    control: str | None = None
    """The level of the other side. By default it is every level but `case`."""
    tissue_column: Label = "tissue"
    """A study is split into datasets by this column, and `stratify` compares within its levels."""
    split_by: Labels = []
    """Further columns by which to split studies into datasets, such as `subtype`."""
    min_samples: int = Field(16, ge=15)
    """A dataset needs this many samples."""
    min_datasets: int | None = Field(None, ge=1)
    """A pair must be measured in this many datasets on each side. By default a third of the side's, and
    no fewer than the test needs."""
    correlation: Literal["bend", "pearson", "spearman"] = "bend"
    """The measure of co-expression; `bend` is the percentage bend correlation."""
    beta: float = Field(0.05, gt=0, le=0.5)
    """The share of a gene's values that are bent."""
    min_rms: float = Field(0.35, gt=0, lt=1)
    """An edge's least root mean square correlation over the case datasets."""
    max_p: float = Field(0.01, gt=0, le=1)
    """An edge's largest p-value in the rank-sum test between the sides."""
    rank_by: Literal["measured", "comparable"] = "measured"
    """Which correlations the test ranks. The paper's `comparable` ones grow with a dataset's size, so they find
    false edges wherever one side's datasets are larger."""
    stratify: bool = False
    """Compare datasets only within a tissue, so that the sides' tissues cannot pass for the contrast."""


class CoexpressionSettings(EdgeSettings):
    presets: ClassVar = {"paper": EdgeSettings.presets["paper"] | {"replicates": "edges"}}

    permutations: int = Field(100, ge=10, le=1000)
    """How often datasets are relabelled to estimate the false discovery rate."""
    block_size: int | None = Field(None, ge=16, le=8192)
    """Genes per block; a task scans a pair of blocks. It changes no result. By default it suits the cluster."""
    cluster_size: int = Field(8000, ge=50, le=10_000)
    """The most edges to cluster in one tree. A larger network is first split by k-means."""
    min_edges: int = Field(4, ge=2)
    """A module's least number of edges."""
    top_share: float = Field(0.6, gt=0, le=1)
    """The share of components, by tightness for their size, that may become modules."""
    max_diameter: float = Field(0.34, gt=0)
    """The profiles of a module's edges differ by less than this."""
    min_activity: float = Field(0.5, gt=0, lt=1)
    """A module is active in a dataset where the mean Pearson correlation of its edges exceeds this."""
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
    name: str = "default"
    """If an analysis of this name is stored, its settings hold wherever none is given here."""
    gene: str
    """The gene, by its symbol or an alias."""
    top: int = Field(20, ge=0)
    """If the gene has fewer edges than this, its strongest other partners fill the list."""


class NetworkSettings(Settings):
    name: str = "default"
    """The `coexpression` analysis."""
    module: int | None = None
    """Keep only this module."""
    graphml: File = None
    """Write the genes and edges to this GraphML file."""
    gmt: File = None
    """Write each module's genes to this GMT file."""
