"""Gene sets and signatures.

Sets come as GMT (a set to a row), GMX (a set to a column) or GRP (one set, a gene to a line). A signature is a set
whose genes have signs or weights, and may also come as a table.
"""

import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import dropwhile

from exprlake.errors import InputError, few
from exprlake.formats.rows import Row, separator_of, split_rows
from exprlake.formats.sheets import sheet_texts
from exprlake.formats.symbols import undo_dates
from exprlake.formats.text import MISSING, require_legible
from exprlake.paths import base_name, replacing

_PADDING = ("", "null")
_ACCESSION = re.compile(r"[A-Za-z]+:\d+|[A-Za-z][A-Za-z-]*[_-]?\d{4,}|R-[A-Z]{3}-\d+|WP\d+")
_SET_FILE = re.compile(r"(?i)\.(gmt|gmx|grp)(?:\.|$)")
_DIRECTED_NAME = re.compile(r"(?i)(.+)[_. ](UP|DN|DOWN)")
_GENE_HEADINGS = ("gene", "genes", "symbol", "genesymbol", "hgncsymbol", "genename", "geneid", "feature", "id")
_WEIGHT_HEADINGS = (
    *("weight", "weights", "coefficient", "coef", "beta", "sign", "direction", "regulation"),
    *("estimate", "effect", "logfc", "log2fc", "log2foldchange"),
)
"""In order of preference."""
_NAME_HEADINGS = ("signature", "geneset", "set")
_DIRECTIONS = {"up": 1.0, "+": 1.0, "down": -1.0, "dn": -1.0, "-": -1.0}
_TITLE_ROWS = 10

Weights = dict[str, float]
"""A signature: each gene's weight, which is negative for a gene that falls."""


