"""What ``validate`` and ``auc`` can be told."""

from pydantic import Field

from exprlake.analyses.settings import ContrastSettings
from exprlake.analyses.signatures.settings import FigureSettings, SignatureSettings


class ValidateSettings(SignatureSettings, ContrastSettings):
    """The settings of the job ``validate``."""

    min_group: int = Field(3, ge=1)
    """A cohort is tested if it has this many samples of each class."""


class AucSettings(FigureSettings, ValidateSettings):
    """The settings of the query ``auc``."""
