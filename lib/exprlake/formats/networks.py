"""Networks as lists of edges, such as TRRUST, DoRothEA, OmniPath and STRING give."""

import math
import re
from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.headings import column_name
from exprlake.formats.numerals import Numbers
from exprlake.formats.sheets import find_sheet

_SOURCES = ("source_genesymbol", "source", "tf", "regulator", "factor", "from")
_TARGETS = ("target_genesymbol", "target", "to")
_UNDIRECTED = (("gene_a", "gene_b"), ("gene1", "gene2"), ("protein1", "protein2"), ("node1", "node2"))
_LENGTHS = ("length", "distance", "cost")
_SIGNS = ("sign", "mor", "interaction", "regulation", "mode")
_SIGN_OF = {"+": 1, "activation": 1, "-": -1, "\u2212": -1, "repression": -1, "inhibition": -1}


def read_network(path: str) -> pd.DataFrame:
    """A row per directed edge: ``source``, ``target``, ``length`` (1 unless given) and ``sign`` (0 if unknown).

    Headings tell the columns apart. An undirected list gives each edge both ways, and a pair may be repeated.
    """
    sheet = find_sheet(path, [*_TARGETS, *(second for _, second in _UNDIRECTED)])
    headings = list(sheet)
    separator = sheet.attrs["separator"]
    sheet = sheet.rename(columns=column_name)
    sheet = sheet.loc[:, ~sheet.columns.duplicated()]

    def first_of(names: tuple[str, ...]) -> str | None:
        return next((name for name in names if name in sheet), None)

    directed = first_of(_SOURCES), first_of(_TARGETS)
    ends = next((pair for pair in (directed, *_UNDIRECTED) if pair[0] in sheet and pair[1] in sheet), None)
    if ends is None:
        raise InputError(
            f"{path}: the header must name columns 'source' and 'target', or 'gene_a' and 'gene_b' for "
            f"undirected edges; it has {few(headings, 12)}."
        )
    if sheet.empty:
        raise InputError(f"{path}: holds no edges.")
    edges = pd.DataFrame({"source": sheet[ends[0]], "target": sheet[ends[1]], "length": 1.0, "sign": 0})
    blank = (edges["source"] == "") | (edges["target"] == "")
    if blank.any():
        raise InputError(f"{path}: line {blank.idxmax()} lacks one end of its edge.")
    if column := first_of(_LENGTHS):
        edges["length"] = _by_cell(path, sheet[column], separator, _length)
    if column := first_of(_SIGNS):
        edges["sign"] = _by_cell(path, sheet[column], separator, _sign)
    if ends != directed:
        edges = pd.concat([edges, edges.rename(columns={"source": "target", "target": "source"})])
    return edges.reset_index(drop=True)


def _by_cell(path: str, column: pd.Series, separator: str, read: Callable[[str, Numbers], float]) -> pd.Series:
    """Read each distinct cell of a column once, and name the line of one that cannot be read."""
    cells = column.unique()
    values = {}
    numbers = Numbers(separator)
    numbers.learn(cells)
    for cell in cells:
        try:
            values[cell] = read(cell, numbers)
        except ValueError as error:
            raise InputError(f"{path}: line {(column == cell).idxmax()}: the {column.name} {error}.") from None
    return column.map(values)


def _length(cell: str, numbers: Numbers) -> float:
    with suppress(ValueError):
        length = numbers.value(cell)
        if 0 < length < math.inf:
            return length
    raise ValueError(f"'{cell}' is not a positive number")


def _sign(cell: str, numbers: Numbers) -> int:
    """A word that is not known, such as TRRUST's "Unknown", leaves it open."""
    if re.match(r"\W*\d", cell):
        return int(np.sign(numbers.value(cell)))
    return _SIGN_OF.get(cell.lower(), 0)
