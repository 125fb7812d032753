"""From values to calls, study by study, and the calls' home in the lake."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.analyses.context import Context
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.analyses.modulemap.tables import CALLS
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import TILE_BYTES, Reader
from exprlake.errors import InputError, few
from exprlake.lake.storage import DataFile, Storage, Writer
from exprlake.stats.centring import less_means
from exprlake.stats.modulemap.calls import MEASURED, PLANES, Calls
from exprlake.stats.modulemap.derived import coexpressed, moving_genes
from exprlake.stats.streams import stream

ARRAYS_PER_TILE = 512
UNFIT_SCALES = ("z-score",)
Tile = dict[str, slice]
"""Neighbouring whole studies, each with its rows."""


def select_arrays(context: Context[Any], where: str | None) -> Aligned:
    samples = context.select(where, UNFIT_SCALES)
    if samples["study"].is_unique:
        raise InputError(
            f"No study has two selected arrays ({few(samples['study'])}), and a gene can only move from its mean in "
            "its study. Select whole studies."
        )
    return context.align(samples, "gene")


def study_rows(samples: pd.DataFrame) -> dict[str, slice]:
    """A selection keeps each study's samples together."""
    groups = samples.groupby("study", sort=False).indices
    return {str(study): slice(int(rows[0]), int(rows[-1]) + 1) for study, rows in groups.items()}


def tiles_of(samples: pd.DataFrame) -> list[Tile]:
    tiles: list[Tile] = []
    for study, rows in study_rows(samples).items():
        if not tiles or rows.stop - first_array(tiles[-1]) > ARRAYS_PER_TILE:
            tiles.append({})
        tiles[-1][study] = rows
    return tiles


def first_array(tile: Tile) -> int:
    return next(iter(tile.values())).start


def call_study(reader: Reader, rows: slice, threshold: float) -> Calls:
    """A large study is read a slab of genes at a time."""
    arrays = rows.stop - rows.start
    width = max(1, TILE_BYTES // (4 * arrays))
    slabs = (reader.read(slice(first, first + width), rows) for first in range(0, reader.shape[1], width))
    return Calls(np.concatenate([Calls.of(less_means(slab), threshold).bits for slab in slabs]), arrays)


class Called(NamedTuple):
    file: DataFile
    totals: np.ndarray
    coverage_g: np.ndarray
    """How many arrays measured each gene."""
    clusters: dict[str, list[np.ndarray]]
    """By study."""


@dataclass(frozen=True)
class Caller:
    """The task that reads a tile's values. No later step does."""

    reader: Reader
    genes: np.ndarray
    writer: Writer
    settings: ModuleMapSettings

    def __call__(self, tile: Tile) -> Called:
        studies, clusters, coverage_g = [], {}, np.zeros(len(self.genes), int)
        for study, rows in tile.items():
            studies.append(call_study(self.reader, rows, self.settings.threshold))
            counts = studies[-1].per_gene()
            coverage_g += counts[:, MEASURED]
            if wanted := self.settings.clusters_per_study:
                genes = moving_genes(counts[:, :MEASURED].sum(axis=1))
                generator = stream(self.settings.seed, "study clusters", study)
                groups = coexpressed(less_means(self.reader.read(genes, rows)), wanted, generator)
                clusters[study] = [genes[group] for group in groups]
        calls = Calls.join(studies)
        return Called(self._write(calls, first_array(tile)), calls.totals, coverage_g, clusters)

    def _write(self, calls: Calls, first: int) -> DataFile:
        offsets = np.arange(len(self.genes) + 1, dtype=np.int32) * calls.bits[0].size
        rows = {"gene": self.genes, "bits": pa.ListArray.from_arrays(offsets, calls.bits.view(np.int64).ravel())}
        partition = {"analysis": self.settings.name}
        table = CALLS.to_arrow(rows, first_array=first, arrays=calls.arrays, **partition)
        plain = ["first_array", "arrays", "analysis"]
        return self.writer.write_groups(CALLS.name, [table], partition, use_dictionary=plain)


def read_tile(storage: Storage, file: DataFile) -> tuple[Calls, int]:
    """A file's calls, and the number of its first array."""
    table = storage.read([file], ["first_array", "arrays", "bits"])
    words = table["bits"].combine_chunks().values.to_numpy().astype(np.uint64)
    return Calls(words.reshape(len(table), PLANES, -1), table["arrays"][0].as_py()), table["first_array"][0].as_py()


def read_calls(storage: Storage, files: Sequence[DataFile]) -> Calls:
    """A tile at a time, so that the calls are held only once."""
    rows = storage.read(files, ["arrays"])["arrays"].to_numpy()
    genes = len(rows) // len(files)
    return Calls.placed((read_tile(storage, file) for file in files), genes, int(rows[::genes].sum()))
