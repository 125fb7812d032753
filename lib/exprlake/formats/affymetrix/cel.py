"""CEL files: one scanned Affymetrix array, as text (version 3), binary (version 4) or Command Console."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from exprlake.errors import InputError
from exprlake.formats.affymetrix.binary import Cursor
from exprlake.formats.affymetrix.cel_text import read_cells

MAX_CELLS = 2**23
_BINARY_CELL = np.dtype([("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])
_MAX_HEADER = 2**16


_FLOAT_COLUMN = (6, 4)
_MAX_CALVIN_ITEMS = 10_000
"""Of headers, data sets, columns or parameters. Real files have a few hundred at most."""


@dataclass(frozen=True)
class Cel:
    """One scan: its intensities as (rows, columns), and the chip type and date that its header states."""

    cells_yx: np.ndarray
    """Mean intensities in float32, which is all that any container holds. Masks and outlier lists are ignored."""
    chip: str | None
    scan_date: str | None
    """As YYYY-MM-DD."""


def parse_cel(data: bytes) -> Cel:
    """Parse a CEL file's uncompressed bytes, telling the container by its content.

    An error's message gives the place and the cause; callers add the file's name.
    """
    if data.startswith(b"[CEL]"):
        cel = _from_text(data)
    elif data.startswith(b"\x40\0\0\0"):
        cel = _from_binary(data)
    elif data.startswith(b"\x3b\x01"):
        cel = _from_calvin(data)
    else:
        raise InputError("is not a CEL file" if data else "is empty")
    if not (cel.cells_yx.min() >= 0 and cel.cells_yx.max() < np.inf):
        y, x = np.argwhere(~(np.isfinite(cel.cells_yx) & (cel.cells_yx >= 0)))[0]
        raise InputError(f"the cell at x={x}, y={y} has the intensity {cel.cells_yx[y, x]:g}")
    return cel


def _from_text(data: bytes) -> Cel:
    heading = re.compile(rb"\[INTENSITY\]\s+NumberCells=(\d{1,12})\s+CellHeader=.*\n").search(data, 0, _MAX_HEADER)
    if not heading:
        raise InputError("has no [INTENSITY] section: it is cut off or damaged")
    header = data[: heading.start()].decode("latin-1")
    shape = _shape(_field(header, "Rows"), _field(header, "Cols"), int(heading[1]))
    return Cel(read_cells(data, heading.end(), shape), _chip(header), _date(header))


def _from_binary(data: bytes) -> Cel:
    cursor = Cursor(data, "<")
    _, version, rows, columns, cells = cursor.numbers("5i")
    if version != 4:
        raise InputError(f"is a binary CEL file of version {version}; only version 4 is known")
    header = cursor.sized().decode("latin-1")
    cursor.sized()  # the algorithm's name
    cursor.sized()  # its parameters
    _, outliers, masked, _ = cursor.numbers("iIIi")
    # Writers disagree on whether rows or columns come first, so the header's text decides.
    shape = _shape(_field(header, "Rows") or rows, _field(header, "Cols") or columns, cells)
    means = cursor.array(_BINARY_CELL, cells)["mean"]
    cursor.take(4 * (outliers + masked))
    return Cel(means.astype(np.float32).reshape(shape), _chip(header), _date(header))


def _from_calvin(data: bytes) -> Cel:
    parameters, means = _read_calvin(data)
    shape = _shape(parameters.get("affymetrix-cel-rows"), parameters.get("affymetrix-cel-cols"), len(means))
    scanner = " ".join(str(parameters.get(f"affymetrix-{name}", "")) for name in ("dat-header", "partial-dat-header"))
    chip = str(parameters.get("affymetrix-array-type", "")).strip() or _chip(scanner)
    day = re.match(r"\d{4}-\d\d-\d\d", str(parameters.get("affymetrix-scan-date", "")))
    return Cel(means.astype(np.float32).reshape(shape), chip, day[0] if day else _date(scanner))


def _shape(rows: object, columns: object, cells: int) -> tuple[int, int]:
    if not (isinstance(rows, int) and isinstance(columns, int) and rows > 0 and columns > 0):
        raise InputError("its header does not give the numbers of rows and columns")
    if rows * columns > MAX_CELLS:
        raise InputError(f"has {columns:,} by {rows:,} cells, and the limit is {MAX_CELLS:,}")
    if rows * columns != cells:
        raise InputError(f"its header gives {columns:,} by {rows:,} cells, but it holds {cells:,}")
    return rows, columns


def _field(header: str, key: str) -> int | None:
    match = re.search(rf"(?m)^{key}=(\d{{1,12}})", header)
    return int(match[1]) if match else None


def _chip(header: str) -> str | None:
    words = header.replace("\x14", " ").split()
    return next((word.removesuffix(".1sq") for word in words if word.endswith(".1sq")), None) or None


def _date(header: str) -> str | None:
    # Some scanners wrote the year 2000 as " 0".
    match = re.search(r"(\d\d/\d\d/[ \d]\d) +\d\d:", header)
    if not match:
        return None
    try:
        return f"{datetime.strptime(match[1].replace(' ', '0'), '%m/%d/%y'):%Y-%m-%d}"
    except ValueError:
        return None


def _read_calvin(data: bytes) -> tuple[dict[str, str | int], np.ndarray]:
    """The parameters of the file and of those that it was made from, and the intensities in order of cell."""
    cursor = Cursor(data, ">")
    _, _, _, first_group = cursor.numbers("BBiI")
    parameters = _calvin_headers(cursor)
    cursor.at = first_group
    _, next_set = cursor.numbers("II")
    means = None
    for _ in _calvin_items(cursor):
        cursor.at = next_set
        first_row, next_set = cursor.numbers("II")
        name = _calvin_text(cursor)
        _calvin_parameters(cursor)
        columns = []
        for _ in _calvin_items(cursor):
            _calvin_text(cursor)  # the column's name
            columns.append(cursor.numbers("Bi"))  # its type and its size
        rows = cursor.count()
        cursor.at = first_row
        values = cursor.take(rows * sum(size for _, size in columns))
        if name == "Intensity" and columns == [_FLOAT_COLUMN]:
            means = np.frombuffer(values, ">f4")
    if means is None:
        raise InputError("has no data set of intensities")
    return parameters, means


def _calvin_headers(cursor: Cursor) -> dict[str, str | int]:
    """Each header is followed by its parents', so a count of those still to come replaces recursion."""
    parameters: dict[str, str | int] = {}
    waiting = 1
    for header in range(_MAX_CALVIN_ITEMS):
        kind = cursor.sized().rstrip(b"\0").decode("latin-1")
        if header == 0 and kind != "affymetrix-calvin-intensity":
            raise InputError(f"is a Command Console file of type {kind[:60]!r}, not a one-channel CEL file")
        cursor.sized()  # the file's identifier
        _calvin_text(cursor)  # when it was made
        _calvin_text(cursor)  # its locale
        for name, value in _calvin_parameters(cursor).items():
            parameters[name] = parameters.get(name) or value
        parents = cursor.count()
        waiting += parents - 1
        if not waiting:
            return parameters
    raise InputError(f"is damaged: it has over {_MAX_CALVIN_ITEMS:,} headers")


def _calvin_parameters(cursor: Cursor) -> dict[str, str | int]:
    parameters: dict[str, str | int] = {}
    for _ in _calvin_items(cursor):
        name = _calvin_text(cursor)
        value = cursor.sized()
        kind = _calvin_text(cursor)
        if kind in ("text/plain", "text/ascii"):
            parameters[name] = value.decode("utf-16-be" if kind == "text/plain" else "latin-1", "replace").rstrip("\0")
        elif kind.endswith("integer-32"):
            parameters[name] = int.from_bytes(value[:4], signed=True)
    return parameters


def _calvin_items(cursor: Cursor) -> range:
    count = cursor.count()
    if count > _MAX_CALVIN_ITEMS:
        raise InputError(f"is damaged: byte {cursor.at - 4:,} starts a list of {count:,} items")
    return range(count)


def _calvin_text(cursor: Cursor) -> str:
    return cursor.sized(2).decode("utf-16-be", "replace").rstrip("\0")
