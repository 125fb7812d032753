"""Splitting text into rows of cells."""

import csv
import io
import re
from collections import Counter
from itertools import islice
from typing import NamedTuple

from exprlake.errors import InputError
from exprlake.formats.text import MAX_LINE_BYTES, Lines, require_text

csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))

SPACES = "  "
"""The separator of columns that are lined up by any number of spaces."""
_ROWS_LOOKED_AT = 200
_LINES_COMPARED = 60


class Row(NamedTuple):
    """The trimmed cells of one row."""

    line: int
    """The row's last line, as a quoted cell may span several."""
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")

    @property
    def trimmed(self) -> list[str]:
        """Without the empty cells that spreadsheets leave at the end."""
        end = len(self.cells)
        while end and not self.cells[end - 1]:
            end -= 1
        return self.cells[:end]

    @property
    def is_comment(self) -> bool:
        """Whether it is a single cell that starts with ``#``."""
        return self.cells[0].startswith("#") and self.filled == 1

    def cell(self, column: int) -> str:
        """The cell in a column, which is empty if the row ends before it."""
        return self.cells[column] if column < len(self.cells) else ""


def peek_rows(lines: Lines) -> tuple[list[Row], str]:
    """Enough of the next rows to tell a table's layout, and their separator."""
    text = lines.peek()
    require_text(lines.path, text)
    opening = text.split("\n")
    comments = sum(line.startswith(("#", '"#')) for line in opening) if "#" in text else 0
    text = "\n".join(opening[: comments + _ROWS_LOOKED_AT])
    separator = separator_of(text)
    return split_rows(lines.path, text, separator, lines.number, whole=False), separator


def separator_of(text: str) -> str:
    """The separator that splits most of the first lines alike. A title or a comma within a cell does not sway it."""
    lines = list(filter(str.strip, text[: 2**22].splitlines()))
    uncommented = list(islice((line for line in lines if not line.startswith("#")), _LINES_COMPARED))
    lines = [re.sub(r'"[^"]*"', "_", line) for line in uncommented or lines[:_LINES_COMPARED]]
    if 2 * sum("\t" in line.strip() for line in lines) >= len(lines):
        return "\t"

    def evenness(separator: str) -> float:
        """The share of lines that agree on their number of separators; R's header has one fewer."""
        counts = Counter(len(line.split()) - 1 if separator == " " else line.count(separator) for line in lines)
        agreeing = [n + (counts[count - 1] if count > 1 else 0) for count, n in counts.items() if count]
        return max(agreeing, default=0) / len(lines)

    best = max("\t;,", key=evenness)
    best = best if evenness(best) > 0.3 else max(best + "| ", key=evenness)
    return SPACES if best == " " and not _is_singly_spaced(lines) else best


def _is_singly_spaced(lines: list[str]) -> bool:
    """Whether each space parts two cells, as R writes them, so that two in a row enclose an empty one."""
    header, *body = lines
    spaces = {line.count(" ") for line in body}
    is_even = spaces in ({header.count(" ")}, {header.count(" ") + 1})
    return is_even and "  " not in header and not any(line.startswith(" ") for line in body)


def split_rows(path: str, text: str, separator: str, first_line: int = 1, whole: bool = True) -> list[Row]:
    """The rows that have any cell, with cells trimmed. Text that is not ``whole`` may end within quotes."""
    stream = io.StringIO(text, newline=None)
    lines = (line.strip(" \n") + "\n" for line in stream) if separator == SPACES else stream
    reader = csv.reader(lines, delimiter=separator[0], skipinitialspace=separator != " ")
    rows = []
    last = first_line - 1
    for cells in reader:
        first = last + 1
        last = first_line - 1 + reader.line_num
        if last > first:
            # A cell may hold a line break, but one that holds whole rows began with a stray quote.
            if any("\n" in cell and cell.count(separator[0]) >= max(len(cells) - 1, 1) for cell in cells):
                if separator == "\t":
                    return split_plainly(text, first_line)
                if whole:
                    raise InputError(f"{path}: line {first} opens a quote that it does not close.")
            cells = [" ".join(cell.split()) for cell in cells]
        cells = list(map(str.strip, cells))
        if any(cells):
            rows.append(Row(last, cells))
    return rows


def tab_cells(line: str) -> list[str]:
    """For formats that put quotes around a cell but do not escape those within it."""
    cells = (cell.strip() for cell in line.split("\t"))
    return [cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell for cell in cells]


def split_plainly(text: str, first_line: int) -> list[Row]:
    """The rows of text that is separated by tabs, and in which a quote never spans cells."""
    rows = (Row(number, tab_cells(line)) for number, line in enumerate(io.StringIO(text, newline=None), first_line))
    return [row for row in rows if row.filled]


def doubtful_header(path: str, header: Row) -> InputError:
    """R writes no heading above its row names, which shows only if the last column has something in it."""
    return InputError(
        f"{path}: line {header.line} has one heading fewer than the rows have fields. Either the first column has no "
        f"heading, as in R's write.table, and the last is '{header.trimmed[-1]}'; or the first is "
        f"'{header.cells[0]}' and the last has none. Add the missing heading, or remove an empty last column."
    )
