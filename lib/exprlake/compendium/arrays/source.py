"""Reading the CEL files that a command names. A task for each gives its identity, measures and corrected values."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.chips import misfit, of_another_chip, of_one_chip, places_of
from exprlake.compendium.arrays.duplicates import digest, with_intensities
from exprlake.compendium.arrays.quality import raw_measures, spread
from exprlake.compendium.arrays.records import Array, Recipe, accession_order
from exprlake.compendium.arrays.settings import ArraySettings
from exprlake.compendium.arrays.vectors import StoredVectors
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError, counted
from exprlake.formats.affymetrix.cel import parse_cel
from exprlake.formats.affymetrix.files import ArrayFile, find_arrays, inflated, read_layout
from exprlake.formats.affymetrix.layout import ChipLayout
from exprlake.stats import arrays as stats


class Scan(NamedTuple):
    """One file's record, and where its values wait."""

    array: Array
    values: str = ""
    """In scratch: its expression for frozen RMA, and otherwise its corrected perfect matches."""


@dataclass(frozen=True)
class Scanner:
    """The task: read one file. A fault in it goes into its record, and raises no error."""

    study: str
    recipe: Recipe
    layout: ChipLayout
    quality_layout: ChipLayout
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
            why = misfit(self.layout, rows, columns) or misfit(self.quality_layout, rows, columns)
            if why:
                return Scan(of_another_chip(array, why))
            values, measures = self._normalise(cells_yx)
        except InputError as error:
            fault = str(error).removeprefix(f"{file.path}: ").rstrip(".")
            return Scan(replace(array, status="unusable", fault=fault))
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
        corrected_p = stats.rma_background(pm_p)
        expression_g, gnuse_g = self.vectors.load().apply(corrected_p, self.layout.sizes_g)
        return expression_g, spread("gnuse", gnuse_g, 95, 99)


@lru_cache(maxsize=1)
def _basis_of(layout: ChipLayout) -> stats.AffinityBasis:
    assert layout.sequences_p is not None
    return stats.affinity_basis(layout.sequences_p)


@dataclass(frozen=True)
class ArraySource:
    """The CEL files and the layouts that a command names."""

    settings: ArraySettings
    paths: Sequence[str]
    sequences: str | None = None

    @cached_property
    def files(self) -> list[ArrayFile]:
        """Earliest accession first, whatever the order in which they were named."""
        named = [getattr(self.settings, name) for name in self.settings.file_fields() if name != "files"]
        other_inputs = [path for path in named if isinstance(path, str)]
        return sorted(find_arrays(self.paths, other_inputs), key=accession_order)

    @cached_property
    def layout(self) -> ChipLayout:
        """The probe sets that become the study's features."""
        assert self.settings.cdf
        return read_layout(self.settings.cdf, self.settings.min_probes, self.sequences)

    @cached_property
    def quality_layout(self) -> ChipLayout:
        """The probe sets on which the raw quality measures are taken."""
        return read_layout(self.settings.quality_cdf) if self.settings.quality_cdf else self.layout

    @property
    def notes(self) -> list[str]:
        """What the user should know about the layout."""
        if not self.layout.dropped:
            return []
        return [f"Left out {counted(self.layout.dropped, 'probe set')} with too few probes."]

    def scan(
        self,
        executors: Executors,
        files: Sequence[ArrayFile],
        study: str,
        recipe: Recipe,
        scratch: Scratch | None,
        chips: Sequence[str] = (),
        vectors: StoredVectors | None = None,
    ) -> list[Scan]:
        """Read each file in a task, and mark those of another chip. ``chips`` are the types that the study has."""
        scanner = Scanner(study, recipe, self.layout, self.quality_layout, vectors, scratch)
        scans = executors.map(scanner, files, f"Reading {counted(len(files), 'array')}")
        known = list(dict.fromkeys([*chips, *self.settings.chip]))
        arrays = of_one_chip([scan.array for scan in scans], self.layout, str(self.settings.cdf), known)
        return [scan._replace(array=array) for scan, array in zip(scans, arrays, strict=True)]
