"""Numbers as people write them: with a decimal point or comma, and perhaps with thousands set apart."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from exprlake.formats.text import MISSING

MARKS = {"point": ".", "comma": ","}
_ALSO_MISSING = ("-", "--", "---", "\u2013", "\u2014", ".", "?", "None", "ND", "N.D.", "Missing", "#NV")
NO_NUMBER = MISSING | {spelling for word in _ALSO_MISSING for spelling in (word, word.lower(), word.upper())}

_NUMERAL = re.compile(r"[-+\u2212]?(?:[.,]?\d[\d.,'\u2019\s]*(?:[eE][-+]?\d+)?|[iI]nf(?:inity)?)")
_EITHER = re.compile(r"[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = {
    mark: re.compile(rf"[-+\u2212]?[1-9]\d{{0,2}}(?:[{other}'\u2019\s]\d{{3}})+(?:[{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_WHOLE_AND_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[.,'\u2019\s]\d{3})+")
_WHOLE_AS_FLOAT = re.compile(r"\d+[.,]0+|\d(?:[.,]\d+)?[eE]\+\d\d")
_SELDOM_BY_CHANCE = 3


def is_numeral(cell: str) -> bool:
    """Whether a cell is a number in some country's spelling."""
    return bool(_NUMERAL.fullmatch(cell))


def is_value(cell: str) -> bool:
    """Whether a cell may stand in a column of numbers."""
    return cell in NO_NUMBER or is_numeral(cell)


def whole_number(cell: str) -> str:
    """A numeric id as its digits, after pandas (``7157.0``), R (``1e+05``) or a spreadsheet (``7,157``) respelt it.

    Any other text is returned as it is, and so is ``7.000``.
    """
    if cell[-4:] in (".000", ",000") and reads_two_ways(cell):
        return cell
    if _WHOLE_AND_GROUPED.fullmatch(cell):
        return re.sub(r"\D", "", cell)
    if _WHOLE_AS_FLOAT.fullmatch(cell):
        number = float(cell.replace(",", "."))
        if number.is_integer():
            return str(int(number))
    return cell


def reads_two_ways(cell: str) -> bool:
    """Whether a cell such as ``1,234`` may be either a fraction or over a thousand."""
    return bool(_EITHER.fullmatch(cell))


@dataclass
class Numbers:
    """One table's way of writing numbers. Until its cells or the user settle that, ``1,234`` is refused."""

    separator: str
    mark: str | None = None
    grouped: bool = False
    """Whether the other of point and comma sets thousands apart."""

    @classmethod
    def given(cls, separator: str, decimal: str | None) -> "Numbers":
        """For a table with this separator. ``decimal`` is "point", "comma", or None if the cells must show it."""
        return cls(separator, MARKS[decimal], True) if decimal else cls(separator)

    @property
    def likely_mark(self) -> str:
        """The decimal mark, or until that is settled, the one that usually goes with the separator."""
        return self.mark or ("," if self.separator == ";" else ".")

    def learn(self, cells: Iterable[str]) -> bool:
        """Settle the decimal mark if ``cells`` show it. Returns whether any is left that could be read two ways."""
        votes = {".": 0, ",": 0}
        either = []
        whole = 0
        for cell in filter(is_numeral, cells):
            if reads_two_ways(cell):
                either.append(cell[-4])
            elif marks := [character for character in cell if character in votes]:
                repeated = marks.count(marks[-1]) > 1
                votes[".,".replace(marks[-1], "") if repeated else marks[-1]] += 1
                self.grouped |= len(marks) > 1
            else:
                whole += 1
        if self.mark is None and any(votes.values()):
            self.mark = max(votes, key=votes.__getitem__)
        elif self.mark is None and len(set(either)) == 1:
            # Thousands that are set apart come mixed with whole numbers under a thousand; fixed decimals do not.
            usual = either[0] == self.likely_mark
            point = either[0] == "."
            is_fixed = not whole and (usual or point)
            is_by_chance = usual and point and len(either) < _SELDOM_BY_CHANCE
            if is_fixed or is_by_chance:
                self.mark = either[0]
        return self.mark is None and bool(either)

    def plain(self, cell: str) -> str:
        """The cell as ``float`` takes it. A ``ValueError`` says what is wrong with it."""
        if not is_numeral(cell):
            raise ValueError(f"'{cell[:40]}' is not a number")
        if reads_two_ways(cell) and cell[-4] != self.mark and not (self.mark and self.grouped):
            raise ValueError(
                f"'{cell}' could be {cell[:-4]}{cell[-3:]} or a fraction. Give --decimal point or --decimal comma"
            )
        mark = self.likely_mark
        text = re.sub(rf"[^-+\u2212\d{mark}]", "", cell) if _GROUPED[mark].fullmatch(cell) else cell
        if not re.fullmatch(rf"[^.,'\u2019\s]*[{mark}]?[^.,'\u2019\s]*", text):
            raise ValueError(f"'{cell[:40]}' is not a number with the decimal mark '{mark}' that the others have")
        return text.replace(",", ".").replace("\u2212", "-")

    def value(self, cell: str) -> float:
        """The number in a cell, with NaN for a missing one."""
        return math.nan if cell in NO_NUMBER else float(self.plain(cell))
