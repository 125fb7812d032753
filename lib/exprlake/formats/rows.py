"""Splitting text into rows of cells."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple

from exprlake.errors import InputError
from exprlake.formats.text import MAX_LINE_BYTES

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))


class Row(NamedTuple):
    line: int
    """The row's last line, as a quoted cell may span several."""
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def trimmed(self) -> list[str]:
        """Without the empty cells that spreadsheets leave at the end."""
        end = len(self.cells)
        while end and not self.cells[end - 1]:
            end -= 1
        return self.cells[:end]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


def separator_of(text: str) -> str:
    """The separator that splits most of the first lines alike. A title or a comma within a cell does not sway it."""
    lines = [re.sub(r'"[^"]*"', "_", line) for line in text[: 2**22].splitlines()[:60] if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"

    def evenness(separator: str) -> float:
        counts = Counter(len(line.split()) - 1 if separator == " " else line.count(separator) for line in lines)
        return max((n + counts[count - 1] * (count > 1) for count, n in counts.items() if count), default=0) / len(
            lines
        )

    best = max("\t;,", key=evenness)
    return best if evenness(best) > 0.3 else max(best + "| ", key=evenness)


def split_rows(path: str, text: str, separator: str, first_line: int = 1, whole: bool = True) -> list[Row]:
    """The rows that have any cell, with cells trimmed. Text that is not ``whole`` may end within quotes."""
    if separator == " ":
        text = re.sub(r"(?m)^ +| +$", "", text)
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    rows, last = [], first_line - 1
    for cells in reader:
        first, last = last + 1, first_line - 1 + reader.line_num
        # A cell may hold a line break, but one that holds whole rows began with a stray quote.
        spans = [cell for cell in cells if "\n" in cell] if last > first else []
        if any(cell.count(separator) >= max(len(cells) - 1, 1) for cell in spans):
            if separator == "\t":
                return split_plainly(text, first_line)
            if whole:
                raise InputError(f"{path}: line {first} opens a quote that it does not close.")
        row = Row(last, [" ".join(cell.split()) if spans else cell.strip() for cell in cells])
        if row.filled:
            rows.append(row)
    return rows


def tab_cells(line: str) -> list[str]:
    """For formats that put quotes around a cell but do not escape those within it."""
    cells = (cell.strip() for cell in line.split("\t"))
    return [cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells]


def split_plainly(text: str, first_line: int) -> list[Row]:
    rows = (Row(number, tab_cells(line)) for number, line in enumerate(io.StringIO(text, newline=None), first_line))
    return [row for row in rows if row.filled]