def read_gene_sets(path: str) -> dict[str, list[str]]:
    """The genes of each set in a file, by the set's name. Genes that became dates are restored.

    The file's ending names its format; any other is read as GMT. A set that is named by its accession alone gets its
    description too: ``cell cycle (GO:0007049)``.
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


def read_signatures(path: str) -> dict[str, Weights]:
    """The signatures of a file of gene sets, a table of weights or a plain list of genes.

    In a file of sets, ``NAME_UP`` with ``NAME_DN`` or ``NAME_DOWN`` is the one signature ``NAME``. A table has a
    column of genes, one of weights or of ``up`` and ``down``, and for several signatures a column ``signature``.
    Without a header it has just the genes, or the genes and their weights.
    """
    if not _SET_FILE.search(base_name(path)):
        text = next(sheet_texts(path, legible=False), "")
        rows = [row for row in split_rows(path, text, separator_of(text)) if not row.cells[0].startswith("#")]
        if table := _weight_table(path, rows):
            return table
    return join_directions({name: parse_genes(genes, path) for name, genes in read_gene_sets(path).items()})


def parse_genes(words: Iterable[str], source: str) -> Weights:
    """Weights from words that are a gene, a gene after a minus sign, or a gene with a colon and a number.

    >>> parse_genes(["FOXM1", "-ESR1", "HLA-A:0.5"], "--genes")
    {'FOXM1': 1.0, 'ESR1': -1.0, 'HLA-A': 0.5}
    """
    weights: Weights = {}
    for word in words:
        gene = word
        weight = 1.0
        if ":" in word and not word.upper().startswith("HGNC:"):
            name, _, number = word.rpartition(":")
            stated = _weight(number)
            if stated is not None:
                gene = name
                weight = stated
        if gene.startswith(("-", "\N{MINUS SIGN}")):
            weight = -weight
        gene = gene.lstrip("+-\N{MINUS SIGN} ")
        if weights.setdefault(gene, weight) != weight:
            raise InputError(f"{source}: {gene} has two weights, {weights[gene]:g} and {weight:g}.")
    return weights


def join_directions(sets: Mapping[str, Weights]) -> dict[str, Weights]:
    """Make each pair ``NAME_UP`` and ``NAME_DN`` the one signature ``NAME``. A gene on both sides cancels.

    >>> join_directions({"A_UP": {"X": 1.0}, "A_DN": {"Y": 1.0}, "B_UP": {"Z": 1.0}})
    {'A': {'X': 1.0, 'Y': -1.0}, 'B_UP': {'Z': 1.0}}
    """
    sides: dict[str, dict[bool, str]] = {}
    for name in sets:
        if match := _DIRECTED_NAME.fullmatch(name):
            sides.setdefault(match[1], {})[match[2].upper() == "UP"] = name
    stems = {name: stem for stem, pair in sides.items() if len(pair) == 2 for name in pair.values()}
    joined = {}
    for name, weights in sets.items():
        if name not in stems:
            joined[name] = weights
            continue
        stem = stems[name]
        rising = sets[sides[stem][True]]
        falling = sets[sides[stem][False]]
        signed = {gene: rising.get(gene, 0.0) - falling.get(gene, 0.0) for gene in rising | falling}
        joined[f"{stem} (signed)" if stem in sets else stem] = signed
    return joined


def _weight_table(path: str, rows: list[Row]) -> dict[str, Weights]:
    """Nothing if the rows are no such table."""
    gene_column = 0
    weight_column = name_column = None
    for number, row in enumerate(rows[:_TITLE_ROWS]):
        headings = [re.sub(r"[\W_]", "", cell).lower() for cell in row.cells]
        gene_heading = _first_of(_GENE_HEADINGS, headings)
        weight_column = _first_of(_WEIGHT_HEADINGS, headings)
        if gene_heading is None and weight_column is None:
            continue
        rows = rows[number + 1 :]
        if gene_heading is None and rows and len(rows[0].cells) > len(row.cells) and weight_column is not None:
            weight_column += 1  # R writes no heading above its row names
        gene_column = gene_heading or 0
        name_column = _first_of(_NAME_HEADINGS, headings)
        if weight_column is None and row.filled > 1 + (name_column is not None):
            raise InputError(
                f"{path}: line {row.line} has no column of weights among {few(row.trimmed, 12)}. "
                "Head it weight, or keep only the genes."
            )
        break
    else:
        widths = {len(row.trimmed) for row in rows}
        if widths == {2}:
            weight_column = 1
        elif widths != {1}:
            return {}

    file_name = base_name(path).partition(".")[0]
    dates = undo_dates([row.cell(gene_column) for row in rows])
    signatures: dict[str, Weights] = {}
    for row in rows:
        gene = dates.get(row.cell(gene_column)) or row.cell(gene_column)
        if gene in MISSING:
            continue
        require_legible(path, gene, row.line)
        if weight_column is None:
            [(gene, weight)] = parse_genes([gene], path).items()
        else:
            stated = _weight(row.cell(weight_column))
            if stated is None:
                raise InputError(f"{path}: line {row.line} gives {gene} the weight '{row.cell(weight_column)}'.")
            weight = stated
        weights = signatures.setdefault(file_name if name_column is None else row.cell(name_column), {})
        if weights.setdefault(gene, weight) != weight:
            raise InputError(f"{path}: line {row.line} gives {gene} a second weight.")
    if not signatures:
        raise InputError(f"{path}: holds no genes.")
    return join_directions(signatures)


def _first_of(wanted: Iterable[str], headings: list[str]) -> int | None:
    return next((headings.index(name) for name in wanted if name in headings), None)


def _weight(text: str) -> float | None:
    try:
        weight = _DIRECTIONS.get(text.lower()) or float(text.replace("\N{MINUS SIGN}", "-").replace(",", "."))
    except ValueError:
        return None
    return weight if math.isfinite(weight) else None


def _is_title(description: str, name: str) -> bool:
    return description not in MISSING and description != name and "://" not in description


def _separator(text: str) -> str:
    """Rows differ in length, so the commonest of a spreadsheet's separators stands in for an absent tab."""
    return "\t" if "\t" in text else max("\t;,", key=text.count)


def _columns(rows: list[Row]) -> list[Row]:
    """A GMX file's columns, each as the row that a GMT file would have."""
    if not rows:
        return []
    names = rows[0]
    description_line = names.line + 1
    members = [row for row in rows if row.line > description_line]
    width = max(len(row.trimmed) for row in rows)
    columns = [Row(names.line, [names.cell(i), "", *(row.cell(i) for row in members)]) for i in range(width)]
    return [column for column in columns if column.filled]


def write_gmt(path: str, sets: Mapping[str, Iterable[str]], description: str | Mapping[str, str] = "exprlake") -> None:
    """Write gene sets as GMT. ``description`` is one for all sets, or one for each."""
    with replacing(path) as stream:
        for name, genes in sets.items():
            about = description if isinstance(description, str) else description.get(name, "na")
            cells = (" ".join(cell.split()) for cell in (name, about, *genes))
            stream.write(("\t".join(cells) + "\n").encode())
