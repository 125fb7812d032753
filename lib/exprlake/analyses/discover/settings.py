"""What ``discover`` can be told."""

from pydantic import Field

from exprlake.analyses.settings import AnalysisSettings, Label, Labels


class DiscoverSettings(AnalysisSettings):
    """The settings of ``discover``."""

    tissue_column: Label = "tissue"
    """Subtypes are sought within each level of this column. `none` takes all samples together."""
    tumours_only: bool = True
    """Leave out samples whose `disease` is `normal` or `other`, unless `where` names that column."""
    min_samples: int = Field(30, ge=12)
    """A cohort is clustered if it has this many patients. Smaller ones are only called."""
    genes: int = Field(1000, ge=10)
    """Each group of samples is split on this many of the genes that vary most within it."""
    max_subtypes: int = Field(8, ge=2, le=30)
    """The most clusters in one cohort."""
    resamples: int = Field(100, ge=10, le=10_000)
    """Each split is the consensus of this many draws of four fifths of the samples."""
    permutations: int = Field(199, ge=99, le=100_000)
    """Draws of the null for each split, and relabellings for each test of equivalence."""
    alpha: float = Field(0.05, gt=0, lt=1)
    """The false discovery rate among cohorts that are said to have clusters, and the level of each test of
    equivalence."""
    index_cohorts: int = Field(5, ge=1)
    """Each cohort's clusters are matched with those of this many of the largest cohorts."""
    markers: int = Field(50, ge=1, le=1000)
    """How many marker genes to list for each subtype in each direction."""
    min_margin: float = Field(0.33, ge=0, le=1)
    """A sample with a smaller margin gets no subtype. A third leaves out the middle third between two centroids."""
    compare: Labels = ["subtype", "diagnosis", "er", "grade", "stage", "node", "size", "age", "sex", "batch"]
    """Labels whose ties to each subtype are tested. They play no part in finding the subtypes."""
