"""Reading any rectangle of a selection's values, in a task or on the driver. Every value read is checked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING, NamedTuple, Self, TypeVar

import numpy as np
import pyarrow as pa

from exprlake.compendium.blocks import SAMPLES_PER_FILE, samples_in
from exprlake.compendium.tables import BLOCK
from exprlake.lake.layout import VALUE_BYTES, Layout, layout_from_footer
from exprlake.lake.ranges import FetchedRanges, LocalRanges, Range, ReadInto
from exprlake.lake.storage import SCRATCH_FOLDER, DataFile, RangeReader, Storage, Writer, checksum, checksums

if TYPE_CHECKING:
    from exprlake.cluster.executors import Executors

Item = TypeVar("Item")
Index = slice | np.ndarray
TILE_BYTES = 96 * 2**20
FETCH_BYTES = 64 * 2**20
"""About the most that is held at once of what an object store has sent."""


@dataclass(frozen=True)
class Reader:
    """Small enough to travel in a task's closure: it knows where values are, and holds none."""

    storage: Storage
    files: list[DataFile]
    """Each is a run of one study's samples, whether or not other studies share the file on disk."""
    list_of_file: np.ndarray
    positions: np.ndarray
    """Feature lists by common features: where each is stored, or -1."""
    file_s: np.ndarray
    row_s: np.ndarray
    block: int = BLOCK
    """The features that are stored, and read, together."""
    neighbours: "_Neighbours | None" = field(default=None, repr=False)

    @classmethod
    def of_files(cls, storage: Storage, files: Sequence[DataFile], features: int) -> Self:
        """All of some files from ``write_blocks`` that have the same features, such as a run's scratch files."""
        file_s, row_s = files_and_rows([samples_in(file, features) for file in files])
        return cls(storage, list(files), np.zeros(len(files), int), _in_order(features), file_s, row_s)

    @classmethod
    def of_scratch_copy(cls, writer: Writer, values_sg: np.ndarray) -> Self:
        """Store samples by features for as long as the writer's transaction lasts. They are read back whole."""
        samples, features = values_sg.shape
        file = _write_floats(writer, values_sg, features)
        return cls(writer.storage, [file], np.zeros(1, int), _in_order(features), *files_and_rows([samples]), features)

    def reindexed(self, features: np.ndarray) -> Self:
        """A reader of these features, in this order. One given as -1 reads as NaN."""
        return replace(self, positions=np.where(features >= 0, self.positions[:, features], -1))

    def of_samples(self, samples: Index) -> Self:
        """A reader of these samples, in this order. It names only their files, so it is small to ship."""
        files, file_s = np.unique(self.file_s[samples], return_inverse=True)
        return replace(
            self,
            files=[self.files[file] for file in files],
            list_of_file=self.list_of_file[files],
            file_s=file_s.astype(np.int32),
            row_s=self.row_s[samples],
        )

    def as_stored(self, features: int) -> Self:
        """Where all files have one list of so many features: a reader of that whole list, in its own order."""
        return replace(self, list_of_file=np.zeros(len(self.files), int), positions=_in_order(features))

    @property
    def shape(self) -> tuple[int, int]:
        """Samples by features."""
        return len(self.file_s), self.positions.shape[1]

    def read(self, features: Index = slice(None), samples: Index = slice(None)) -> np.ndarray:
        """Float32, samples by features, NaN where not measured.

        Only the blocks of these features are read, and of those only the strips that hold these samples. Values
        that fail their checksum raise a ``DamageError`` that names the study.
        """
        file_s = self.file_s[samples]
        positions = self.positions[:, features]
        values_sg = np.empty((len(file_s), positions.shape[1]), dtype=np.float32)
        lists = np.unique(self.list_of_file[file_s]).tolist()
        plans = {number: _plan(positions[number].astype(np.int32).tobytes(), self.block) for number in lists}
        visits = self._visits(file_s, self.row_s[samples])
        reads = ((visit, plans[self.list_of_file.item(visit.number)]) for visit in visits)
        buffer = np.empty(SAMPLES_PER_FILE * self.block, dtype=np.float32)
        for ranges, batch in self._batches(reads):
            for visit, plan in batch:
                out = values_sg[visit.target]
                if not plan.is_complete:
                    out[:] = np.nan
                if plan.copies:
                    with ranges.opened(visit.file) as read_into:
                        self._fill(out, visit, plan.copies, read_into, buffer)
                if not isinstance(visit.target, slice):
                    values_sg[visit.target] = out
        return values_sg

    def feature_tiles(self, tile_bytes: int = TILE_BYTES) -> list[slice]:
        """Ranges of features whose values for all samples fit in ``tile_bytes``, and are many enough to share out.

        Where a whole block does not fit, each tile still reads its whole block: see ``feature_major``.
        """
        features = self.shape[1]
        width = self._tile_width(tile_bytes)
        return [slice(first, min(first + width, features)) for first in range(0, features, width)]

    def feature_major(self, writer: Writer, executors: "Executors", tile_bytes: int = TILE_BYTES) -> "Reader":
        """A reader of the same values whose ``feature_tiles`` each read only their own bytes.

        That is this reader if a tile holds a whole block. Otherwise one pass makes a scratch copy with blocks as
        narrow as a tile, which lasts as long as the writer's transaction.
        """
        samples, features = self.shape
        width = self._tile_width(tile_bytes)
        if width >= min(self.block, features):
            return self
        height = min(SAMPLES_PER_FILE, max(1, TILE_BYTES // (VALUE_BYTES * features)))
        tiles = self.sample_tiles(height * VALUE_BYTES * features)
        parts = [self.of_samples(tile) for tile in tiles]
        files = executors.map(partial(_narrow_copy, writer, width), parts, "Transposing", samples * features)
        file_s, row_s = files_and_rows([tile.stop - tile.start for tile in tiles])
        return Reader(writer.storage, files, np.zeros(len(files), int), _in_order(features), file_s, row_s, width)

    def sample_tiles(self, tile_bytes: int = TILE_BYTES) -> list[slice]:
        """Ranges of samples for all features, cut between files where that fits in ``tile_bytes``."""
        samples, features = self.shape
        height = max(1, tile_bytes // (VALUE_BYTES * features))
        boundaries = np.append(np.flatnonzero(np.diff(self.file_s)) + 1, samples)
        tiles = []
        start = 0
        while start < samples:
            # End the tile at a file boundary, unless one file alone is taller than a tile.
            fitting = np.searchsorted(boundaries, start + height, side="right")
            last = int(boundaries[fitting - 1]) if fitting else 0
            stop = last if last > start else start + height
            tiles.append(slice(start, stop))
            start = stop
        return tiles

    def _tile_width(self, tile_bytes: int) -> int:
        """Whole blocks, or a power of two, since a tile that straddles blocks reads both."""
        width = max(1, min(tile_bytes // (VALUE_BYTES * self.shape[0]), 4 * BLOCK))
        return width // self.block * self.block or 2 ** (width.bit_length() - 1)

    def _visits(self, file_s: np.ndarray, row_s: np.ndarray) -> Iterator["_Visit"]:
        """A compendium has thousands of small files, so what can be is worked out for all of them at once."""
        if not len(file_s):
            return
        places = np.argsort(file_s, kind="stable")
        numbers, firsts, counts = np.unique(file_s[places], return_index=True, return_counts=True)
        rows = row_s[places]
        lasts = firsts + counts - 1
        jumps = np.cumsum(np.diff(rows, prepend=0) != 1)
        in_order = jumps[firsts] == jumps[lasts]
        adjacent = places[lasts] - places[firsts] == counts - 1
        columns = (numbers, firsts, counts, in_order, adjacent, places[firsts], rows[firsts])
        for number, first, count, is_run, together, place, row in zip(*(c.tolist() for c in columns), strict=True):
            file = self.files[number]
            layout = layout_of(self.storage, file)
            taken = slice(row, row + count) if is_run else rows[first : first + count]
            target = slice(place, place + count) if together else places[first : first + count]
            yield _Visit(number, file, layout, _strips(layout, taken), taken, target)

    def _batches(self, reads: Iterable["_Read"]) -> Iterator[tuple[LocalRanges | FetchedRanges, Iterable["_Read"]]]:
        """The reads in batches, each with where its bytes come from."""
        if self.storage.is_local:
            yield LocalRanges(self.storage), reads
            return
        if self.neighbours:
            reads = list(reads)
            yield self.neighbours.fetch(reads), reads
            return
        for batch in _up_to_fetch_bytes((read, sum(each.size for each in _ranges(*read))) for read in reads):
            fetched = FetchedRanges(self.storage)
            fetched.fetch(each for read in batch for each in _ranges(*read))
            yield fetched, batch

    def _fill(
        self, out: np.ndarray, visit: "_Visit", copies: list["_Copy"], read_into: ReadInto, buffer: np.ndarray
    ) -> None:
        layout = visit.layout
        takes_all = isinstance(visit.rows, slice) and len(out) == layout.samples
        for block, stored, wanted in copies:
            width = layout.width_of(block)
            if takes_all and out.shape[1] == width and isinstance(stored, slice) and stored == slice(0, width):
                self._read_block(out, visit, block, read_into)
                continue
            block_sg = buffer[: layout.samples * width].reshape(-1, width)
            self._read_block(block_sg, visit, block, read_into)
            rows_sg = block_sg[visit.rows]
            if isinstance(stored, slice):
                out[:, wanted] = rows_sg[:, stored]
            else:
                out[:, wanted] = rows_sg.take(stored, axis=1, mode="wrap")

    def _read_block(self, block_sg: np.ndarray, visit: "_Visit", block: int, read_into: ReadInto) -> None:
        """Fill the visit's strips of an array that has room for all of the file's samples."""
        layout = visit.layout
        if not layout.starts:
            group = self.storage.open(visit.file).read_row_group(block, ["values"], use_threads=False)
            block_sg[:] = group.column(0).combine_chunks().values.to_numpy().reshape(block_sg.shape)
            return
        row_bytes = VALUE_BYTES * block_sg.shape[1]
        whole = block_sg.data.cast("B")
        for samples in visit.strips:
            values = whole[samples.start * row_bytes : samples.stop * row_bytes]
            read_into(values, layout.starts[block] + samples.start * row_bytes)
            if layout.checksums and checksums(values, layout.strip * row_bytes) != layout.checksums_of(block, samples):
                raise self.storage.damage(visit.file, f"fails its checksum in block {block}")


def read_together(readers: Sequence[Reader]) -> Iterator[Reader]:
    """The same readers, for a task that uses one after another, such as those of many small studies.

    On an object store, the first read of one also fetches the same blocks for those that follow, concurrently and
    with adjacent ranges merged. Let go of each reader before taking the next, so that memory is freed.
    """
    if not readers or readers[0].storage.is_local:
        yield from readers
        return
    visits = [list(reader._visits(reader.file_s, reader.row_s)) for reader in readers]
    sizes = [sum(VALUE_BYTES * visit.layout.samples * visit.layout.features for visit in own) for own in visits]
    for numbers in _up_to_fetch_bytes(enumerate(sizes)):
        neighbours = None
        if len(numbers) > 1:
            neighbours = _Neighbours(FetchedRanges(readers[0].storage), [v for n in numbers for v in visits[n]])
        for number in numbers:
            yield replace(readers[number], neighbours=neighbours)


def layout_of(storage: Storage, file: DataFile) -> Layout:
    """Where a file's floats are."""
    return Layout.decoded(file.index) if file.index else _layout_from_footer(storage, file)


@lru_cache(maxsize=2**15)
def _layout_from_footer(storage: Storage, file: DataFile) -> Layout:
    """For format 1. Files never change, so a process reads each one's footer once."""
    try:
        return layout_from_footer(RangeReader(storage, [file]), file)
    except pa.ArrowInvalid as error:
        raise storage.damage(file, "cannot be read as Parquet") from error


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


class _Plan(NamedTuple):
    """How to fill the result from the files of one feature list."""

    is_complete: bool
    """Whether the list has every feature."""
    copies: list[_Copy]


class _Visit(NamedTuple):
    """What a read takes from one file."""

    number: int
    file: DataFile
    layout: Layout
    strips: list[range]
    """The runs of samples to read."""
    rows: Index
    """The samples to take."""
    target: Index
    """Their rows in the result."""


_Read = tuple[_Visit, _Plan]


@lru_cache(maxsize=64)
def _plan(position_bytes: bytes, width: int) -> _Plan:
    """Thousands of small studies are read alike, so the positions come as bytes, which can key a cache."""
    positions = np.frombuffer(position_bytes, np.int32)
    wanted = np.flatnonzero(positions >= 0)
    wanted = wanted[np.argsort(positions[wanted] // width, kind="stable")]
    blocks, firsts = np.unique(positions[wanted] // width, return_index=True)
    parts = zip(blocks.tolist(), np.split(wanted, firsts[1:]), strict=False)
    copies = [_Copy(block, _as_slice(positions[own] % width), _as_slice(own)) for block, own in parts]
    return _Plan(len(wanted) == len(positions), copies)


def _as_slice(indices: np.ndarray) -> Index:
    """Copying by slice is several times quicker than by index."""
    return slice(int(indices[0]), int(indices[-1]) + 1) if (np.diff(indices) == 1).all() else indices


def _strips(layout: Layout, rows: Index) -> list[range]:
    """The runs of whole strips that hold these rows."""
    if isinstance(rows, slice):
        runs = [[rows.start // layout.strip, (rows.stop - 1) // layout.strip]]
    else:
        runs = []
        for strip in sorted(set((rows // layout.strip).tolist())):
            if runs and runs[-1][1] == strip - 1:
                runs[-1][1] = strip
            else:
                runs.append([strip, strip])
    return [range(first * layout.strip, min((last + 1) * layout.strip, layout.samples)) for first, last in runs]


def _ranges(visit: _Visit, plan: _Plan) -> list[Range]:
    return _block_ranges(visit, [copy.block for copy in plan.copies])


def _block_ranges(visit: _Visit, blocks: Iterable[int]) -> list[Range]:
    if not visit.layout.starts:
        return []
    return [Range(visit.file, *visit.layout.byte_range(block, own)) for block in blocks for own in visit.strips]


def _up_to_fetch_bytes(sized: Iterable[tuple[Item, int]]) -> Iterator[list[Item]]:
    batch: list[Item] = []
    total = 0
    for item, size in sized:
        if batch and total + size > FETCH_BYTES:
            yield batch
            batch = []
            total = 0
        batch.append(item)
        total += size
    if batch:
        yield batch


@dataclass
class _Neighbours:
    """Readers of one task that share what is fetched."""

    fetched: FetchedRanges
    visits: list[_Visit]
    """All that they could read."""

    def fetch(self, reads: list[_Read]) -> FetchedRanges:
        """Get these reads' bytes and, while at it, what the others will probably want."""
        ranges = [each for read in reads for each in _ranges(*read)]
        if not all(map(self.fetched.holds, ranges)):
            blocks = {visit.layout.features: [copy.block for copy in plan.copies] for visit, plan in reads}
            reads_all = all(len(plan.copies) == visit.layout.blocks for visit, plan in reads)
            for visit in self.visits:
                expected = range(visit.layout.blocks) if reads_all else blocks.get(visit.layout.features, ())
                ranges += _block_ranges(visit, expected)
            self.fetched.fetch(ranges)
        return self.fetched


def _narrow_copy(writer: Writer, width: int, reader: Reader) -> DataFile:
    return _write_floats(writer, reader.read(), width)


def _write_floats(writer: Writer, values_sg: np.ndarray, width: int) -> DataFile:
    """Store a scratch file of bare floats, in blocks of ``width`` features that are each one strip."""
    samples, features = values_sg.shape
    firsts = range(0, features, width)
    sums = []

    def blocks() -> Iterator[np.ndarray]:
        for first in firsts:
            block_sg = np.ascontiguousarray(values_sg[:, first : first + width])
            sums.append(checksum(block_sg))
            yield block_sg

    file = writer.write_bytes(SCRATCH_FOLDER, blocks())
    starts = [VALUE_BYTES * samples * first for first in firsts]
    return replace(file, index=Layout(samples, features, width, samples, starts, b"".join(sums)).encoded())
