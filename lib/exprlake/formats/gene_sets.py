"""Gene sets: GMT (a set to a row), GMX (a set to a column) and GRP (one set, a gene to a line)."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import dropwhile

from exprlake.errors import InputError
from exprlake.formats.rows import Row, split_rows
from exprlake.formats.sheets import sheet_texts
from exprlake.formats.symbols import undo_dates
from exprlake.formats.text import MISSING, require_legible
from exprlake.paths import base_name, replacing

_PADDING = ("", "null")
_ACCESSION = re.compile(r"[A-Za-z]+:\d+|[A-Za-z][A-Za-z-]*[_-]?\d{4,}|R-[A-Z]{3}-\d+|WP\d+")


def read_gene_sets(path: str) -> dict[str, list[str]]:
    """The file's ending names its format; any other is read as GMT. Genes that became dates are restored.

    A set that is named by its accession alone gets its description too: ``cell cycle (GO:0007049)``.
    """
    text = next(sheet_texts(path, legible=False), "")
    name, kind, *_ = [*re.split(r"(?i)\.(gmx|grp)(?:\.|$)", base_name(path)), "gmt"]
    rows = split_rows(path, text, _separator(text))
    if kind.lower() == "grp":
        members = [cell for row in rows if not row.cells[0].startswith("#") for cell in row.cells]
        entries = [Row(1, [name, "", *members])] if members else []
    elif kind.lower() == "gmx":
        entries = _columns(rows)
    else:
        titled = [row for row in rows if not row.cells[0].startswith("#")]
        entries = list(dropwhile(lambda row: row.filled == 1, titled))

    sets: dict[str, list[str]] = {}
    descriptions = Counter(entry.cell(1) for entry in entries)
    for line, (name, *rest) in entries:
        if not rest or not name:
            raise InputError(f"{path}: line {line} is not a name, a description and genes, with tabs between them.")
        members = list(dict.fromkeys(member for member in rest[1:] if member not in _PADDING))
        require_legible(path, "".join([name, *members]), line)
        if _ACCESSION.fullmatch(name) and descriptions[rest[0]] < max(len(entries), 2) and _is_title(rest[0], name):
            name = f"{rest[0]} ({name})"
        if sets.setdefault(name, members) != members:
            raise InputError(f"{path}: line {line} repeats the set name {name}.")
    if not any(sets.values()):
        raise InputError(f"{path}: holds no gene sets. A GMT line is a name, a description and genes, parted by tabs.")
    if dates := undo_dates(list({member for members in sets.values() for member in members})):
        sets = {name: list(dict.fromkeys(dates.get(gene) or gene for gene in genes)) for name, genes in sets.items()}
    return sets


def _is_title(description: str, name: str) -> bool:
    return description not in MISSING and description != name and "://" not in description


def _separator(text: str) -> str:
    """Rows differ in length, so the commonest of a spreadsheet's separators stands in for an absent tab."""
    return "\t" if "\t" in text else max("\t;,", key=text.count)


def _columns(rows: list[Row]) -> list[Row]:
    if not rows:
        return []
    names, descriptions = rows[0], rows[0].line + 1
    members = [row for row in rows if row.line > descriptions]
    width = max(len(row.trimmed) for row in rows)
    columns = [Row(names.line, [names.cell(i), "", *(row.cell(i) for row in members)]) for i in range(width)]
    return [column for column in columns if column.filled]


def write_gmt(path: str, sets: Mapping[str, Iterable[str]], description: str | Mapping[str, str] = "exprlake") -> None:
    """``description`` is one for all sets, or one for each."""
    with replacing(path) as stream:
        for name, genes in sets.items():
            about = description if isinstance(description, str) else description.get(name, "na")
            cells = (" ".join(cell.split()) for cell in (name, about, *genes))
            stream.write(("\t".join(cells) + "\n").encode())
