"""Writing values: a file per run of samples, and in it a row group per block of features.

``lake.layout`` describes where the floats then lie, and ``compendium.reader`` reads them.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from exprlake.compendium.studies import Study
from exprlake.compendium.tables import BLOCK
from exprlake.lake.layout import STRIP_SAMPLES, VALUE_BYTES, Layout, float_starts, is_one_plain_page
from exprlake.lake.schema import Table
from exprlake.lake.storage import CHUNK_BYTES, DataFile, RangeReader, Writer, checksums

SAMPLES_PER_FILE = 512
# Floats neither compress nor repeat, and plain pages decode fastest.
_PARQUET = {
    "compression": "none",
    "use_dictionary": ["matrix", "study", "block"],
    "write_statistics": ["block"],
    "data_page_size": 8 * SAMPLES_PER_FILE * BLOCK,
    "write_batch_size": SAMPLES_PER_FILE * BLOCK,
}


class Part(NamedTuple):
    """One study's samples in a file."""

    study: str
    samples: Sequence[str]


def write_blocks(
    writer: Writer,
    table: Table,
    study: Study,
    samples: Sequence[str],
    values_sg: np.ndarray,
    columns: np.ndarray,
) -> list[DataFile]:
    """Store ``values_sg[:, columns]`` as these samples of a study, without making that copy whole.

    ``values_sg`` is samples by features. Returns a file for each run of ``SAMPLES_PER_FILE`` samples.
    """

    def take(rows: slice, features: slice) -> np.ndarray:
        return values_sg[rows].take(columns[features], axis=1)

    files = []
    for first in range(0, len(samples) if len(columns) else 0, SAMPLES_PER_FILE):
        rows = slice(first, first + SAMPLES_PER_FILE)
        part = Part(study.study, samples[rows])
        files += write_file(writer, table, study.matrix, [part], len(columns), partial(take, rows))
    return files


def write_file(
    writer: Writer,
    table: Table,
    matrix: str,
    parts: Sequence[Part],
    features: int,
    values_of: Callable[[slice], np.ndarray],
) -> list[DataFile]:
    """Write one file of up to ``SAMPLES_PER_FILE`` samples, and return each part's record.

    ``values_of`` gives the samples of all parts, in order, by a range of features.
    """
    sizes = [len(part.samples) for part in parts]
    bounds = np.cumsum([0, *sizes]).tolist()
    schema = table.schema
    labels = [
        pa.repeat(pa.scalar(matrix, pa.string()), bounds[-1]),
        pa.array([part.study for part in parts for _ in part.samples], pa.string()),
        pa.array([sample for part in parts for sample in part.samples], pa.string()),
    ]
    strips: list[list[bytes]] = [[] for _ in parts]

    def row_groups() -> Iterator[pa.Table]:
        for block, first in enumerate(range(0, features, BLOCK)):
            values_sg = np.ascontiguousarray(values_of(slice(first, first + BLOCK)), np.float32)
            for number, own in enumerate(strips):
                rows = slice(bounds[number], bounds[number + 1])
                own.append(checksums(values_sg[rows], STRIP_SAMPLES * values_sg[0].nbytes))
            offsets = np.arange(len(values_sg) + 1, dtype=np.int32) * values_sg.shape[1]
            lists = pa.ListArray.from_arrays(offsets, values_sg.ravel(), schema.field("values").type)
            yield pa.Table.from_arrays([*labels, np.full(len(values_sg), block, np.int32), lists], schema=schema)

    footers: list[pq.FileMetaData] = []
    file = writer.write_groups(table.name, row_groups(), {"matrix": matrix}, metadata_collector=footers, **_PARQUET)
    _require_plain_pages(writer, file, footers[0])
    whole = Layout(bounds[-1], features, BLOCK, STRIP_SAMPLES, float_starts(footers[0]))
    records = []
    for part, before, own in zip(parts, bounds, strips, strict=False):
        starts = [start + VALUE_BYTES * before * whole.width_of(block) for block, start in enumerate(whole.starts)]
        layout = whole._replace(samples=len(part.samples), starts=starts, checksums=b"".join(own))
        records.append(replace(file, rows=layout.samples * layout.blocks, study=part.study, index=layout.encoded()))
    return records


def _require_plain_pages(writer: Writer, file: DataFile, footer: pq.FileMetaData) -> None:
    """A release of Arrow that split a large block among pages would store values that we could not find again."""
    chunk = footer.row_group(0).column(footer.num_columns - 1)
    if chunk.total_compressed_size > CHUNK_BYTES:
        opening = RangeReader(writer.storage, [file]).read(file, chunk.data_page_offset, 8)
        if not is_one_plain_page(chunk, opening):
            raise RuntimeError(f"PyArrow {pa.__version__} does not write a block of values as one plain page.")


def samples_in(file: DataFile, features: int) -> int:
    """How many samples a file of values has, given its number of features."""
    return file.rows // -(-features // BLOCK)
