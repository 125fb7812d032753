"""The cells of a text CEL file. Parsing them is most of the cost of reading one, so it is compiled."""

import numpy as np

from exprlake.errors import InputError
from exprlake.stats.jit import kernel, leaf

_FAULTS = (
    "",
    "is not a cell's x, y, mean, deviation and pixels",
    "gives a cell outside the chip",
    "gives a cell for the second time",
)
_MAX_FAULTS_SHOWN = 10
_inlined = kernel(allocates=False, forceinline=True)
_NEWLINE, _RETURN, _TAB, _SPACE, _POINT, _ZERO, _MINUS, _PLUS, _E = b"\n\r\t .0-+e"


def read_cells(data: bytes, start: int, shape: tuple[int, int]) -> np.ndarray:
    """Parse the lines from byte ``start`` into mean intensities, as (rows, columns). They must give every cell once."""
    # The parser checks no bounds within a line, so the text must end with a whole one.
    data = data if data.endswith(b"\n") else data + b"\n"
    text = np.frombuffer(data, np.uint8)
    cells_yx = np.full(shape, -1, np.float32)
    wanted = cells_yx.size
    faults = list[str]()
    while wanted and len(faults) <= _MAX_FAULTS_SHOWN:
        count, start, fault = _parse(text, start, wanted, cells_yx)
        wanted -= count
        if not wanted:
            break
        number = data.count(b"\n", 0, start) + 1
        end = data.find(b"\n", start) + 1 or len(data)
        line = data[start : min(end, start + 60)].decode("latin-1").strip()
        if not line or (end == len(data) and not faults):
            if not faults:
                raise InputError(f"is cut off at line {number}, with {wanted:,} of its {cells_yx.size:,} cells missing")
            break
        faults.append(f"{number}" if faults else f"line {number} {_FAULTS[fault]}: {line!r}")
        start = end
        wanted -= 1
    if faults:
        message = faults[0]
        others = ", ".join(faults[1:_MAX_FAULTS_SHOWN])
        if len(faults) > _MAX_FAULTS_SHOWN:
            others += " and more"
        if others:
            message += f" (other bad lines: {others})"
        raise InputError(message)
    return cells_yx


@leaf
def _parse(text: np.ndarray, start: int, wanted: int, cells_yx: np.ndarray) -> tuple[int, int, int]:
    """Read up to ``wanted`` lines from byte ``start`` into ``cells_yx``, in which unread cells are negative.

    Returns how many cells were read, where the first unread line starts, and that line's fault as an index into
    ``_FAULTS``, which is 0 for none.
    """
    rows, columns = cells_yx.shape
    for count in range(wanted):
        if start == len(text):
            return count, start, 0
        x, at = _digits(text, _skip_blanks(text, start))
        y, at = _digits(text, _skip_blanks(text, at))
        mean, at = _decimal(text, _skip_blanks(text, at))
        deviation, at = _decimal(text, _skip_blanks(text, at))
        pixels, at = _digits(text, _skip_blanks(text, at))
        at = _skip_blanks(text, at)
        while _byte(text, at) == _RETURN:
            at += 1
        if min(x, y, pixels) < 0 or mean < 0 or deviation < 0 or _byte(text, at) != _NEWLINE:
            return count, start, 1
        if x >= columns or y >= rows:
            return count, start, 2
        if cells_yx[y, x] >= 0:
            return count, start, 3
        cells_yx[y, x] = mean
        start = at + 1
    return wanted, start, 0


@_inlined
def _byte(text: np.ndarray, at: int) -> np.int64:
    return np.int64(text[np.uint64(at)])  # an unsigned index is not checked for counting from the end


@_inlined
def _is_digit(text: np.ndarray, at: int) -> np.bool_:
    return (_byte(text, at) ^ _ZERO) <= 9  # one comparison, since the digits are 0x30 to 0x39


@_inlined
def _skip_blanks(text: np.ndarray, at: int) -> int:
    while _byte(text, at) == _SPACE or _byte(text, at) == _TAB:
        at += 1
    return at


@_inlined
def _digits(text: np.ndarray, start: int) -> tuple[int, int]:
    """A whole number, or -1 if there is none, and where it ends."""
    value = 0
    at = start
    while _is_digit(text, at):
        value = 10 * value + _byte(text, at) - _ZERO
        at += 1
    return value if 0 < at - start <= 18 else -1, at


@_inlined
def _decimal(text: np.ndarray, start: int) -> tuple[float, int]:
    """A number with an optional fraction and signed exponent, or -1 if there is none, and where it ends."""
    whole, at = _digits(text, start)
    value = float(whole)
    scale = 1.0
    if whole >= 0 and _byte(text, at) == _POINT:
        at += 1
        while _is_digit(text, at):
            value = 10 * value + _byte(text, at) - _ZERO
            scale *= 10
            at += 1
    sign = _byte(text, at + 1) if _byte(text, at) | 0x20 == _E else 0
    if sign == _PLUS or sign == _MINUS:  # noqa: SIM109
        power, at = _digits(text, at + 2)
        value = value * 10.0 ** float(power if sign == _PLUS else -power) if power >= 0 else -1.0
    return value / scale, at
