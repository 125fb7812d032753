"""The settings that every analysis takes, and those that several share."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, TypeVar

from pydantic import AfterValidator, Field

from exprlake.compendium.tables import INGESTED
from exprlake.settings import Settings, Words

Label = Annotated[str, AfterValidator(str.lower)]
"""A column of the sample table, in any case."""
Labels = Annotated[Words, AfterValidator(lambda names: [name.lower() for name in names])]
NOT_PRIMARY = ["cell line", "metastasis", "treated", "xenograft"]
"""Values of ``material``."""
Given = TypeVar("Given", bound=Settings)


class AnalysisSettings(Settings):
    """The settings that every job takes."""

    spans_populations: ClassVar[bool] = False
    """Whether the job may take several populations of a harmonised matrix, as it never compares their values."""

    where: str | None = None
    """An SQL condition on the sample table, such as `platform = 'GPL96'`."""
    name: str = Field("default", pattern=r"^\w[\w .-]{0,79}$")
    """Which analysis this is. A new run replaces the results of the same name."""
    matrix: str = INGESTED
    """A harmonised matrix to use in place of the ingested one."""
    skip_materials: Words = NOT_PRIMARY
    """Samples with one of these in `material` are left out; with `treated`, so are those marked as treated.
    They stay if `where` or the contrast names that column, or if nothing else is selected. `none` keeps them all."""
    keep_repeats: bool = False
    """Count a specimen as often as the lake holds it, and not once."""
    discovered: str | None = None
    """The name of a `discover` analysis, whose calls stand in for the label `subtype`."""
    seed: int = Field(0, ge=0)
    """The seed of every random draw."""
    preset: Literal["paper"] | None = None
    """`paper` switches to the published procedure wherever the default departs from it."""

    def selections(self) -> list[str | None]:
        """Every condition by which the job selects samples. Their studies are the run's inputs."""
        return [self.where]

    def upstream(self) -> list[tuple[str, str]]:
        """The (job, analysis) results that the job reads. They are inputs too."""
        return []

    def derived_matrix(self) -> str | None:
        """The matrix that the job writes, if any."""
        return None


class ContrastSettings(AnalysisSettings):
    """For a job that compares two sides. See ``compendium.contrast``."""

    contrast: Label = "disease"
    """The column that tells the two sides apart."""
    case: str | None = None
    """The level whose difference from `control` is reported. For `disease` it is `cancer`."""
    control: str | None = None
    """The reference level, or `rest` for all other levels. It is `normal` for `disease`, and otherwise `rest`."""


class OneSubtypeSettings(AnalysisSettings):
    """For a job that compares one subtype with the rest."""

    subtype: str
    """The subtype: a value of `subtype_column`. Samples with another value there are the rest."""
    subtype_column: Label = "subtype"
    """The column of labels."""


def inheriting(given: Given, stored: Mapping[str, Any], shared: type[Settings]) -> Given:
    """A query's settings, with a stored run's in place of those of ``shared`` that were not given."""
    inherited = shared.model_fields.keys() - given.model_fields_set
    return given.model_copy(update={name: value for name, value in stored.items() if name in inherited})
