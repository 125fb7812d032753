"""Where the floats of a file of values are, and their checksums.

A block's values are one plain, uncompressed Parquet page, which ends in its floats, sample after sample. They
are read straight from there, since decoding the page as a list column takes several times as long. The layout is
stored with the run, so a reader needs neither the file's footer nor its size.
"""

import base64
import re
import struct
from collections.abc import Sequence
from typing import NamedTuple, Self

import pyarrow.parquet as pq

from exprlake.lake.storage import CHECKSUM_BYTES, DataFile, RangeReader

VALUE_BYTES = 4
STRIP_SAMPLES = 8
"""A checksum covers so many samples of one block, which is therefore the least that can be read."""
_HEADER = struct.Struct("<4i")
_PAGE_OPENING = re.compile(rb"\x15[\x00\x06]\x15([\x80-\xff]*[\x00-\x7f])")
"""In Thrift's compact form: a data page of either version, and twice its size as a varint."""
_MAX_PAGE_HEADER = 64


class Layout(NamedTuple):
    """Of one study's run of samples in a file."""

    samples: int
    features: int
    width: int
    """The features of each block but the last."""
    strip: int
    """The samples of each strip but the last."""
    starts: Sequence[int]
    """Where in the file each block's floats begin. Empty if they must be decoded as Parquet."""
    checksums: bytes = b""
    """Of each strip, block after block. Format 1 has none."""

    @property
    def blocks(self) -> int:
        return -(-self.features // self.width)

    def width_of(self, block: int) -> int:
        return min(self.width, self.features - block * self.width)

    def byte_range(self, block: int, samples: range) -> tuple[int, int]:
        """The start and the size of these samples' values in a block."""
        row_bytes = VALUE_BYTES * self.width_of(block)
        return self.starts[block] + samples.start * row_bytes, len(samples) * row_bytes

    def checksums_of(self, block: int, samples: range) -> bytes:
        """Those of the strips that make up ``samples``."""
        before = block * -(-self.samples // self.strip)
        first = before + samples.start // self.strip
        stop = before + -(-samples.stop // self.strip)
        return self.checksums[CHECKSUM_BYTES * first : CHECKSUM_BYTES * stop]

    def encoded(self) -> str:
        """As a ``DataFile``'s ``index``."""
        starts = struct.pack(f"<{self.blocks}q", *self.starts)
        return base64.b64encode(_HEADER.pack(*self[:4]) + starts + self.checksums).decode()

    @classmethod
    def decoded(cls, index: str) -> Self:
        data = base64.b64decode(index)
        samples, features, width, strip = _HEADER.unpack_from(data)
        blocks = -(-features // width)
        starts = struct.unpack_from(f"<{blocks}q", data, _HEADER.size)
        return cls(samples, features, width, strip, starts, data[_HEADER.size + 8 * blocks :])


def float_starts(footer: pq.FileMetaData) -> list[int]:
    """Where each row group's floats begin, if its last column is one plain page."""
    chunks = (footer.row_group(block).column(footer.num_columns - 1) for block in range(footer.num_row_groups))
    return [chunk.data_page_offset + chunk.total_compressed_size - VALUE_BYTES * chunk.num_values for chunk in chunks]


def layout_from_footer(source: RangeReader, file: DataFile) -> Layout:
    """The layout, without checksums, of a file that has no ``index``."""
    footer = source.open(file).metadata
    samples = footer.row_group(0).num_rows
    first = footer.row_group(0).column(footer.num_columns - 1)
    last = footer.row_group(footer.num_row_groups - 1).column(footer.num_columns - 1)
    features = ((footer.num_row_groups - 1) * first.num_values + last.num_values) // samples
    # No later block is larger than the first.
    is_plain = is_one_plain_page(first, source.read(file, first.data_page_offset, 8))
    starts = float_starts(footer) if is_plain else []
    return Layout(samples, features, first.num_values // samples, STRIP_SAMPLES, starts)


def is_one_plain_page(chunk: pq.ColumnChunkMetaData, opening: bytes) -> bool:
    """Whether a column chunk that starts with these bytes can be read without decoding."""
    header = _PAGE_OPENING.match(opening)
    if not header or chunk.compression != "UNCOMPRESSED" or set(chunk.encodings) - {"PLAIN", "RLE"}:
        return False
    page_size = sum((byte & 0x7F) << 7 * place for place, byte in enumerate(header[1])) // 2
    return bool(chunk.total_compressed_size - page_size <= _MAX_PAGE_HEADER)
