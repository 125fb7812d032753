"""What ``annotate`` can be told."""

from typing import Self

from pydantic import model_validator

from exprlake.settings import File, Files, Settings


class AnnotateSettings(Settings):
    """The settings of ``annotate``."""

    ontologies: Files = []
    """OBO files of diseases, anatomy and cell lines. Where several have a name, the first wins."""
    overrides: File = None
    """A sample sheet whose filled cells win over every other label. It replaces earlier overrides."""
    sheet: File = None
    """Annotate this sample sheet or SDRF file instead of a lake, into `output`."""
    output: str | None = None
    """The annotated sheet."""

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if not self.ontologies and (self.sheet or not self.overrides):
            raise ValueError("Give --ontologies, or for a lake at least --overrides")
        if bool(self.sheet) != bool(self.output):
            raise ValueError("--sheet and --output go together")
        return self
