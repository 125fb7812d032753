"""What ``scores`` and ``score`` can be told."""

from typing import ClassVar, Literal

from exprlake.analyses.signatures.settings import PAPER_SCORING, SignatureSettings, TumourSettings


class ScoresSettings(SignatureSettings):
    """The settings of the job ``scores``."""

    presets: ClassVar = {"paper": {"scoring": "ssgsea", "min_coverage": 0}}

    scoring: Literal["rank", "ssgsea", "mean"] = "rank"
    """A score is the weighted mean of the genes' percentiles within the sample (for a lone gene, its log2 value);
    their ssGSEA score; or the weighted mean of their log2 values. Each depends on its own sample alone."""


class ScoreSettings(SignatureSettings, TumourSettings):
    """The settings of the query ``score``."""

    presets: ClassVar = {"paper": PAPER_SCORING | {"scale": "range", "tumours_only": True}}

    tumours_only: bool = False
    """Leave out samples whose `disease` is `normal` or `other`."""
    scale: Literal["level", "sd", "range"] = "level"
    """The column `score` is the level itself, the level in standard deviations of its cohort, or its rank there
    from 0 to 1."""
    reference: str | None = None
    """A cohort that the metagene analysis `name` scored. The column `score` then places each sample among that
    cohort's, from 0 to 1."""
