"""Workbooks. A worksheet is read as the text that it would be saved as, so that one reader serves both."""

import csv
import datetime
import io
import math
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from exprlake.errors import InputError, few
from exprlake.formats.text import MAX_BYTES, read_bytes
from exprlake.paths import replacing

MAX_ROWS = 2**20
MAX_COLUMNS = 2**14
"""These two are Excel's own limits."""
MAX_CELLS = 25_000_000
_DATE_TYPES = frozenset({datetime.date, datetime.datetime, datetime.time, datetime.timedelta})
_EPOCH = datetime.datetime(1899, 12, 30)
_MAC_EPOCH = datetime.datetime(1904, 1, 1)
_FALSE_LEAP_DAY = 60
"""Excel counts a 29 February 1900, so that earlier dates are a day nearer to its epoch."""


@dataclass
class Worksheet:
    """The cells of one worksheet, row by row."""

    name: str
    rows: list[list[Any]]
    notes: list[str] = field(default_factory=list)

    @property
    def numbers(self) -> int:
        """How many cells hold one."""
        return sum(isinstance(cell, float | int) for row in self.rows for cell in row)

    def text(self) -> bytes:
        """The worksheet as tab-separated UTF-8."""
        stream = io.StringIO()
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows(map(_as_text, row) for row in self.rows)
        return stream.getvalue().encode()

    def restore_numbers(self, epoch: datetime.datetime) -> None:
        """A stray date format makes a number look like a date. Below a heading and among numbers, read the number."""
        dated = [
            (row, column)
            for row, cells in enumerate(self.rows)
            if not _DATE_TYPES.isdisjoint(map(type, cells))
            for column, cell in enumerate(cells)
            if type(cell) in _DATE_TYPES
        ]
        first_value_row = {column: self._first_value_row(column) for column in {column for _, column in dated}}
        restored = []
        for row, column in dated:
            if row >= first_value_row[column]:
                self.rows[row][column] = _serial_number(self.rows[row][column], epoch)
                restored.append(f"row {row + 1}, column {column + 1}")
        if restored:
            self.notes.append(f"Cells formatted as dates were read as the numbers that they hold: {few(restored, 3)}.")

    def _first_value_row(self, column: int) -> int:
        """The row below a numeric column's heading; or the worksheet's end, if the column is not mostly numbers."""
        filled = [(row, cells[column]) for row, cells in enumerate(self.rows) if cells[column] != ""]
        numbers = sum(isinstance(cell, float | int) for _, cell in filled)
        return filled[0][0] + 1 if 2 * numbers > len(filled) - 1 else len(self.rows)


def _serial_number(cell: Any, epoch: datetime.datetime) -> float:
    """The number that a workbook holds for a date, a time or a duration."""
    day = datetime.timedelta(days=1)
    if isinstance(cell, datetime.timedelta):
        return round(cell / day, 7)
    if isinstance(cell, datetime.time):
        return round((datetime.datetime.combine(epoch, cell) - epoch) / day, 7)
    moment = cell if isinstance(cell, datetime.datetime) else datetime.datetime.combine(cell, datetime.time())
    days = (moment - epoch) / day
    return round(days - 1 if epoch == _EPOCH and days <= _FALSE_LEAP_DAY else days, 7)


def _epoch_of(book: zipfile.ZipFile) -> datetime.datetime | None:
    """The day from which an xlsx workbook counts its dates; None for other formats."""
    if "xl/workbook.xml" not in book.namelist():
        return None
    return _MAC_EPOCH if re.search(rb'date1904="(1|true)"', book.read("xl/workbook.xml")) else _EPOCH


def is_workbook(path: str) -> bool:
    """Whether a file's name is that of an Excel or OpenDocument workbook."""
    return path.lower().removesuffix(".gz").endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"))


def worksheets(path: str) -> Iterator[Worksheet]:
    """The visible ones, in order."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    data = io.BytesIO(read_bytes(path))
    epoch = None
    try:
        if zipfile.is_zipfile(data):
            _check_size(path, zipfile.ZipFile(data))
            epoch = _epoch_of(zipfile.ZipFile(data))
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        for sheet in book.sheets_metadata:
            if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet:
                cells = book.get_sheet_by_name(sheet.name, load_merged_cells=False)
                if cells.end and math.prod(last + 1 for last in cells.end) > MAX_CELLS:
                    raise _too_large(path)
                worksheet = Worksheet(sheet.name, cells.to_python(skip_empty_area=False))
                if epoch:
                    worksheet.restore_numbers(epoch)
                yield worksheet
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
            sheet = book.add_worksheet()
            line = 0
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
