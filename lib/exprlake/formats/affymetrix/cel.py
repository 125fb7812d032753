"""CEL files: one scanned Affymetrix array, as text (version 3), binary (version 4) or Command Console."""

import re
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from exprlake.errors import InputError
from exprlake.formats.affymetrix.binary import Cursor
from exprlake.formats.affymetrix.cel_calvin import read_calvin
from exprlake.formats.affymetrix.cel_text import read_cells

MAX_CELLS = 2**23
_BINARY_CELL = np.dtype([("mean", "<f4"), ("deviation", "<f4"), ("pixels", "<i2")])
_MAX_HEADER = 2**16


@dataclass(frozen=True)
class Cel:
    cells_yx: np.ndarray
    """Mean intensities in float32, which is all that any container holds. Masks and outlier lists are ignored."""
    chip: str | None
    scan_date: str | None
    """As YYYY-MM-DD."""


def parse_cel(data: bytes) -> Cel:
    """The container is told by content. An error's message gives the place and the cause; callers add the name."""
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
    header, _, _ = (cursor.sized().decode("latin-1") for _ in range(3))
    _, outliers, masked, _ = cursor.numbers("iIIi")
    # Writers disagree on whether rows or columns come first, so the header's text decides.
    shape = _shape(_field(header, "Rows") or rows, _field(header, "Cols") or columns, cells)
    means = cursor.array(_BINARY_CELL, cells)["mean"]
    cursor.take(4 * (outliers + masked))
    return Cel(means.astype(np.float32).reshape(shape), _chip(header), _date(header))


def _from_calvin(data: bytes) -> Cel:
    parameters, means = read_calvin(data)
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
    found = re.search(rf"(?m)^{key}=(\d{{1,12}})", header)
    return int(found[1]) if found else None


def _chip(header: str) -> str | None:
    words = header.replace("\x14", " ").split()
    return next((word.removesuffix(".1sq") for word in words if word.endswith(".1sq")), None) or None


def _date(header: str) -> str | None:
    # Some scanners wrote the year 2000 as " 0".
    found = re.search(r"(\d\d/\d\d/[ \d]\d) +\d\d:", header)
    try:
        return f"{datetime.strptime(found[1].replace(' ', '0'), '%m/%d/%y'):%Y-%m-%d}" if found else None
    except ValueError:
        return None
