"""What ``differential`` can be told."""

from typing import ClassVar, Literal

from pydantic import Field

from exprlake.analyses.settings import ContrastSettings, Label, Labels
from exprlake.settings import Files


class DifferentialSettings(ContrastSettings):
    """The settings of ``differential``."""

    presets: ClassVar = {
        "paper": {
            "df": "residual",
            "scheme": "shuffle",
            "call_by": "permutation",
            "min_group": 20,
            "set_test": "overlap",
        }
    }

    formula: str | None = None
    """Fixed terms and random intercepts, as in lme4, such as `y ~ disease + age + (1|centre)`. Each study's effect
    is adjusted for them. If there are random terms, the sample-level model is fitted too, for their variances."""
    other_levels: bool = False
    """Keep samples of the contrast's other levels in the model."""
    tissue_column: Label = "tissue"
    """The column whose levels are the replicates across which an effect must hold."""
    blocks: Labels = ["patient", "batch"]
    """Labels that each study's effect allows for, wherever its samples have them. `none` ignores them."""
    keep_shifts: bool = False
    """Leave a study as it is even if three quarters of its features move one way. By default its samples are then
    centred, since its two sides were most likely normalised apart."""
    min_group: int | None = Field(None, ge=0)
    """A tissue needs this many samples on each side. It is 2 by default; with `df`, 20 if any tissue has so many."""
    min_tissues: int = Field(2, ge=1)
    """A feature is tested if it has an effect in this many tissues, or in as many as any feature has."""
    min_studies: int = Field(2, ge=1)
    """A feature is tested if it has an effect in this many studies, or in as many as any feature has."""
    level: Literal["auto", "probe", "gene"] = "auto"
    """The features: `auto` takes probes where all studies share them, else genes."""
    variances: bool = False
    """Also fit the sample-level mixed model, for each feature's variance components."""
    df: Literal["satterthwaite", "residual"] | None = None
    """Test by the sample-level mixed model, with these degrees of freedom, in place of the pooled test.
    `satterthwaite` gives lmerTest's result, and `residual` is the paper's. Both call too much when tissues are few.
    If all studies are of counts, the residual variances are moderated."""
    scheme: Literal["sign-flip", "shuffle"] = "sign-flip"
    """The permutation test. The paper's `shuffle` of labels within tissues refits the sample-level model, which
    then also decides; it rejects too often, and is slow."""
    permutations: int | None = Field(None, ge=0, le=10_000_000)
    """The most draws of the permutation test; 0 skips it. It is 10,000 by default, but 0 for a single study, where
    each draw is a refit."""
    call_by: Literal["model", "permutation"] = "model"
    """Whose q-values decide which features are significant."""
    fdr: float = Field(0.01, gt=0, lt=1)
    """The false discovery rate of the significant features."""
    gene_sets: Files = []
    """Gene sets (GMT) to test for moving up or down together."""
    set_test: Literal["ranked", "overlap"] = "ranked"
    """`ranked` tests a set on all genes' statistics. The paper's `overlap` counts its significant genes, and
    favours sets of widely measured or correlated genes."""
    known_genes: Files = []
    """Lists of known cancer genes (GMT), which tell known genes from new candidates."""

    @property
    def tests_samples(self) -> bool:
        """Whether the sample-level mixed model gives the p-values, and not the pooled test."""
        return self.df is not None or self.scheme == "shuffle"

    def draws(self, studies: int) -> int:
        """The most draws of the permutation test, in a run of so many studies."""
        if self.permutations is not None:
            return self.permutations
        is_wanted = studies > 1 or self.tests_samples or self.call_by == "permutation"
        return 10_000 if is_wanted else 0
