"""What ``differential`` can be told."""

from typing import ClassVar, Literal

from pydantic import Field

from exprlake.analyses.settings import AnalysisSettings, Label
from exprlake.settings import Files


class DifferentialSettings(AnalysisSettings):
    presets: ClassVar = {"paper": {"df": "residual", "scheme": "shuffle", "call_by": "permutation"}}

    formula: str | None = None
    """Fixed terms and random intercepts, as in lme4. By default
    `y ~ disease + (1|tissue) + (1|study) + (1|tissue:disease) + (1|study:disease)`."""
    contrast: Label = "disease"
    """The column whose effect is tested: a factor, or a number."""
    case: str | None = None
    """The effect is this level minus `control`. For `disease` it is `cancer`."""
    control: str | None = None
    """The reference level. For `disease` it is `normal`."""
    other_levels: bool = False
    """Keep samples of the contrast's other levels in the model."""
    tissue_column: Label = "tissue"
    """The column whose levels are the replicates across which an effect must hold."""
    min_group: int = Field(20, ge=0)
    """A tissue needs this many samples on each side."""
    min_tissues: int = Field(2, ge=1)
    """A feature is tested if it has both sides in this many tissues, or in all that are selected."""
    level: Literal["auto", "probe", "gene"] = "auto"
    """The features: `auto` takes probes where all studies share them, else genes."""
    df: Literal["satterthwaite", "residual"] = "satterthwaite"
    """The t test's degrees of freedom. The paper's `residual` rejects too often."""
    scheme: Literal["sign-flip", "shuffle"] = "sign-flip"
    """The permutation test. The paper's `shuffle` of labels within tissues rejects too often, and is slow."""
    permutations: int = Field(10_000, ge=0, le=10_000_000)
    """Draws of the permutation test; 0 skips it."""
    call_by: Literal["model", "permutation"] = "model"
    """Whose q-values decide which features are significant."""
    fdr: float = Field(0.01, gt=0, lt=1)
    """The false discovery rate of the significant features."""
    gene_sets: Files = []
    """Gene sets (GMT) to test for over- and under-representation."""
    known_genes: Files = []
    """Lists of known cancer genes (GMT), which tell known genes from new candidates."""
