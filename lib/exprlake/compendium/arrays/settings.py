"""What commands that read CEL files can be told."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple, Self

from pydantic import Field, field_validator, model_validator

from exprlake.errors import did_you_mean
from exprlake.settings import File, Files, Settings, Words


class Limit(NamedTuple):
    """The range of a quality measure within which an array passes, both ends included."""

    low: float
    high: float


LIMITS = {
    "background": Limit(20, 150),
    "scale_factor": Limit(0.1, 14),
    "percent_present": Limit(20, 65),
    "degradation_slope": Limit(-1.7, 4.75),
    "rle_median": Limit(-0.15, 0.15),
    "nuse_median": Limit(0.97, 1.05),
    "gnuse_median": Limit(-math.inf, 1.25),
}
"""The first four are customary for U133A and U133 Plus 2.0 chips. See ``quality.chip_limits`` for others."""


def limits_of(given: list[str], defaults: Mapping[str, Limit] = LIMITS) -> dict[str, Limit]:
    """The default limits, changed by words such as ``background=20:500``."""
    if given == ["none"]:
        return {}
    limits = dict(defaults)
    for word in given:
        measure, _, span = word.partition("=")
        if measure not in LIMITS:
            raise ValueError(f"there is no measure '{measure}'.{did_you_mean(measure, LIMITS)}")
        try:
            low, high = span.split(":")
            limits[measure] = Limit(float(low or "-inf"), float(high or "inf"))
        except ValueError:
            raise ValueError(f"write a limit as {measure}=LOW:HIGH") from None
        if not limits[measure].low <= limits[measure].high:
            raise ValueError(f"the low limit of {measure} is above its high one")
    return limits


class ArraySettings(Settings):
    """What every command that reads CEL files needs: the layout, the chip types and the quality limits."""

    cdf: File = None
    """The layout of CEL files: a CDF, or a table of probe set, x and y."""
    chip: Words = []
    """The chip types to accept; by default the one that the layout's name gives, or else the commonest."""
    min_probes: int | None = Field(default=None, ge=1)
    """Leave out smaller probe sets; by default 3 for a table, and 1 for a CDF."""
    quality_cdf: File = None
    """The maker's layout, on which to take the raw quality measures when `cdf` is a custom one."""
    limits: Words = []
    """Quality limits to change, such as `background=20:500,gnuse_median=:1.3`; `none` lifts them all."""

    @field_validator("limits")
    @classmethod
    def _readable(cls, given: list[str]) -> list[str]:
        limits_of(given)
        return given


class ArrayIngestSettings(ArraySettings):
    """The settings of ``ingest`` that apply to CEL files."""

    normalize: Literal["rma", "frozen", "gcrma"] | None = None
    """How CEL files become values; by default frozen RMA if the lake has vectors for the layout, and else RMA."""
    sequences: File = None
    """A table of x, y and probe sequence. It selects GCRMA, which needs it unless `cdf` is such a table."""


class FreezeSettings(ArraySettings):
    """The settings of ``freeze``."""

    files: Files = Field(min_length=1)
    """CEL files, folders of them, or tar archives."""
    samples: File = None
    """A sample sheet whose labels divide the arrays into batches; without one, a batch is a day of scanning."""
    batch_by: Words = []
    """The sheet's columns that together name a batch; by default whichever it has of `study`, `tissue` and `batch`."""
    batch_size: int | None = Field(default=None, ge=2)
    """Arrays drawn from each batch; by default the number from 2 to 5 that uses the most arrays."""
    max_batches: int = Field(default=200, ge=2)
    """Batches beyond this number are drawn at random."""
    seed: int = 0
    """The seed of the draws of batches and arrays."""

    @model_validator(mode="after")
    def _has_layout(self) -> Self:
        if not self.cdf:
            raise ValueError("CEL files need their layout: add --cdf")
        return self
