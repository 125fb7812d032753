"""What ``regulators`` can be told."""

from typing import ClassVar, Literal

from pydantic import Field, field_validator

from exprlake.analyses.settings import OneSubtypeSettings
from exprlake.errors import did_you_mean
from exprlake.settings import File, Files, Words

STEP_NAMES = ("lefe", "rules", "factors", "paths", "shaving", "selection", "bayes")


class RegulatorsSettings(OneSubtypeSettings):
    """The settings of the job ``regulators``."""

    presets: ClassVar = {
        "paper": {
            "guards": False,
            "repeats": 75,
            "stop_early": False,
            "forest_samples": 4000,
            "max_genes": 1_000_000,
            "clusters": 150,
            "shaving_bootstraps": 127,
            "min_tau": 0.5,
            "bayes_bootstraps": 40_000,
        }
    }

    calls: str | None = None
    """The name of a stored `subtypes` analysis, whose calls give the status in place of the labels."""
    call_unlabelled: bool = True
    """Where the labelled studies share few genes, call the subtype in wider studies, as `subtypes` does, and
    analyse those."""
    steps: Words = []
    """Run only these, with any that they need: `lefe`, `rules`, `factors`, `paths`, `shaving`, `selection`,
    `bayes`. By default, all that have their files."""
    gene_sets: Files = []
    """Gene sets (GMT) for LeFE, and to annotate clusters."""
    network: File = None
    """A table of edges, with columns `source` and `target`, for factors and paths, and to annotate clusters."""
    fdr: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate of gene sets, factors, annotations and edges."""
    guards: bool = True
    """Rules, clusters and edges must do better than chance would. The paper has no such guards."""

    min_set_size: int = Field(5, ge=2)
    """LeFE tests sets with at least this many measured genes."""
    max_set_size: int = Field(150, ge=2, le=5000)
    """LeFE tests sets with at most this many measured genes."""
    trees: int = Field(400, ge=10, le=100_000)
    """Trees in each of LeFE's forests."""
    repeats: int = Field(15, ge=1, le=1000)
    """Forests for each set, each with fresh control genes."""
    forest_samples: int = Field(400, ge=100)
    """Of more samples than this, each of LeFE's forests draws so many afresh."""
    stop_early: bool = True
    """LeFE gives up on a set whose median p is above 0.25 after one forest, 0.15 after two, or 0.05 after three."""
    lefe_permutations: int = Field(20, ge=10, le=1000)
    """Shuffles of the status, from which LeFE's false discovery rate comes."""

    rounds: int = Field(6, ge=1, le=20)
    """Rounds of rule induction. The first predicts the subtype."""
    max_goals: int = Field(10, ge=1, le=1000)
    """The most goals in one round."""
    rule_bootstraps: int = Field(20, ge=1, le=10_000)
    """Bootstrap samples that show how stable each rule's genes are."""

    genes: Words = []
    """The genes whose factors and paths are sought, in place of the rules' genes."""
    max_edges: int = Field(2, ge=1, le=3)
    """The most edges in a path."""

    shaving: Literal["robust", "plain"] = "robust"
    """`robust` shaves ranks and their bootstrap versions, and keeps what they agree on; `plain` shaves values once."""
    max_genes: int = Field(5000, ge=10)
    """Only so many genes are shaved: the most variable."""
    clusters: int = Field(50, ge=1, le=1000)
    """The most clusters that one run shaves."""
    shaving_bootstraps: int = Field(31, ge=1, le=1000)
    """Bayesian-bootstrap versions in robust shaving."""

    min_auc: float = Field(0.8, ge=0.5, le=1)
    """A cluster is selected if its score, either way up, tells the subtype from the rest with this AUC."""
    min_tau: float | None = Field(None, ge=0, le=1)
    """Select by absolute Kendall's tau instead. A subtype under 15% of the samples cannot reach the paper's 0.5."""

    binning: Literal["tertiles", "equal-widths"] = "tertiles"
    """How a cluster's score is cut into three levels for the Bayesian network."""
    bayes_bootstraps: int = Field(2000, ge=20, le=10_000_000)
    """Bayesian-bootstrap replicates, each of which gives a network."""

    @field_validator("steps")
    @classmethod
    def _known_steps(cls, steps: list[str]) -> list[str]:
        for step in steps:
            if step not in STEP_NAMES:
                raise ValueError(f"there is no step '{step}'.{did_you_mean(step, STEP_NAMES)}")
        return steps

    def upstream(self) -> list[tuple[str, str]]:
        return [("subtypes", self.calls)] if self.calls else []
