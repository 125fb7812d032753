"""The datasets' scores in scratch files, gene after gene, so that a task reads its blocks and little else."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from exprlake.analyses.coexpression.tables import DATASETS
from exprlake.lake.storage import Storage, Writer
from exprlake.stats.coexpression.edges import Load
from exprlake.stats.coexpression.products import TILE

KEPT_BYTES = 2**28
"""A task keeps its two blocks of all datasets if they fit in this, and otherwise reads each when it is needed."""
_SCHEMA = pa.schema([pa.field("score", pa.float32(), nullable=False)])
_PLAIN = {"compression": "none", "use_dictionary": False, "write_statistics": False, "store_schema": False}


def _genes_per_group(samples: int) -> int:
    """A divisor of ``TILE`` that stays within the 2^20 rows at which the Parquet writer starts another group."""
    return min(TILE, 2**20 >> samples.bit_length())


def write_scores(writer: Writer, blocks: Iterable[np.ndarray]) -> str:
    """All blocks but the last must be whole tiles. The file is never published, so it goes when the run ends."""
    groups = (
        pa.table([block[first : first + _genes_per_group(block.shape[1])].ravel()], schema=_SCHEMA)
        for block in blocks
        for first in range(0, len(block), _genes_per_group(block.shape[1]))
    )
    return writer.write_groups(DATASETS.name, groups, {}, **_PLAIN).path


def read_scores(file: pq.ParquetFile, rows: np.ndarray, samples: int) -> np.ndarray:
    """The genes of these rising ``rows``. One given as -1 reads as NaN."""
    present, step = rows[rows >= 0], _genes_per_group(samples)
    if not len(present):
        return np.full((len(rows), samples), np.nan, np.float32)
    groups = range(present[0] // step, present[-1] // step + 1)
    stored = file.read_row_groups(groups, use_threads=False).column(0).to_numpy().reshape(-1, samples)
    if len(present) == len(rows) == rows[-1] - rows[0] + 1:
        return stored[rows[0] % step :][: len(rows)]
    scores_gs = stored.take(rows - groups[0] * step, axis=0, mode="clip")
    scores_gs[rows < 0] = np.nan
    scores_gs.flags.writeable = False  # like Arrow's own, or Numba would compile every kernel for both kinds
    return scores_gs


@dataclass(frozen=True)
class Panel:
    storage: Storage
    paths: list[str]
    samples_d: np.ndarray
    platform_d: np.ndarray
    rows: np.ndarray
    """Platforms by scanned genes: the gene's row in a file, or -1."""
    genes: np.ndarray
    """The scanned genes, as places among the aligned ones."""

    def loader(self, a: slice, b: slice) -> Load:
        def load(d: int) -> tuple[np.ndarray, np.ndarray]:
            file = self.storage.open(self.paths[d])
            rows, samples = self.rows[self.platform_d[d]], int(self.samples_d[d])
            scores_as = read_scores(file, rows[a], samples)
            return scores_as, scores_as if a == b else read_scores(file, rows[b], samples)

        size = 4 * (len(self.genes[a]) + len(self.genes[b])) * self.samples_d.sum()
        return cache(load) if size <= KEPT_BYTES else load
