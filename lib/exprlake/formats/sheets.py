"""Sheets: tables of text that are read whole, such as sample sheets and probe tables, from a file or a workbook."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from itertools import zip_longest

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from exprlake.errors import InputError, few
from exprlake.formats.excel import is_workbook, worksheets
from exprlake.formats.headings import PROBE_HEADINGS, SAMPLE_HEADINGS, column_name, folded
from exprlake.formats.rows import SPACES, Row, doubtful_header, separator_of, split_rows
from exprlake.formats.text import decode, read_bytes, require_legible, require_text

_Cells = tuple[list[str], Sequence[int], Sequence[Sequence[str]]]
"""A sheet's headings, the line of each row, and its columns."""
_TITLE_ROWS = 200
_OPENING_LINES = 1000
_FIRST_HEADINGS = (*SAMPLE_HEADINGS, *PROBE_HEADINGS, "study", "sourcename", "source")
_ADVICE = " or as a workbook, or name a sheet's --encoding"


def read_sheet(path: str, required: Sequence[str], encoding: str | None = None) -> pd.DataFrame:
    """A sheet that must have certain headings, which get their standard spelling."""
    sheet = find_sheet(path, required, encoding)
    sheet.columns = [column_name(name) if column_name(name) in required else name for name in sheet]
    if absent := [name for name in required if name not in sheet]:
        raise InputError(f"{path}: needs a column '{absent[0]}'; it has {few(sheet, 12)}.")
    if repeated := [name for name in required if list(sheet).count(name) > 1]:
        raise InputError(f"{path}: has two columns named '{repeated[0]}'.")
    return sheet


def find_sheet(path: str, headings: Collection[str], encoding: str | None = None, legible: bool = True) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line number. Unless ``legible``, undecodable bytes are let through."""
    return sheet_in(path, sheet_texts(path, encoding, legible), headings)


def sheet_texts(path: str, encoding: str | None = None, legible: bool = True) -> Iterator[str]:
    """A text file's text, or that of each worksheet."""
    if is_workbook(path):
        yield from (decode(sheet.text()) for sheet in worksheets(path))
    else:
        text = decode(read_bytes(path), encoding or "utf-8-sig").lstrip("\ufeff")
        (require_legible if legible else require_text)(path, text, advice=_ADVICE)
        yield text


def sheet_in(path: str, texts: Iterable[str], headings: Collection[str]) -> pd.DataFrame:
    """The table whose header has one of ``headings``, below any titles and in any of the texts; or else the first."""
    wanted = {folded(name) for name in headings}
    others = []
    for saved in texts:
        text = saved.replace("\r\n", "\n").replace("\r", "\n")
        separator = separator_of(text)
        opening = "\n".join(text.split("\n", _OPENING_LINES)[:_OPENING_LINES])
        rows = split_rows(path, opening, separator, whole=False)
        candidates = _header_candidates(rows)
        named = next((i for i in candidates if _has_heading(rows, i, wanted)), None)
        if named is not None:
            return _frame(path, text, separator, rows[named])
        others += [(text, separator, rows[first]) for first in candidates[:1]]
    if not others:
        raise InputError(f"{path}: is empty.")
    return _frame(path, *others[0])


def _has_heading(rows: list[Row], place: int, wanted: set[str]) -> bool:
    """A word like "patient" that recurs in its column is a label, and no heading."""
    cells = rows[place].cells
    return any(
        place == 0 or all(row.cell(i) != cell or row.cells == cells for row in rows[: 2 * _TITLE_ROWS])
        for i, cell in enumerate(cells)
        if folded(cell) in wanted
    )


def _header_candidates(rows: list[Row]) -> list[int]:
    """Rows that span the table come before those that do not, and comments come last."""
    opening = rows[:_TITLE_ROWS]
    widest = max((row.filled for row in opening if not row.cells[0].startswith("#")), default=0)
    places = [i for i, row in enumerate(opening) if row.filled > 1 or widest < 2]
    return sorted(places, key=lambda i: (rows[i].cells[0].startswith("#"), 2 * rows[i].filled < widest))


def _headings(path: str, header: Row, body: list[Row]) -> list[str]:
    """One for each column. R writes none above the row names, which would shift every label by one."""
    width = len(header.trimmed)
    if not body or header.filled < width or any(len(row.cells) != width + 1 for row in body):
        return header.cells
    filled = sum(bool(row.cells[-1]) for row in body)
    padded = len(header.cells) > width
    if filled and not padded:
        return ["", *header.cells]
    if padded and 2 * filled <= len(body):
        return header.cells
    # R's row names, where a column of its own names the rows, are their numbers or the same names again.
    has_row_names = all(row.cells[0] in (str(number), row.cells[1]) for number, row in enumerate(body, 1))
    if has_row_names or folded(header.cells[0]) not in _FIRST_HEADINGS:
        raise doubtful_header(path, header)
    return header.cells


def _frame(path: str, text: str, separator: str, header: Row) -> pd.DataFrame:
    cells = _parse_with_arrow(text, separator, header)
    headings, lines, columns = cells or _parse_in_python(path, text, separator, header)
    used = [place for place, heading in enumerate(headings) if heading or any(columns[place])]
    sheet = pd.DataFrame({place: columns[place] for place in used}, index=lines, dtype=object)
    sheet.columns = [headings[place] for place in used]
    sheet.attrs["separator"] = separator
    return sheet


def _parse_with_arrow(text: str, separator: str, header: Row) -> _Cells | None:
    """Arrow reads a table in which each line is a row like the header. Large ones, which programs write, are so."""
    body = "".join(text.split("\n", header.line)[header.line :]).rstrip("\n").encode()
    names = [str(place) for place in range(len(header.cells))]
    if separator == SPACES or not header.cells[-1]:
        return None
    try:
        table = pyarrow.csv.read_csv(
            pa.BufferReader(body),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(body) + 1),
            pyarrow.csv.ParseOptions(delimiter=separator),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    columns = [pc.utf8_trim_whitespace(column) for column in table.columns]
    # Left to Python: empty rows, comments, a repeated header, and quotes that are stray or padded.
    odd = [pc.is_in(columns[0], pa.array(["", header.cells[0]])), pc.starts_with(columns[0], "#")]
    odd += [pc.starts_with(column, '"') for column in columns]
    if len(table) != body.count(b"\n") + 1 or any(pc.any(cells).as_py() for cells in odd):
        return None
    lines = range(header.line + 1, header.line + 1 + len(table))
    return header.cells, lines, [column.to_numpy() for column in columns]


def _parse_in_python(path: str, text: str, separator: str, header: Row) -> _Cells:
    below = (row for row in split_rows(path, text, separator) if row.line > header.line)
    body = [row for row in below if row.cells != header.cells and not row.is_comment]
    headings = _headings(path, header, body)
    columns = [column[1:] for column in zip_longest(headings, *(row.cells for row in body), fillvalue="")]
    if any(map(any, columns[len(headings) :])):
        row = next(row for row in body if any(row.cells[len(headings) :]))
        raise InputError(f"{path}: line {row.line} has {len(row.cells)} fields and the header has {len(headings)}.")
    return headings, [row.line for row in body], columns
