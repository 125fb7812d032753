"""The task that reads one CEL file: its identity, its raw measures and its corrected or frozen values."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import xxhash

from exprlake.compendium.arrays.records import Array, Recipe
from exprlake.compendium.arrays.scratch import Scratch
from exprlake.compendium.arrays.vectors import StoredVectors
from exprlake.errors import InputError
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import ArrayFile, inflated
from exprlake.formats.affymetrix.layout import Layout
from exprlake.stats import arrays as stats
from exprlake.stats.arrays.mas5 import PRESENT

SKETCH = 32


class Scan(NamedTuple):
    array: Array
    values: str = ""
    """In scratch: its expression for frozen RMA, and otherwise its corrected perfect matches."""


class _Places(NamedTuple):
    """A layout as indices into the cells of a chip of one shape."""

    pm_p: np.ndarray
    mm_p: np.ndarray
    is_probe_yx: np.ndarray
    paired_p: np.ndarray | slice
    """The probes of those sets that have all their mismatches."""
    paired_sizes_g: np.ndarray


@dataclass(frozen=True)
class Scanner:
    study: str
    recipe: Recipe
    layout: Layout
    quality_layout: Layout
    vectors: StoredVectors | None
    scratch: Scratch | None
    """None on a dry run."""
    _places: dict[tuple[Layout, tuple[int, ...]], _Places] = field(default_factory=dict)

    def __call__(self, file: ArrayFile) -> Scan:
        array = Array(self.study, file.sample, file, self.recipe)
        try:
            data = file.read()
            array = replace(array, file_fingerprint=digest(data))
            content = inflated(data)
            cel = parse_cel(content)
            cells_yx, (rows, columns) = cel.cells_yx, cel.cells_yx.shape
            array = replace(array, chip=cel.chip, scan_date=cel.scan_date, rows=rows, columns=columns)
            if misfit := _misfit(self.layout, rows, columns) or _misfit(self.quality_layout, rows, columns):
                return Scan(replace(array, status="other chip", fault=f"{describe_chip(array)}; {misfit}"))
            values, measures = self._normalise(cells_yx)
        except InputError as error:
            return Scan(replace(array, status="unusable", fault=str(error).removeprefix(f"{file.path}: ").rstrip(".")))
        array = replace(
            array,
            content_hash=array.file_fingerprint if content is data else digest(content),
            # Halves go up, as in the scanner's own text files.
            intensity_hash=digest(np.floor(cells_yx * np.float32(10) + np.float32(0.5))),
            sketch=cells_yx.ravel()[np.linspace(0, cells_yx.size - 1, SKETCH + 2, dtype=int)[1:-1]].tolist(),
            measures=defined(self._raw_measures(cells_yx) | measures),
        )
        return Scan(array, self.scratch.put([values]) if self.scratch else "")

    def _normalise(self, cells_yx: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        places = self._places_of(self.layout, cells_yx.shape)
        pm_p = cells_yx.take(places.pm_p)
        if self.recipe.normalization == "gcrma":
            return stats.gcrma_background(pm_p, cells_yx.take(places.mm_p), self._basis), {}
        if self.vectors is None:
            return stats.rma_background(pm_p), {}
        expression_g, gnuse_g = self.vectors.load().apply(stats.rma_background(pm_p), self.layout.sizes_g)
        return expression_g, spread("gnuse", gnuse_g, 95, 99)

    def _raw_measures(self, cells_yx: np.ndarray) -> dict[str, float]:
        places = self._places_of(self.quality_layout, cells_yx.shape)
        pm_p = cells_yx.take(places.pm_p)
        measures = {"degradation_slope": stats.degradation_slope(pm_p, self.quality_layout.sizes_g)}
        zones = stats.zone_background(cells_yx, places.is_probe_yx)
        if has_zones := np.isfinite(zones.level_yx).any():
            measures["background"] = np.nanmean(zones.level_yx)
        if len(sizes_g := places.paired_sizes_g):
            pm_at, mm_at = places.pm_p[places.paired_p], places.mm_p[places.paired_p]
            p_values = stats.detection_p_values(pm_p[places.paired_p], cells_yx.take(mm_at), sizes_g)
            measures["percent_present"] = 100 * np.mean(p_values < PRESENT)
            if has_zones:
                corrected_yx = zones.correct(cells_yx)
                signal_g = stats.mas5_signal(corrected_yx.take(pm_at), corrected_yx.take(mm_at), sizes_g)
                measures["scale_factor"] = stats.scale_factor(signal_g)
        return measures

    @cached_property
    def _basis(self) -> stats.AffinityBasis:
        assert self.layout.sequences_p is not None
        return stats.affinity_basis(self.layout.sequences_p)

    def _places_of(self, layout: Layout, shape: tuple[int, ...]) -> _Places:
        if (layout, shape) not in self._places:
            pm_p, mm_p = (y.astype(np.intp) * shape[1] + x for y, x in (layout.pm_yx, layout.mm_yx))
            is_probe = np.zeros(shape[0] * shape[1], bool)
            is_probe[pm_p] = is_probe[mm_p[layout.paired_p]] = True
            paired_g = np.logical_and.reduceat(layout.paired_p, np.cumsum(layout.sizes_g) - layout.sizes_g)
            paired_p = slice(None) if paired_g.all() else np.repeat(paired_g, layout.sizes_g)
            self._places[layout, shape] = _Places(
                pm_p, mm_p, is_probe.reshape(shape), paired_p, layout.sizes_g[paired_g]
            )
        return self._places[layout, shape]


def digest(data: bytes | np.ndarray) -> str:
    """SHA-256 of a text CEL file would take as long as parsing it."""
    return xxhash.xxh3_128_hexdigest(data.data if isinstance(data, np.ndarray) else data)


def file_digest(file: ArrayFile) -> str:
    """The ``file_fingerprint`` that a scan would record."""
    try:
        return digest(file.read())
    except InputError:
        return ""


def spread(name: str, values: np.ndarray, *percentiles: int) -> dict[str, float]:
    """The median, interquartile range and any percentiles of the values that are defined."""
    if not len(values := values[np.isfinite(values)]):
        return {}
    lower, middle, upper, *rest = np.percentile(values, [25, 50, 75, *percentiles]).tolist()
    others = {f"{name}_{percent}": value for percent, value in zip(percentiles, rest, strict=True)}
    return {f"{name}_median": middle, f"{name}_iqr": upper - lower} | others


def defined(measures: dict[str, float]) -> dict[str, float]:
    return {name: float(value) for name, value in measures.items() if np.isfinite(value)}


def describe_chip(array: Array) -> str:
    return f"is of another chip, {array.chip or 'unnamed'} with {array.columns} by {array.rows} cells"


def _misfit(layout: Layout, rows: int, columns: int) -> str | None:
    if layout.shape:
        return None if layout.shape == (rows, columns) else "the CDF is for {1} by {0}".format(*layout.shape)
    fits = layout.extent[0] <= rows and layout.extent[1] <= columns
    return None if fits else "the probe table needs {1} by {0}".format(*layout.extent)
