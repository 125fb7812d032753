"""Reading the numbers of a table whose row names are known in advance, as in the second file of a study.

Such a file needs no strings to be made and no general parser. Its bytes are taken eight at a time, to compare each
row's name and to find the row's end. Whatever is not plain, such as a quote or a decimal comma, ends the attempt.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from exprlake.stats.jit import kernel, leaf

_NEWLINE, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _SMALL_E, _CAPITAL_E = b"\n+-.09eE"
_EACH_BYTE = np.uint64(0x0101010101010101)
_LOW_SEVEN_BITS = np.uint64(0x7F7F7F7F7F7F7F7F)
_PADDING = b"\n" * 16
"""Lets a word be read at the last byte."""
_POWERS_OF_TEN = 10.0 ** np.arange(23)
_inlined = kernel(allocates=False, forceinline=True)


class KnownRows:
    """The names that a table must have in its first column, in order."""

    def __init__(self, names: Sequence[str]) -> None:
        encoded = [name.encode() for name in names]
        self._starts = np.cumsum([0, *map(len, encoded)])
        self._words = _words_of(b"".join([*encoded, _PADDING]))

    def read(self, body: bytes | memoryview, separator: str, width: int, columns: Sequence[int]) -> np.ndarray | None:
        """The values of ``columns``, with a row for each column; or None if the table is not just as expected.

        Parameters
        ----------
        body
            The lines below the header.
        width
            The number of cells in each line.

        >>> KnownRows(["A", "B"]).read(b"A,x,1.5\\nB,y,2e+03\\n", ",", 3, [2]).tolist()
        [[1.5, 2000.0]]
        >>> KnownRows(["A", "C"]).read(b"A,x,1.5\\nB,y,2e+03\\n", ",", 3, [2]) is None
        True
        """
        padded = b"".join([body, _PADDING])
        row_of_column = np.full(width, -1)
        row_of_column[list(columns)] = range(len(columns))
        values = np.empty((len(columns), len(self._starts) - 1), dtype=np.float32)
        text = np.frombuffer(padded, np.uint8)
        end = _read_rows(text, _words_of(padded), self._words, self._starts, ord(separator), row_of_column, values)
        return values if end >= 0 and not padded[end:].strip() else None


def _words_of(data: bytes) -> np.ndarray:
    """A view with the eight bytes that start at each byte, the first in the lowest bits."""
    return np.ndarray(len(data) - 7, "<u8", data, strides=(1,))


@leaf
def _read_rows(
    text: np.ndarray,
    words: np.ndarray,
    name_words: np.ndarray,
    name_starts: np.ndarray,
    separator: int,
    row_of_column: np.ndarray,
    values: np.ndarray,
) -> int:
    """Fill ``values``, and return the place after the last row, or -1."""
    width = len(row_of_column)
    first_wanted = 1
    while row_of_column[first_wanted] < 0:
        first_wanted += 1
    start = 0
    for row in range(len(name_starts) - 1):
        name_length = name_starts[row + 1] - name_starts[row]
        if start + name_length >= len(words) - 8 or _at(text, start + name_length) != separator:
            return -1
        if not _is_same(words, start, name_words, name_starts[row], name_length):
            return -1
        end, separators = _end_of_line(words, start + name_length, separator)
        if separators != width - 1:
            return -1
        start = end + 1

        # The values are near the end of the line, so its cells are taken from the last.
        for column in range(width - 1, first_wanted - 1, -1):
            cell = end
            while _at(text, cell - 1) != separator:
                cell -= 1
            if row_of_column[column] >= 0:
                value = _number(text, cell, end)
                if np.isnan(value):
                    return -1
                values[row_of_column[column], row] = value
            end = cell - 1
    return start


@_inlined
def _at(array: np.ndarray, place: int) -> Any:
    """An unsigned index spares Numba the test for one that counts from the end."""
    return array[np.uint64(place)]


@_inlined
def _is_same(words: np.ndarray, start: int, other_words: np.ndarray, other_start: int, length: int) -> bool:
    difference = np.uint64(0)
    for offset in range(0, length, 8):
        unused_bits = np.uint64(8 * max(8 - (length - offset), 0))
        difference |= (_at(words, start + offset) ^ _at(other_words, other_start + offset)) << unused_bits
    return bool(difference == 0)


@_inlined
def _end_of_line(words: np.ndarray, place: int, separator: int) -> tuple[int, int]:
    """The place of the next line feed, and the number of separators before it."""
    separators = 0
    while True:
        newlines = _marks(_at(words, place), _NEWLINE)
        # Ones below the first line feed's mark, and so all ones if there is none.
        before = (newlines - np.uint64(1)) & ~newlines
        separators += _count(_marks(_at(words, place), separator) & before)
        if newlines:
            return place + _count(before & _EACH_BYTE), separators
        place += 8


@_inlined
def _marks(word: np.uint64, byte: int) -> np.uint64:
    """A word with 1 in each byte where ``word`` has ``byte``, and 0 elsewhere."""
    difference = word ^ (_EACH_BYTE * np.uint64(byte))
    is_nonzero = ((difference & _LOW_SEVEN_BITS) + _LOW_SEVEN_BITS) | difference
    return (~is_nonzero >> np.uint64(7)) & _EACH_BYTE


@_inlined
def _count(marks: np.uint64) -> int:
    """The multiplication sums all bytes into the highest."""
    return np.int64((marks * _EACH_BYTE) >> np.uint64(56))  # type: ignore[return-value]


@_inlined
def _number(text: np.ndarray, start: int, end: int) -> float:
    """The number in ``text[start:end]``, such as ``12``, ``0.25`` or ``1.5e-05``; NaN for anything else."""
    digits = 0
    point = -1
    place = start
    while place < end:
        if _ZERO <= _at(text, place) <= _NINE:
            digits = 10 * digits + (_at(text, place) - _ZERO)
        elif _at(text, place) == _POINT and point < 0 and place > start:
            point = place
        else:
            break
        place += 1
    if not 0 < place - start <= 18:
        return np.nan
    exponent = point + 1 - place if point >= 0 else 0

    if place < end:
        has_exponent = (
            end - place == 4 and _at(text, place) in (_SMALL_E, _CAPITAL_E) and _at(text, place + 1) in (_PLUS, _MINUS)
        )
        if not has_exponent or not (_ZERO <= _at(text, end - 2) <= _NINE and _ZERO <= _at(text, end - 1) <= _NINE):
            return np.nan
        power = 10 * (_at(text, end - 2) - _ZERO) + (_at(text, end - 1) - _ZERO)
        exponent += -power if _at(text, place + 1) == _MINUS else power
    if -len(_POWERS_OF_TEN) < exponent <= 0:
        return float(digits / _POWERS_OF_TEN[-exponent])
    return float(digits * 10.0**exponent)
