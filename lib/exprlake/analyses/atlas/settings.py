"""What ``atlas`` and ``project`` can be told."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from exprlake.analyses.settings import AnalysisSettings, Labels
from exprlake.compendium.ingest.settings import Scale
from exprlake.settings import File, Files, Numbers, Settings

MIN_COMPONENTS = 10
DEFAULT_COMPONENTS = 25
PAPER = {
    "components": 3,
    "normalize": "none",
    "correct": False,
    "shared": 0.8,
    "covered": 0.8,
    "clusters": 44,
    "min_cluster": 1,
    "skip_materials": ["none"],
}


class AtlasSettings(AnalysisSettings):
    """The settings of ``atlas``."""

    presets: ClassVar = {"paper": PAPER}

    components: int | None = Field(None, ge=1, le=100)
    """How many principal components to find. By default 25, or as few as 10 if the rest are lost in noise."""
    normalize: Literal["auto", "quantile", "none"] = "auto"
    """Whether to put all samples on one distribution first. `auto` does if there are several studies."""
    correct: bool = True
    """Learn from the studies' mean profiles how to fill gaps, remove batch effects and tell tissues. Without this,
    the components are those of the plain values, with gaps at the feature's mean."""
    replicates: Labels = ["tissue", "disease", "material"]
    """Samples of different studies are replicates if these labels agree. The first is what `project` predicts."""
    directions: int = Field(20, ge=0, le=200)
    """How many of the directions in which replicates differ are removed, at most."""
    level: Literal["auto", "probe", "gene"] = "auto"
    """The features: `auto` takes probes where all studies share them, else genes."""
    shared: float | None = Field(None, gt=0, le=1)
    """A feature is used if this share of the studies have it. By default, more than half."""
    covered: float = Field(0.1, gt=0, le=1)
    """A study is used if it has this share of those features."""
    group_by: Labels = []
    """The labels that make a biological group. By default `tissue` and `diagnosis`, or `disease` in its place."""
    min_group: int = Field(20, ge=1)
    """A group needs this many samples to be clustered."""
    variable_features: Numbers = [20_000, 10_000, 5_000, 1_000, 500]
    """Groups are clustered on all features, and again on each of these numbers of the most variable ones."""
    subset: str | None = None
    """An SQL condition, such as `material = 'tissue' and tissue <> 'blood'`. The groups of these samples get trees
    of their own, and are the ones on which features are clustered."""
    cluster_features: int = Field(1000, ge=2, le=5000)
    """How many of the most variable features to cluster."""
    cluster_correlation: float = Field(0.6, gt=-1, lt=1)
    """The feature tree is cut where the mean correlation between two branches falls below this."""
    clusters: int | None = Field(None, ge=1)
    """Cut the feature tree into this many branches instead."""
    min_cluster: int = Field(5, ge=1)
    """A branch needs this many features to count as a cluster."""
    gene_sets: Files = []
    """Gene sets (GMT) to test in each cluster of features."""

    @field_validator("variable_features")
    @classmethod
    def _can_correlate(cls, counts: list[int]) -> list[int]:
        if len(counts) > 10 or min(counts, default=3) < 3:
            raise ValueError("give up to 10 numbers, each at least 3")
        return counts


class ProjectSettings(Settings):
    """The settings of the query ``project``."""

    name: str = "default"
    """Which atlas to project on."""
    where: str | None = None
    """An SQL condition that picks the samples. By default, all that the atlas was not fitted on."""
    files: Files = []
    """Matrix files to project instead of samples in the lake. Nothing is ingested."""
    platforms: File = None
    """For `files`: a probe-to-gene table, or a folder of them."""
    genes: File = None
    """For `files` of Ensembl, Entrez or RefSeq ids: a gene table, as `ingest` takes."""
    scale: Scale | None = None
    """For `files`: the scale of the values; by default it is worked out."""
    nearest: int = Field(3, ge=0)
    """How many of the nearest groups to name."""
