"""Reading any rectangle of a selection's values, in a task or on the driver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np

from exprlake.compendium.blocks import SAMPLES_PER_FILE, BlockFile, samples_in
from exprlake.compendium.tables import BLOCK
from exprlake.lake.storage import DataFile, Storage

Index = slice | np.ndarray
TILE_BYTES = 96 * 2**20


@dataclass(frozen=True)
class Reader:
    """Small enough to travel in a task's closure: it knows where values are, and holds none."""

    storage: Storage
    paths: list[str]
    list_of_file: np.ndarray
    positions: np.ndarray
    """Feature lists by common features: where each is stored, or -1."""
    file_s: np.ndarray
    row_s: np.ndarray

    @classmethod
    def of_files(cls, storage: Storage, files: Sequence[DataFile], features: int) -> Self:
        """All of some files from ``write_blocks`` that have the same features, such as a run's scratch files."""
        file_s, row_s = files_and_rows([samples_in(file, features) for file in files])
        paths = [file.path for file in files]
        return cls(storage, paths, np.zeros(len(files), int), np.arange(features)[None], file_s, row_s)

    def reindexed(self, features: np.ndarray) -> Self:
        """A reader of these features, in this order. One given as -1 reads as NaN."""
        return replace(self, positions=np.where(features >= 0, self.positions[:, features], -1))

    def of_samples(self, samples: Index) -> Self:
        """A reader of these samples, in this order. It names only their files, so it is small to ship."""
        files, file_s = np.unique(self.file_s[samples], return_inverse=True)
        return replace(
            self,
            paths=[self.paths[file] for file in files],
            list_of_file=self.list_of_file[files],
            file_s=file_s.astype(np.int32),
            row_s=self.row_s[samples],
        )

    def as_stored(self, features: int) -> Self:
        """Where all files have one list of so many features: a reader of that whole list, in its own order."""
        return replace(self, list_of_file=np.zeros(len(self.paths), int), positions=_in_order(features))

    @property
    def shape(self) -> tuple[int, int]:
        """Samples by features."""
        return len(self.file_s), self.positions.shape[1]

    def read(self, features: Index = slice(None), samples: Index = slice(None)) -> np.ndarray:
        """Float32, samples by features, NaN where not measured. Only the blocks needed are read."""
        file_s, row_s, positions = self.file_s[samples], self.row_s[samples], self.positions[:, features]
        values_sg = np.empty((len(file_s), positions.shape[1]), dtype=np.float32)
        plans = {kind: _plan(positions[kind]) for kind in np.unique(self.list_of_file[file_s]).tolist()}
        buffer = np.empty(SAMPLES_PER_FILE * BLOCK, dtype=np.float32)
        for number, span, rows, target in _visits(file_s, row_s):
            complete, copies = plans[self.list_of_file.item(number)]
            out = values_sg[target]
            if not complete:
                out[:] = np.nan
            if copies:
                _fill(out, BlockFile(self.storage, self.paths[number]), copies, span, rows, buffer)
            if not isinstance(target, slice):
                values_sg[target] = out
        return values_sg

    def feature_tiles(self, tile_bytes: int = TILE_BYTES) -> list[slice]:
        """Ranges of features whose values for all samples fit in ``tile_bytes``, and are many enough to share out."""
        samples, features = self.shape
        width = max(1, min(tile_bytes // (4 * samples), 4 * BLOCK))
        width = width // BLOCK * BLOCK or 2 ** (width.bit_length() - 1)  # a tile that straddles blocks reads both
        return [slice(first, min(first + width, features)) for first in range(0, features, width)]

    def sample_tiles(self, tile_bytes: int = TILE_BYTES) -> list[slice]:
        """Ranges of samples for all features, cut between files where that fits in ``tile_bytes``."""
        samples, features = self.shape
        height = max(1, tile_bytes // (4 * features))
        ends = np.append(np.flatnonzero(np.diff(self.file_s)) + 1, samples)
        tiles, first = [], 0
        while first < samples:
            fitting = ends[(ends > first) & (ends <= first + height)]
            tiles.append(slice(first, first := int(fitting[-1]) if len(fitting) else first + height))
        return tiles


@lru_cache(maxsize=64)
def _in_order(features: int) -> np.ndarray:
    """One array for all readers of this width, so that it is pickled once."""
    return np.arange(features, dtype=np.int32)[None]


def files_and_rows(sizes: Sequence[int]) -> tuple[np.ndarray, np.ndarray]:
    """Each sample's file and its row there, where files of these sizes follow one another."""
    file_s = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return file_s, (np.arange(len(file_s)) - np.searchsorted(file_s, file_s)).astype(np.int32)


class _Copy(NamedTuple):
    """Which columns of a block go to which of the result's."""

    block: int
    stored: Index
    wanted: Index


def _plan(positions: np.ndarray) -> tuple[bool, list[_Copy]]:
    """Whether all features are stored, and how to copy those that are."""
    wanted = np.flatnonzero(positions >= 0)
    wanted = wanted[np.argsort(positions[wanted] // BLOCK, kind="stable")]
    blocks, firsts = np.unique(positions[wanted] // BLOCK, return_index=True)
    parts = zip(blocks.tolist(), np.split(wanted, firsts[1:]), strict=False)
    return len(wanted) == len(positions), [_Copy(b, _as_slice(positions[w] % BLOCK), _as_slice(w)) for b, w in parts]


def _visits(file_s: np.ndarray, row_s: np.ndarray) -> Iterator[tuple[int, range, np.ndarray | None, Index]]:
    """Per file: its number, the span of rows to read, the rows to take of those (None for all), and their places.

    A compendium has thousands of small files, so what can be is worked out for all of them at once.
    """
    if not len(file_s):
        return
    places = np.argsort(file_s, kind="stable")
    files, firsts, counts = np.unique(file_s[places], return_index=True, return_counts=True)
    rows, lasts = row_s[places], firsts + counts - 1
    lowest, highest = np.minimum.reduceat(rows, firsts), np.maximum.reduceat(rows, firsts)
    jumps = np.cumsum(np.diff(rows, prepend=0) != 1)
    in_order, adjacent = jumps[firsts] == jumps[lasts], places[lasts] - places[firsts] == counts - 1
    columns = (files, firsts, counts, lowest, highest, in_order, adjacent, places[firsts])
    for file, first, count, low, high, whole, together, place in zip(*(c.tolist() for c in columns), strict=True):
        taken = None if whole else rows[first : first + count] - low
        target = slice(place, place + count) if together else places[first : first + count]
        yield file, range(low, high + 1), taken, target


def _fill(
    out: np.ndarray, file: BlockFile, copies: list[_Copy], span: range, rows: np.ndarray | None, buffer: np.ndarray
) -> None:
    for block, stored, wanted in copies:
        width = file.width(block)
        if rows is None and out.shape[1] == width and isinstance(stored, slice) and stored == slice(0, width):
            file.read_into(out, block, span.start)
            continue
        values = buffer[: len(span) * width].reshape(-1, width)
        file.read_into(values, block, span.start)
        values = values if rows is None else values[rows]
        out[:, wanted] = values[:, stored] if isinstance(stored, slice) else values.take(stored, axis=1, mode="wrap")


def _as_slice(indices: np.ndarray) -> Index:
    """Copying by slice is several times quicker than by index."""
    return slice(int(indices[0]), int(indices[-1]) + 1) if (np.diff(indices) == 1).all() else indices
