"""What ``harmonize`` can be told."""

from typing import ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from exprlake.analyses.settings import AnalysisSettings, Label, Labels
from exprlake.compendium.tables import INGESTED
from exprlake.settings import Words

DEFAULT_MATRIX = "harmonized"
METHODS = {"xpn": "XPN", "combat": "ComBat", "median": "median centring", "quantile": "quantile normalisation"}


class HarmonizeSettings(AnalysisSettings):
    """The settings of ``harmonize``."""

    spans_populations: ClassVar = True
    presets: ClassVar = {"paper": {"quantiles": "together", "anchor": "none", "protect": "none"}}

    method: Literal["xpn", "combat", "median", "quantile"] = "xpn"
    """What follows quantile normalisation: XPN, ComBat, median centring, or nothing. The result is the matrix
    `harmonized`, or the one that `name` gives."""
    quantiles: Literal["auto", "together", "each", "none"] = "auto"
    """Give all cohorts one distribution, or each its own. `auto` is `together` where all hold intensities of
    much the same features."""
    within: Labels = ["tissue"]
    """Studies are merged only with those that hold the same values of these columns. `none` merges all."""
    anchor: Label = "disease"
    """Where cohorts differ in their mix of this column, the correction is learnt from the one value that most
    of them have, and applied to all samples. `none` learns from all."""
    protect: Labels = ["disease", "subtype", "er"]
    """Labels or quantities whose effects are estimated within studies, and kept. The default ones are protected only
    where their mix differs between studies, and of those that some studies lack, only the best recorded. `none`
    protects nothing."""
    compare: Labels = ["disease", "material", "subtype", "er"]
    """The columns whose mix is compared between cohorts, and reported if it differs and is not protected."""
    keep_repeats: bool = True
    """Keep every copy of a specimen in the matrix. The jobs that read it count each specimen once."""
    min_samples: int = Field(4, ge=4)
    """A cohort needs this many samples to learn from."""
    level: Literal["auto", "probe", "gene"] = "auto"
    """The features: `auto` takes probes where all studies of a population have the same ones, else genes."""
    first: Words = []
    """Studies for XPN to merge first. The rest follow by decreasing size."""
    gene_clusters: int = Field(25, ge=1, le=250)
    """XPN's K."""
    sample_clusters: int = Field(5, ge=2, le=50)
    """XPN's L. It is lowered where cohorts are too small or too unlike to share so many."""
    repeats: int = Field(30, ge=1, le=100)
    """The random clusterings that XPN averages."""
    clustering: Literal["joint", "separate"] = "joint"
    """XPN clusters the samples of two cohorts together, or of each alone and then pairs the clusters."""

    @field_validator("name")
    @classmethod
    def _one_analysis_per_matrix(cls, name: str) -> str:
        if name.lower() == INGESTED:
            raise ValueError("that is the name of the original values; choose another")
        return "default" if name == DEFAULT_MATRIX else name

    @model_validator(mode="after")
    def _does_something_new(self) -> Self:
        if self.matrix == self.derived_matrix():
            raise ValueError(f"The matrix '{self.matrix}' cannot be made from itself; give the new one a --name")
        if (self.method, self.quantiles) == ("quantile", "none"):
            raise ValueError("--method quantile with --quantiles none would change nothing")
        return self

    def derived_matrix(self) -> str:
        """The name of the matrix that it writes."""
        return DEFAULT_MATRIX if self.name == "default" else self.name
