"""What ``subtypes`` can be told."""

from typing import ClassVar, Literal

from pydantic import Field

from exprlake.analyses.settings import Labels, OneSubtypeSettings


class SubtypesSettings(OneSubtypeSettings):
    """The settings of the job ``subtypes``."""

    presets: ClassVar = {"paper": {"tests": "formula", "fdr_rule": "median", "fdr": 0.0}}

    alike: Labels = ["tissue", "disease", "material"]
    """A sample is called only if, in these columns, it has a value that some labelled sample has, or no value.
    `none` calls every selected sample."""
    min_samples: int = Field(3, ge=2)
    """A cohort counts as labelled with this many samples of the subtype, and as many of the rest.
    Any cohort needs twice as many in all."""
    level: Literal["auto", "probe", "gene"] = "auto"
    """The features: `auto` takes probes where all studies share them, else genes."""
    index_cohorts: int = Field(5, ge=1)
    """Each labelled cohort is compared with this many of the largest."""
    top: int = Field(100, ge=1, le=2000)
    """How many of the strongest features are compared between cohorts, and make a classifier."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """A criterion of equivalence needs p-values under this."""
    tests: Literal["permutation", "formula"] = "permutation"
    """The p-values that decide joint clustering and overlap. The paper's formulae reject too often."""
    permutations: int = Field(1000, ge=20, le=100_000)
    """Relabellings for SAM, overlap and cross-prediction. The Fasano-Franceschini test takes ten times as many."""
    fdr: float = Field(0.05, ge=0, lt=1)
    """The false discovery rate of the signature."""
    fdr_rule: Literal["mean", "median"] = "mean"
    """How SAM counts false calls. The paper's `median` often reports 0% in noise."""
    min_fold: float = Field(1.0, ge=1)
    """A feature of the signature must change by this factor."""
