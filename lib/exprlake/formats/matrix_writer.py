"""Writing a matrix of features by samples, a range of features at a time."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.formats.table_writer import SEPARATORS, ending_of, header_line, joined_lines, text_cells, write_table
from exprlake.paths import replacing

Tiles = Iterable[tuple[slice, np.ndarray]]
"""Ranges of features in order, each with its values, samples by features."""
_CELLS_AT_ONCE = 2**20


def write_matrix(path: str, features: np.ndarray, genes: np.ndarray, samples: Sequence[str], tiles: Tiles) -> None:
    """As a table with a column for each sample; or as GCT 1.2, which alone has room for ``genes``."""
    ending = ending_of(path)
    if ending == "gct":
        opening = f"#1.2\n{len(features)}\t{len(samples)}\n"
        leading = {"Name": features, "Description": np.where(genes == "", "na", genes)}
        _write_text(path, "\t", leading, samples, tiles, opening)
    elif ending in SEPARATORS:
        _write_text(path, SEPARATORS[ending], {"feature": features}, samples, tiles)
    else:
        parts = tiles if ending == "parquet" else _narrowed(tiles)  # Parquet describes every column of every part
        write_table(path, (_as_table(features[rows], samples, values_sg) for rows, values_sg in parts))


def _write_text(
    path: str, separator: str, leading: dict[str, np.ndarray], samples: Sequence[str], tiles: Tiles, opening: str = ""
) -> None:
    """Values become text all at once, since a call for each of thousands of columns would cost more than its work."""
    names = [text_cells(pa.array(column, pa.string()), separator) for column in leading.values()]
    with replacing(path) as stream:
        stream.write(opening.encode() + header_line([*leading, *samples], separator))
        for rows, values_sg in _narrowed(tiles):
            numerals = pa.array(values_sg.T.ravel(), from_pandas=True).cast(pa.string()).fill_null("")
            by_feature = pa.ListArray.from_arrays(
                np.arange(0, len(numerals) + 1, len(samples), dtype=np.int32), numerals
            )
            cells = [*(column[rows] for column in names), pc.binary_join(by_feature, separator)]
            stream.write(joined_lines(cells, separator))


def _narrowed(tiles: Tiles) -> Iterator[tuple[slice, np.ndarray]]:
    for rows, values_sg in tiles:
        step = max(1, _CELLS_AT_ONCE // len(values_sg))
        for first in range(0, values_sg.shape[1], step):
            part_sg = values_sg[:, first : first + step]
            yield slice(rows.start + first, rows.start + first + part_sg.shape[1]), part_sg


def _as_table(features: np.ndarray, samples: Sequence[str], values_sg: np.ndarray) -> pa.Table:
    values = pa.array(values_sg.ravel(), from_pandas=True)
    width = len(features)
    columns = [values.slice(first, width) for first in range(0, len(values), width)]
    return pa.table([pa.array(features, pa.string()), *columns], ["feature", *samples])
