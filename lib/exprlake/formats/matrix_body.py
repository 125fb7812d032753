"""The rows below a header, for every text format: Arrow parses a block at a time, and Python any that it refuses."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exprlake.errors import InputError
from exprlake.formats.matrix import Matrix, check_size
from exprlake.formats.numerals import NO_NUMBER, Numbers
from exprlake.formats.rows import Row, split_plainly, split_rows
from exprlake.formats.text import Lines, decode, require_legible

Block = tuple[list[list[str]], np.ndarray]
"""The cells of each text column, and the values of each numeric one."""
_LEARNT_FROM = 1000
_OPENING_BYTES = 2**13
_WIDE = 1500


@dataclass
class Body:
    """How to read a matrix's rows."""

    header: list[str]
    texts: Sequence[int]
    """Columns read as text; the first names the features."""
    values: Sequence[int]
    numbers: Numbers
    short_rows: bool = False
    """Whether the format lets a row leave out its last cells."""
    quotes: bool = True
    """False for a format of tabs in which a quote is a character like any other."""

    def read(self, lines: Lines, until: bytes = b"") -> Matrix:
        """Read on to the end of the file, or to a line that starts with a character of ``until``."""
        texts: list[list[str]] = [[] for _ in self.texts]
        parts = []
        for line, data in lines.blocks(until):
            block = self._parse_with_arrow(line, data, lines.path)
            cells, values = block or self._parse_in_python(line, data, lines.path)
            for column, more in zip(texts, cells, strict=True):
                column += more
            check_size(lines.path, len(texts[0]), len(self.values))
            parts.append(values)
        values_sg = np.empty((len(self.values), len(texts[0])), dtype=np.float32)
        end = len(texts[0])
        while parts:
            part = parts.pop()
            values_sg[:, end - part.shape[1] : end] = part
            end -= part.shape[1]
        annotations = {self.header[i]: cells for i, cells in zip(self.texts[1:], texts[1:], strict=True)}
        samples = [self.header[i] for i in self.values]
        matrix = Matrix(texts[0], samples, values_sg, annotations=annotations, corner=self.header[self.texts[0]])
        if "" in matrix.features:  # spreadsheets save an empty row as its separators
            filled = np.array([any(cells) for cells in zip(*texts, strict=True)])
            filled[~filled] = ~np.isnan(values_sg[:, ~filled]).all(axis=0)
            matrix.keep_features(filled)
        return matrix

    def _split(self, path: str, text: str, line: int, whole: bool = True) -> list[Row]:
        return split_rows(path, text, self.numbers.separator, line, whole) if self.quotes else split_plainly(text, line)

    def _is_mark_in_doubt(self, rows: Sequence[Row]) -> bool:
        enough = rows[: 3 + _LEARNT_FROM // max(len(self.values), 1)]
        return self.numbers.mark is None and self.numbers.learn(row.cell(i) for row in enough for i in self.values)

    def _parse_with_arrow(self, line: int, data: bytes, path: str) -> Block | None:
        data = data if data.isascii() else decode(data).encode()
        min_bytes = _OPENING_BYTES if self.numbers.mark is None else 0
        opening = decode(data[: data.index(b"\n", min(len(data) - 1, min_bytes))])
        rows = self._split(path, opening, line, whole=False)
        if not rows or len(rows[0].cells) < len(self.header) or self._is_mark_in_doubt(rows):
            return None
        block = self._as_one_column(line, data, path) if len(self.values) > _WIDE else None
        if block:
            return block
        names = [str(i) for i in range(len(rows[0].cells))]
        types = {names[i]: pa.string() for i in self.texts} | {names[i]: pa.float32() for i in self.values}
        types |= dict.fromkeys(names[len(self.header) :], pa.null())
        table = self._with_arrow(data, names, types)
        if table is None:
            return None
        texts = [pc.utf8_trim_whitespace(column) for column in table.columns[: len(self.texts)]]
        # Arrow lets a stray quote swallow rows, and keeps the quotes of a cell that is padded.
        if any(pc.any(pc.match_substring_regex(column, '^"|\n|\ufffd')).as_py() for column in texts):
            return None
        if len(types) < len(names) and b'"' in data and len(table) != data.count(b"\n"):
            return None
        values = np.empty((0, len(table)), dtype=np.float32)
        if self.values:
            batch = table.select(range(len(self.texts), len(self.texts) + len(self.values))).combine_chunks()
            values = batch.to_batches()[0].to_tensor(null_to_nan=True, row_major=False).to_numpy().T
        return [column.to_numpy().tolist() for column in texts], values

    def _as_one_column(self, line: int, data: bytes, path: str) -> Block | None:
        """Arrow pays for each column of each block, so a wide table's values go to it one to a line."""
        separator = self.numbers.separator[0].encode()
        first = self.values[0]
        count = len(self.values)
        rows = [row.split(separator, first) for row in data[:-1].split(b"\n")]
        if first + count != len(self.header) or any(row[-1].count(separator) != count - 1 for row in rows):
            return None
        leading = self._split(path, decode(b"\n".join(separator.join(row[:-1]) for row in rows)), line, whole=False)
        column = b"".join(row[-1].replace(separator, b"\n") + b"\n" for row in rows)
        values = self._one_to_a_line(column, len(leading))
        if values is None or any(len(row.cells) != first for row in leading):
            return None
        require_legible(path, "\n".join(row.cells[self.texts[0]] for row in leading), line)
        return [[row.cells[i] for row in leading] for i in self.texts], values

    def _one_to_a_line(self, column: bytes, rows: int) -> np.ndarray | None:
        table = self._with_arrow(column, ["value"], {"value": pa.float32()})
        if table is None or len(table) != rows * len(self.values):
            return None
        return table[0].to_numpy().reshape(rows, len(self.values)).T

    def _with_arrow(self, data: bytes, names: list[str], types: dict[str, pa.DataType]) -> pa.Table | None:
        try:
            return pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
                pyarrow.csv.ParseOptions(
                    delimiter=self.numbers.separator[0],
                    quote_char=self.quotes and '"',
                    ignore_empty_lines=len(names) > 1,
                ),
                pyarrow.csv.ConvertOptions(
                    column_types=types,
                    include_columns=list(types),
                    null_values=list(NO_NUMBER),
                    decimal_point=self.numbers.likely_mark,
                    check_utf8=False,
                ),
            )
        except pa.ArrowInvalid:
            return None

    def _parse_in_python(self, line: int, data: bytes, path: str) -> Block:
        """Python splits the rows. Arrow still converts their cells, unless one needs respelling or is at fault."""
        rows = [row for row in self._split(path, decode(data), line) if not row.is_comment]
        rows = [row for row in rows if row.trimmed != self.header]
        width = len(self.header)
        for row in rows:
            require_legible(path, row.cell(self.texts[0]), row.line)
            if any(row.cells[width:]) or (len(row.cells) < width and not self.short_rows):
                raise InputError(
                    f"{self._place(path, row)} has {len(row.cells)} fields and the header has {width}: "
                    "the table is ragged or cut off."
                )
            row.cells.extend([""] * (width - len(row.cells)))
        cells = [row.cells[i] for row in rows for i in self.values]
        column = "\n".join([*cells, ""]).encode()
        values = None if self._is_mark_in_doubt(rows) else self._one_to_a_line(column, len(rows))
        if values is None:
            self.numbers.learn(cells)
            by_row = [[self._value(path, row, i) for i in self.values] for row in rows]
            values = np.array(by_row, np.float32).reshape(len(rows), len(self.values)).T
        return [[row.cells[i] for row in rows] for i in self.texts], values

    def _value(self, path: str, row: Row, column: int) -> float:
        try:
            return self.numbers.value(row.cells[column])
        except ValueError as error:
            raise InputError(f"{self._place(path, row)}, sample {self.header[column]}: {error}.") from None

    def _place(self, path: str, row: Row) -> str:
        return f"{path}: line {row.line} ({row.cell(self.texts[0])[:40]})"
