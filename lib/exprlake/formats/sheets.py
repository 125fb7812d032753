"""Sheets: small tables of text, such as sample sheets and study sheets, in a text file or a workbook."""

import unicodedata
from collections.abc import Collection, Iterator, Sequence

import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.excel import is_workbook, worksheets
from exprlake.formats.headings import column_name, folded
from exprlake.formats.rows import Row, separator_of, split_rows
from exprlake.formats.text import decode, read_bytes, require_legible

_TITLE_ROWS = 200


def read_sheet(path: str, required: Sequence[str] = (), encoding: str | None = None) -> pd.DataFrame:
    """Every cell as trimmed text, indexed by line number. Required headings get their standard spelling."""
    sheet = find_sheet(path, required, encoding)
    sheet.columns = [column_name(name) if column_name(name) in required else name for name in sheet]
    if absent := [name for name in required if name not in sheet]:
        raise InputError(f"{path}: needs a column '{absent[0]}'; it has {few(sheet, 12)}.")
    if repeated := [name for name in required if list(sheet).count(name) > 1]:
        raise InputError(f"{path}: has two columns named '{repeated[0]}'.")
    return sheet


def sheet_texts(path: str, encoding: str | None = None, legible: bool = True) -> Iterator[str]:
    """A text file's text, or that of each worksheet."""
    if is_workbook(path):
        yield from (decode(sheet.text()) for sheet in worksheets(path))
    else:
        text = unicodedata.normalize("NFC", decode(read_bytes(path), encoding or "utf-8-sig")).lstrip("\ufeff")
        require_legible(
            path,
            text if legible or "\0" in text[:200] else "",
            advice=" or as a workbook, or name a sheet's --encoding",
        )
        yield text


def find_sheet(
    path: str, headings: Collection[str] = (), encoding: str | None = None, legible: bool = True
) -> pd.DataFrame:
    """The table whose header has one of ``headings``, below any titles and on any worksheet; or else the first."""
    wanted, fallback = {folded(name) for name in headings}, None
    for text in sheet_texts(path, encoding, legible):
        separator = separator_of(text)
        rows = split_rows(path, text, separator)
        candidates = _header_candidates(rows)
        if named := [i for i in candidates if _has_heading(rows, i, wanted)]:
            return _frame(path, rows[named[0] :], separator)
        fallback = fallback or (rows and (rows[candidates[0] :], separator))
    if not fallback:
        raise InputError(f"{path}: is empty.")
    return _frame(path, *fallback)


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


def _is_one_short(rows: list[Row]) -> bool:
    """R writes no heading above the row names."""
    width, body = len(rows[0].trimmed), rows[1:]
    return bool(body) and all(len(row.cells) == width + 1 for row in body) and any(row.cells[-1] for row in body)


def _frame(path: str, rows: list[Row], separator: str) -> pd.DataFrame:
    first = rows[0]
    one_short = _is_one_short(rows) and len(first.cells) == first.filled
    header = ["", *first.cells] if one_short else first.cells
    body = [r for r in rows[1:] if r.cells != first.cells and not (r.filled == 1 and r.cells[0].startswith("#"))]
    for row in body:
        if any(row.cells[len(header) :]):
            raise InputError(f"{path}: line {row.line} has {len(row.cells)} fields and the header has {len(header)}.")
    cells = [(row.cells + [""] * len(header))[: len(header)] for row in body]
    sheet = pd.DataFrame(cells, index=[row.line for row in body], columns=header, dtype=object)
    sheet = sheet.loc[:, [bool(name) or any(row[i] for row in cells) for i, name in enumerate(header)]]
    sheet.attrs["separator"] = separator
    return sheet
