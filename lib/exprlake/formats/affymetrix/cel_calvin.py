"""The Command Console (Calvin) container of CEL files."""

import numpy as np

from exprlake.errors import InputError
from exprlake.formats.affymetrix.binary import Cursor

_FLOAT_COLUMN = (6, 4)
_MAX_ITEMS = 10_000
"""Of headers, data sets, columns or parameters. Real files have a few hundred at most."""


def read_calvin(data: bytes) -> tuple[dict[str, str | int], np.ndarray]:
    """The parameters of the file and of those that it was made from, and the intensities in order of cell."""
    cursor = Cursor(data, ">")
    _, _, _, first_group = cursor.numbers("BBiI")
    parameters = _headers(cursor)
    cursor.at = first_group
    _, next_set = cursor.numbers("II")
    means = None
    for _ in _items(cursor):
        cursor.at = next_set
        first_row, next_set = cursor.numbers("II")
        name = _text(cursor)
        _ = _parameters(cursor)
        columns = [(_text(cursor), cursor.numbers("Bi"))[1] for _ in _items(cursor)]
        rows = cursor.count()
        cursor.at = first_row
        values = cursor.take(rows * sum(size for _, size in columns))
        if name == "Intensity" and columns == [_FLOAT_COLUMN]:
            means = np.frombuffer(values, ">f4")
    if means is None:
        raise InputError("has no data set of intensities")
    return parameters, means


def _headers(cursor: Cursor) -> dict[str, str | int]:
    """Each header is followed by its parents', so a count of those still to come replaces recursion."""
    found: dict[str, str | int] = {}
    waiting = 1
    for header in range(_MAX_ITEMS):
        kind = cursor.sized().rstrip(b"\0").decode("latin-1")
        if header == 0 and kind != "affymetrix-calvin-intensity":
            raise InputError(f"is a Command Console file of type {kind[:60]!r}, not a one-channel CEL file")
        cursor.sized(), _text(cursor), _text(cursor)
        for name, value in _parameters(cursor).items():
            found[name] = found.get(name) or value
        if not (waiting := waiting - 1 + cursor.count()):
            return found
    raise InputError(f"is damaged: it has over {_MAX_ITEMS:,} headers")


def _parameters(cursor: Cursor) -> dict[str, str | int]:
    found: dict[str, str | int] = {}
    for _ in _items(cursor):
        name = _text(cursor)
        value = cursor.sized()
        kind = _text(cursor)
        if kind in ("text/plain", "text/ascii"):
            found[name] = value.decode("utf-16-be" if kind == "text/plain" else "latin-1", "replace").rstrip("\0")
        elif kind.endswith("integer-32"):
            found[name] = int.from_bytes(value[:4], signed=True)
    return found


def _items(cursor: Cursor) -> range:
    if (count := cursor.count()) > _MAX_ITEMS:
        raise InputError(f"is damaged: byte {cursor.at - 4:,} starts a list of {count:,} items")
    return range(count)


def _text(cursor: Cursor) -> str:
    return cursor.sized(2).decode("utf-16-be", "replace").rstrip("\0")
