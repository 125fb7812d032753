"""What ``survival`` and its queries can be told."""

from typing import ClassVar

from exprlake.analyses.signatures.settings import FigureSettings, FollowUpSettings, ModelSettings


class SurvivalSettings(ModelSettings):
    """The settings of the job ``survival``."""

    every_gene: bool = False
    """Also pool the hazard ratio of every gene, for the report's gene page. This is always done with no signature."""


class PrognosisSettings(FigureSettings, ModelSettings):
    """The settings of the query ``prognosis``."""


class ScreenSettings(FollowUpSettings):
    """The settings of the query ``screen``."""

    presets: ClassVar = {"paper": {"per": "range"}}
