"""What ``modulemap`` and its queries can be told."""

from typing import ClassVar, Literal, Self

from pydantic import Field, model_validator

from exprlake.analyses.settings import NOT_PRIMARY, AnalysisSettings, Label, Labels
from exprlake.compendium.tables import INGESTED
from exprlake.settings import File, Files, Settings, Words

PAPER_CLUSTERS = 50
PAPER = {
    "tail": "normal",
    "random_sets": 0,
    "study_clusters": PAPER_CLUSTERS,
    "fdr_scope": "all",
    "both_directions": True,
    "max_overlap": 1,
    "skip_materials": ["none"],
}
DISCOVERY_SETTINGS = (
    *("threshold", "fdr", "seed", "clusters_per_study", "min_set_size", "max_set_size"),
    *("gap", "tail", "validation_level", "random_sets", "max_overlap"),
)
"""All that can change the modules, given the arrays and the sets."""


class ScoringSettings(Settings):
    """What building a map and scoring a study have in common."""

    threshold: float = Field(1.0, gt=0)
    """A gene is induced or repressed when this far, in log2 units, from its mean in the study."""
    fdr: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate of each step: sets in arrays, consistent genes, conditions and tumours."""
    fdr_scope: Literal["study", "all"] = "study"
    """Whether the rate for modules in arrays holds within each study, or only over all of them."""
    both_directions: bool = False
    """Count a module as moving in an array even if about as many of its genes move the other way."""
    category: Label = "study"
    """The column that groups arrays. An annotation belongs to one group."""
    annotations: Labels = []
    """The columns that supply annotations; by default every categorical one, and no free text."""
    general_share: float = Field(0.7, gt=0, le=1)
    """An annotation with this share of its category is general, and is tested against all arrays."""


class ModuleMapSettings(ScoringSettings, AnalysisSettings):
    """The settings of the job ``modulemap``."""

    presets: ClassVar = {"paper": PAPER}

    gene_sets: Files = []
    """Gene sets (GMT, GMX or GRP)."""
    ontology: File = None
    """An ontology (OBO), whose terms become sets through `gaf`."""
    gaf: Files = []
    """Annotations of genes to the ontology's terms (GAF)."""
    study_clusters: int | None = Field(None, ge=0, le=200)
    """How many clusters of co-expressed genes each study gives as sets: 50 if there are no other sets, else none."""
    tissue_panel: str | None = None
    """An SQL condition that selects a panel of normal tissues. Each array gives a tissue-specific set."""
    tissue_level: float = Field(400, gt=0)
    """The intensity, before logs, above which a gene is expressed in the panel."""
    min_set_size: int = Field(5, ge=2)
    """Smaller sets and modules are left out."""
    max_set_size: int = Field(2000, le=4096)
    """Larger sets and clusters of sets are left out."""
    gap: float = Field(0.05, ge=0, le=2)
    """A node of the tree of sets is a cluster if its correlation differs from its parent's by more than this."""
    tail: Literal["conditional", "saddlepoint", "normal"] = "conditional"
    """The test of a gene. `conditional` also allows for how often the gene moves in each study. The others take all
    genes to be alike, as the paper did with a `normal` tail, and so pass too many variable genes."""
    validation_level: float = Field(0.01, gt=0, le=1)
    """A cluster is kept if its leave-one-out p-value is no higher."""
    random_sets: int = Field(500, ge=0, le=100_000)
    """Random sets of each size that calibrate that p-value; 0 trusts the binomial, which is too generous."""
    max_overlap: float = Field(0.8, gt=0, le=1)
    """Of two modules whose Jaccard index reaches this, only the one from the smaller cluster is kept."""
    discovery_arrays: int = Field(5000, ge=20, le=50_000)
    """Modules are found on about this many arrays at most, of studies drawn at random, and then scored in all."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if bool(self.ontology) != bool(self.gaf):
            raise ValueError("Give --ontology and --gaf together")
        if self.min_set_size > self.max_set_size:
            raise ValueError("--min-set-size is above --max-set-size")
        if self.random_sets and (self.random_sets + 1) * self.validation_level < 1:
            raise ValueError(f"{self.random_sets} random sets cannot give a p-value of {self.validation_level:g}")
        return self

    @property
    def clusters_per_study(self) -> int:
        if self.study_clusters is not None:
            return self.study_clusters
        return 0 if self.gene_sets or self.ontology or self.tissue_panel else PAPER_CLUSTERS

    def selections(self) -> list[str | None]:
        return [self.where, self.tissue_panel] if self.tissue_panel else [self.where]


class InheritedSettings(ScoringSettings):
    """What ``modulescore`` takes from the module map, unless it is given."""

    skip_materials: Words = NOT_PRIMARY
    """Samples with one of these in `material` are left out, as in every job. `none` keeps them all."""
    keep_repeats: bool = False
    """Count a specimen as often as the lake holds it, and not once."""


class ModuleScoreSettings(InheritedSettings):
    """The settings of the query ``modulescore``."""

    where: str | None = None
    """An SQL condition that selects the samples to score, such as `study = 'GSE10072'`."""
    name: str = "default"
    """The module map whose modules are scored. Its settings hold wherever none is given here."""
    gene_sets: Files = []
    """Gene sets (GMT, GMX or GRP) to score in place of stored modules."""
    matrix: str = INGESTED
    """A harmonised matrix to use in place of the ingested one."""
    by: Literal["condition", "array", "tumour"] = "condition"
    """Whether to list the conditions in which each module moves, the arrays, or tumours against normals."""


class ModuleGmtSettings(Settings):
    """The settings of the query ``modulegmt``."""

    gmt: File
    """The file to write."""
    name: str = "default"
    """The module map whose modules are written."""
