"""What ``validate`` and ``auc`` can be told."""

from pydantic import Field

from exprlake.analyses.settings import ContrastSettings
from exprlake.analyses.signatures.settings import FigureSettings, SignatureSettings


class ValidateSettings(SignatureSettings, ContrastSettings):
    min_group: int = Field(3, ge=1)
    """A cohort is tested if it has this many samples of each class."""


class AucSettings(FigureSettings, ValidateSettings):
    pass
