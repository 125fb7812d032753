"""Workbooks. A worksheet is read as the text that it would be saved as, so that one reader serves both."""

import csv
import datetime
import io
import math
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from exprlake.errors import InputError
from exprlake.formats.text import MAX_BYTES, read_bytes
from exprlake.paths import replacing

MAX_ROWS, MAX_COLUMNS = 2**20, 2**14
"""Excel's own."""
MAX_CELLS = 25_000_000


@dataclass
class Worksheet:
    name: str
    rows: list[list[Any]]

    @property
    def numbers(self) -> int:
        return sum(isinstance(cell, float | int) for row in self.rows for cell in row)

    def text(self) -> bytes:
        stream = io.StringIO()
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(map(_as_text, row) for row in self.rows)
        return stream.getvalue().encode()


def is_workbook(path: str) -> bool:
    return path.lower().removesuffix(".gz").endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))


def worksheets(path: str) -> Iterator[Worksheet]:
    """The visible ones, in order."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = io.BytesIO(read_bytes(path))
    try:
        if zipfile.is_zipfile(data):
            _check_size(path, zipfile.ZipFile(data))
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if cells.end and math.prod(last + 1 for last in cells.end) > MAX_CELLS:
                    raise _too_large(path)
                yield Worksheet(sheet.name, cells.to_python(skip_empty_area=False))
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path}: is cut off or is not a workbook ({error}).") from error


def _check_size(path: str, book: zipfile.ZipFile) -> None:
    """A worksheet takes memory for every cell within its corners, however few are filled."""
    if sum(part.file_size for part in book.infolist()) > MAX_BYTES:
        raise InputError(f"{path}: unpacks to over {MAX_BYTES >> 30} GiB, the limit for a workbook.")
    for name in filter(re.compile(r"xl/worksheets/[^/]*\.xml").fullmatch, book.namelist()):
        with book.open(name) as sheet:
            corner = re.findall(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', sheet.read(4096))
        # The stated corner also counts cells that are only formatted.
        if _area(corner) > MAX_CELLS < _area(re.findall(rb'<c r="([A-Z]+)(\d+)"[^>]*(?<!/)>', book.read(name))):
            raise _too_large(path)


def _too_large(path: str) -> InputError:
    return InputError(f"{path}: a worksheet spans over {MAX_CELLS:,} cells, which is the limit. Save it as text.")


def _area(cells: list[tuple[bytes, bytes]]) -> int:
    letters = max((column for column, _ in cells), key=lambda column: (len(column), column), default=b"")
    width = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(reversed(letters)))
    return width * max((int(row) for _, row in cells), default=0)


def _as_text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, datetime.date):
        return cell.isoformat().removesuffix("T00:00:00")
    return " ".join(str(cell).split("\n"))


def write_workbook(path: str, parts: Iterable[pa.Table]) -> None:
    """Text is written as text, so that no gene becomes a date and no label a formula."""
    import xlsxwriter

    options = {"constant_memory": True, "strings_to_formulas": False, "strings_to_urls": False, "use_zip64": True}
    with replacing(path) as stream, tempfile.TemporaryDirectory() as scratch:
        packed = io.BytesIO()
        with xlsxwriter.Workbook(packed, options | {"tmpdir": scratch}) as book:
            sheet, line = book.add_worksheet(), 0
            sheet.freeze_panes(1, 0)
            for part in parts:
                if part.num_columns > MAX_COLUMNS or max(line, 1) + len(part) > MAX_ROWS:
                    raise InputError(
                        f"{path}: a worksheet holds {MAX_ROWS:,} rows by {MAX_COLUMNS:,} columns, and the table is "
                        "larger. Use .tsv or .parquet, or narrow it with --where."
                    )
                rows = zip(*map(_cells, part.columns), strict=True)
                for row in rows if line else [part.column_names, *rows]:
                    for column, cell in enumerate(row):
                        if not isinstance(cell, str):
                            sheet.write(line, column, cell)
                        elif sheet.write_string(line, column, cell):
                            raise InputError(f"{path}: row {line + 1} has a cell too long for Excel. Use .tsv.")
                    line += 1
        stream.write(packed.getvalue())


def _cells(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_floating(column.type):
        # By way of text, so that a float32 shows its own digits and no more.
        numbers = column.cast(pa.string()).cast(pa.float64()).to_pylist()
        return [x if x is None or math.isfinite(x) else None if math.isnan(x) else str(x) for x in numbers]
    if pa.types.is_integer(column.type) or pa.types.is_boolean(column.type):
        return column.to_pylist()
    return column.cast(pa.string()).to_pylist()
