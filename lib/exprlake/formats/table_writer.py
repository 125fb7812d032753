"""Writing a table, in the format that its file's ending names."""

from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from exprlake.errors import InputError
from exprlake.formats.excel import write_workbook
from exprlake.paths import replacing

SEPARATORS = {"tsv": "\t", "txt": "\t", "csv": ","}
_ROWS_AT_ONCE = 2**17


def ending_of(path: str) -> str:
    """The ending that names a file's format, in lower case: ``tsv`` for ``a.TSV.gz``."""
    return path.lower().removesuffix(".gz").rpartition(".")[2]


def write_table(path: str, parts: Iterable[pa.Table]) -> None:
    """Write the rows of ``parts``, which share their columns, one part at a time."""
    ending = ending_of(path)
    if ending == "xlsx":
        return _write_xlsx(path, parts)
    if ending != "parquet" and ending not in SEPARATORS:
        raise InputError(
            f"{path}: name the file .tsv, .csv (either with .gz), .parquet or .xlsx; or, for a matrix, .gct or .h5ad."
        )
    with replacing(path) as stream:
        writer = None
        for number, part in enumerate(parts):
            if ending == "parquet":
                writer = writer or pq.ParquetWriter(stream, part.schema)
                writer.write_table(part)
            else:
                stream.write(b"" if number else header_line(part.column_names, SEPARATORS[ending]))
                for first in range(0, len(part), _ROWS_AT_ONCE):
                    stream.write(delimited_text(part.slice(first, _ROWS_AT_ONCE), SEPARATORS[ending], header=False))
        if writer:
            writer.close()


def _write_xlsx(path: str, parts: Iterable[pa.Table]) -> None:
    from xlsxwriter.exceptions import FileCreateError

    try:
        write_workbook(path, (pa.table(list(map(_flat, part.columns)), part.column_names) for part in parts))
    except FileCreateError as error:  # its wrapping of an OSError, as on a full disk
        raise InputError(f"{path}: cannot be written ({error}).") from error


def delimited_text(table: pa.Table, separator: str, header: bool = True) -> bytes:
    """Text that is safe to open in a spreadsheet, with quotes only where a cell needs them."""
    cells = [text_cells(column, separator) for column in table.columns]
    return (header_line(table.column_names, separator) if header else b"") + joined_lines(cells, separator)


def header_line(names: Sequence[str], separator: str) -> bytes:
    """The line of headings, escaped as cells are."""
    return f"{separator.join(text_cells(pa.array(names), separator).to_pylist())}\n".encode()


def joined_lines(cells: Sequence[pa.Array | pa.ChunkedArray], separator: str) -> bytes:
    """Lines of text from columns that ``text_cells`` has prepared. A null becomes an empty cell."""
    lines = pc.binary_join_element_wise(*cells, separator, null_handling="replace")
    return b"\n".join([*lines.cast(pa.binary()).to_pylist(), b""])


def _flat(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):
        return column.cast(column.type.value_type)
    return pc.binary_join(column.cast(pa.list_(pa.string())), "|") if pa.types.is_list(column.type) else column


def text_cells(column: pa.Array | pa.ChunkedArray, separator: str) -> pa.Array | pa.ChunkedArray:
    """A column as text: lists joined by ``|``, formulas disarmed, and quotes where a cell needs them."""
    column = _flat(column)
    text = column.cast(pa.string())
    if not pa.types.is_string(column.type) and not pa.types.is_large_string(column.type):
        return text
    distinct = pc.unique(text)  # results repeat a few names over many rows
    return _escaped(distinct, separator).take(pc.index_in(text, distinct))


def _escaped(text: pa.Array, separator: str) -> pa.Array:
    # A spreadsheet would run a cell that starts like a formula; after an apostrophe it is text.
    is_formula = pc.and_not(
        pc.match_substring_regex(text, r"^\s*[=+\-@]."),
        pc.match_substring_regex(text, r"^[+-][\d.]+([eE][+-]?\d+)?$"),
    )
    text = pc.if_else(is_formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, f'["\n\r{separator}]'), quoted, text)
