"""The task that reads one CEL file: its identity, its raw measures and its corrected or frozen values."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from exprlake.compendium.arrays.chips import misfit, of_another_chip, places_of
from exprlake.compendium.arrays.duplicates import digest, with_intensities
from exprlake.compendium.arrays.quality import raw_measures, spread
from exprlake.compendium.arrays.records import Array, Recipe
from exprlake.compendium.arrays.vectors import StoredVectors
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import ArrayFile, inflated
from exprlake.formats.affymetrix.layout import Layout
from exprlake.stats import arrays as stats


class Scan(NamedTuple):
    array: Array
    values: str = ""
    """In scratch: its expression for frozen RMA, and otherwise its corrected perfect matches."""


@dataclass(frozen=True)
class Scanner:
    study: str
    recipe: Recipe
    layout: Layout
    quality_layout: Layout
    vectors: StoredVectors | None
    scratch: Scratch | None
    """None on a dry run."""

    def __call__(self, file: ArrayFile) -> Scan:
        array = Array(self.study, file.sample, file, self.recipe)
        try:
            data = file.read()
            array = replace(array, file_fingerprint=digest(data))
            content = inflated(data)
            cel = parse_cel(content)
            cells_yx = cel.cells_yx
            rows, columns = cel.cells_yx.shape
            array = replace(array, chip=cel.chip, scan_date=cel.scan_date, rows=rows, columns=columns)
            if why := misfit(self.layout, rows, columns) or misfit(self.quality_layout, rows, columns):
                return Scan(of_another_chip(array, why))
            values, measures = self._normalise(cells_yx)
        except InputError as error:
            return Scan(replace(array, status="unusable", fault=str(error).removeprefix(f"{file.path}: ").rstrip(".")))
        array = replace(
            with_intensities(array, cells_yx),
            content_hash=array.file_fingerprint if content is data else digest(content),
            measures=raw_measures(cells_yx, self.quality_layout) | measures,
        )
        return Scan(array, self.scratch.put([values]) if self.scratch else "")

    def _normalise(self, cells_yx: np.ndarray) -> tuple[np.ndarray, dict[str, float]]:
        places = places_of(self.layout, cells_yx.shape)
        pm_p = cells_yx.take(places.pm_p)
        if self.recipe.normalization == "gcrma":
            return stats.gcrma_background(pm_p, cells_yx.take(places.mm_p), _basis_of(self.layout)), {}
        if self.vectors is None:
            return stats.rma_background(pm_p), {}
        expression_g, gnuse_g = self.vectors.load().apply(stats.rma_background(pm_p), self.layout.sizes_g)
        return expression_g, spread("gnuse", gnuse_g, 95, 99)


@lru_cache(maxsize=1)
def _basis_of(layout: Layout) -> stats.AffinityBasis:
    assert layout.sequences_p is not None
    return stats.affinity_basis(layout.sequences_p)
