"""The files and layouts that a command names, and reading them on executors."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from exprlake.cluster.executors import Executors
from exprlake.compendium.arrays.chips import of_one_chip
from exprlake.compendium.arrays.records import Recipe, accession_order
from exprlake.compendium.arrays.scan import Scan, Scanner
from exprlake.compendium.arrays.settings import ArraySettings
from exprlake.compendium.arrays.vectors import StoredVectors
from exprlake.compendium.scratch import Scratch
from exprlake.errors import counted
from exprlake.formats.affymetrix.files import ArrayFile, find_arrays, read_layout
from exprlake.formats.affymetrix.layout import Layout


@dataclass(frozen=True)
class Source:
    settings: ArraySettings
    paths: Sequence[str]
    sequences: str | None = None

    @cached_property
    def files(self) -> list[ArrayFile]:
        """Earliest accession first, whatever the order in which they were named."""
        single = (getattr(self.settings, name) for name in self.settings.file_fields() if name != "files")
        return sorted(find_arrays(self.paths, [path for path in single if isinstance(path, str)]), key=accession_order)

    @cached_property
    def layout(self) -> Layout:
        assert self.settings.cdf
        return read_layout(self.settings.cdf, self.settings.min_probes, self.sequences)

    @cached_property
    def quality_layout(self) -> Layout:
        return read_layout(self.settings.quality_cdf) if self.settings.quality_cdf else self.layout

    @property
    def notes(self) -> list[str]:
        dropped = self.layout.dropped
        return [f"Left out {counted(dropped, 'probe set')} with too few probes."] * bool(dropped)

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
        """``chips`` are the types that the study or its vectors already have."""
        scanner = Scanner(study, recipe, self.layout, self.quality_layout, vectors, scratch)
        scans = executors.map(scanner, files, f"Reading {counted(len(files), 'array')}")
        known = list(dict.fromkeys([*chips, *self.settings.chip]))
        arrays = of_one_chip([scan.array for scan in scans], self.layout, str(self.settings.cdf), known)
        return [scan._replace(array=array) for scan, array in zip(scans, arrays, strict=True)]
