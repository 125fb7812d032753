"""What ``survival`` and its queries can be told."""

from typing import ClassVar

from exprlake.analyses.signatures.settings import FigureSettings, FollowUpSettings, ModelSettings


class SurvivalSettings(ModelSettings):
    every_gene: bool = False
    """Also pool the hazard ratio of every gene, for the report's gene page. This is always done with no signature."""


class PrognosisSettings(FigureSettings, ModelSettings):
    pass


class ScreenSettings(FollowUpSettings):
    presets: ClassVar = {"paper": {"per": "range"}}
