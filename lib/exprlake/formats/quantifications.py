"""Files that hold one sample: the output of salmon, kallisto, RSEM, STAR, HTSeq and their like.

Their numeric columns are quantities of one library, not samples. Counts are read where there are any, since
they can be modelled and abundances cannot.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from exprlake.formats.headings import find_heading, folded, names_rows, not_samples
from exprlake.formats.matrix import Hints, Matrix
from exprlake.formats.matrix_body import Body
from exprlake.formats.numerals import NO_NUMBER, Numbers, is_numeral
from exprlake.formats.rows import Row
from exprlake.formats.text import Lines

STRANDED_SHARE = 0.8
"""A library is stranded if this share of its reads lies on one strand."""

_QUANTITIES = {
    "estimated counts": re.compile(r"numreads|estcounts?|expectedcounts?"),
    "counts": re.compile(r"unstranded|(raw|read|gene|htseq)?counts?|reads"),
    "TPM": re.compile(r"tpm"),
    "FPKM": re.compile(r"[fr]pkm"),
    "CPM": re.compile(r"cpm"),
}
"""Each unit's headings, from the most useful unit to the least."""
_PROGRAMS = {
    "salmon": {"numreads", "tpm"},
    "kallisto": {"estcounts", "tpm"},
    "RSEM": {"expectedcount", "tpm"},
    "STAR": {"unstranded", "strandedfirst", "strandedsecond"},
    "Cufflinks": {"fpkm", "fpkmconflo"},
    "StringTie": {"coverage", "fpkm", "tpm"},
}
"""The headings by which each program's files are known."""
_OTHER_QUANTITIES = re.compile(r"cov(erage)?|scaledestimate|medianlengthnormalized|efflength|isopct")
_FEATURE_COLUMNS = ("name", "targetid", "trackingid", "transcriptid", "geneid", "gene")
_GENE_COLUMNS = ("geneid", "genename", "geneshortname", "genesymbol", "symbol")
_FEATURE_COUNTS = ["geneid", "chr", "start", "end", "strand", "length"]
_TITLE_ROWS = 50
_MAX_COLUMNS = 24


@dataclass(frozen=True)
class QuantificationLayout:
    """Where a file of one sample has its names and its values."""

    header: list[str]
    first_line: int
    """The line below the header."""
    separator: str
    texts: list[int]
    """The column of the features, and then those that name their genes."""
    values: list[int]
    """The column to read. STAR has three, of which the library's strandedness picks one."""
    unit: str | None = None
    program: str | None = None

    def with_abundance(self) -> "QuantificationLayout | None":
        """A layout that also reads TPM and effective length; None if the file lacks either."""
        abundance = find_heading(self.header, ["tpm"])
        length = find_heading(self.header, ["effectivelength", "efflength"])
        if abundance is None or length is None or self.unit != "estimated counts":
            return None
        return replace(self, values=[*self.values, abundance, length])

    @property
    def named_unit(self) -> str | None:
        """The unit that the heading of the values names, if any."""
        return self.unit or _unit_of(self.header[self.values[0]], within=True)

    @property
    def has_strands(self) -> bool:
        return self.program == "STAR" and len(self.values) == 3


def layout_of(
    rows: list[Row], separator: str, hints: Hints, is_one_sample: bool = False
) -> QuantificationLayout | None:
    """The layout of a table that holds one sample, or None for any other table.

    Parameters
    ----------
    rows, separator
        The file's opening, from ``peek_rows``.
    is_one_sample
        Whether that is already known, so that a heading such as ``A1_count`` is a quantity and not a sample.
    """
    start = next((i for i, row in enumerate(rows[:_TITLE_ROWS]) if _is_followed_by_values(rows, i)), None)
    if start is None:
        return None
    first = rows[start]
    body = rows[start + 1 :]
    if start and _program_of(rows[start - 1].cells):  # a row of units lies below the header
        first = Row(first.line, rows[start - 1].cells)
    numeric = _numeric_columns(body)
    after_names = [i for i in numeric if i > 0]
    if _lacks_header(first, after_names):
        return _headerless(first, after_names, separator) if all(row.filled == 1 for row in rows[:start]) else None
    if not numeric or any(len(row.trimmed) > len(first.trimmed) for row in body):
        return None

    header = first.trimmed
    names = [folded(heading) for heading in header]
    ignored = {folded(name) for name in hints.ignore_columns}
    feature = find_heading(header, _FEATURE_COLUMNS) if _program_of(header) else None
    if feature is None or names[0] in _FEATURE_COLUMNS:
        feature = next(i for i in range(len(header)) if header[i] or body[0].cell(i))
    measured = [i for i in numeric if i != feature and names[i] not in ignored]
    program = _program_of(header)
    if not program:
        annotations = not_samples(header)
        measured = [i for i in measured if i not in annotations and not _OTHER_QUANTITIES.fullmatch(names[i])]
    units = {i: _unit_of(header[i], within=is_one_sample) for i in measured}
    is_all_quantities = all(units.values()) and len(set(units.values())) == len(units)
    if not measured or not (program or is_all_quantities or (is_one_sample and len(measured) == 1)):
        return None

    best = next((i for unit in _QUANTITIES for i in measured if units[i] == unit), measured[0])
    genes = [i for i in range(len(header)) if i != feature and names[i] in _GENE_COLUMNS]
    # Without a program to vouch for it, a heading is only evidence: its values may be logarithms.
    unit = units[best] if program else None
    if is_one_sample and names[:6] == _FEATURE_COUNTS:
        unit = "counts"
        program = "featureCounts"
    return QuantificationLayout(header, first.line + 1, separator, [feature, *genes], [best], unit, program)


def read_columns(lines: Lines, layout: QuantificationLayout, hints: Hints) -> Matrix:
    """The file's features, with a row of ``values_sg`` for each of ``layout.values``."""
    lines.skip_to(layout.first_line)
    numbers = Numbers.given(layout.separator, hints.decimal)
    matrix = Body(layout.header, layout.texts, layout.values, numbers).read(lines)
    matrix.samples_in = None
    if "gene_short_name" in matrix.annotations:  # Cufflinks' word
        matrix.annotations["symbol"] = matrix.annotations.pop("gene_short_name")
    matrix.unit = layout.unit
    matrix.program = layout.program
    matrix.wording = [layout.header[layout.values[0]]]
    if matrix.program is None and "__no_feature" in matrix.features[-10:]:
        matrix.program = "HTSeq"
        matrix.unit = "counts"
    return matrix


def strand_of(counts_cg: np.ndarray, features: Sequence[str]) -> int:
    """Which of STAR's columns fits the library: 0 unstranded, 1 forward or 2 reverse.

    >>> strand_of(np.array([[9, 100, 50], [9, 2, 1], [9, 98, 49]]), ["N_unmapped", "A", "B"])
    2
    """
    totals = sum(name.startswith("N_") for name in features[:4])
    forward = np.nansum(counts_cg[1, totals:])
    reverse = np.nansum(counts_cg[2, totals:])
    if forward > STRANDED_SHARE * (forward + reverse):
        return 1
    if reverse > STRANDED_SHARE * (forward + reverse):
        return 2
    return 0


def _program_of(header: list[str]) -> str | None:
    """A table in which a program's headings repeat is several of its files side by side."""
    names = [folded(heading) for heading in header[:_MAX_COLUMNS]]
    return next((name for name, marks in _PROGRAMS.items() if all(names.count(mark) == 1 for mark in marks)), None)


def _is_followed_by_values(rows: list[Row], place: int) -> bool:
    """Whether a row is a table's header or first row, and not a title or a comment above it."""
    below = rows[place + 1 : place + 2]
    if not below or rows[place].filled < 2:
        return False
    return any(map(is_numeral, below[0].cells[1:]))


def _numeric_columns(rows: list[Row]) -> list[int]:
    """The columns that are mostly numbers."""
    width = max(len(row.cells) for row in rows)
    if width > _MAX_COLUMNS:  # no program writes so many quantities, and a wide matrix should not pay for the look
        return []
    columns = {i: [row.cell(i) for row in rows[:10] if row.cell(i) not in NO_NUMBER] for i in range(width)}
    return [i for i, cells in columns.items() if 2 * sum(map(is_numeral, cells)) > len(cells)]


def _lacks_header(first: Row, numeric: list[int]) -> bool:
    if not first.cells[0] or names_rows(first.cells[0]):
        return False
    is_a_gene = re.match(r"ENS[A-Z]*[GT]\d{11}", first.cells[0])
    return bool(numeric) and (bool(is_a_gene) or all(is_numeral(first.cell(i)) for i in numeric))


def _headerless(first: Row, numeric: list[int], separator: str) -> QuantificationLayout | None:
    """STAR's gene and three counts; or, as HTSeq writes, a gene, perhaps its symbol, and one value."""
    width = len(first.trimmed)
    if first.cells[0] == "N_unmapped" and numeric == [1, 2, 3]:
        header = ["gene", "unstranded", "forward", "reverse"]
        return QuantificationLayout(header, first.line, separator, [0], numeric, "counts", "STAR")
    if width <= 3 and numeric == [width - 1]:
        header = ["", "symbol", "value"] if width == 3 else ["", "value"]
        return QuantificationLayout(header, first.line, separator, list(range(width - 1)), numeric)
    return None


def _unit_of(heading: str, within: bool) -> str | None:
    """The unit that a heading names: as a whole or, ``within``, by its first or last word."""
    words = re.findall(r"[a-z0-9]+", heading.lower())
    spellings = [folded(heading)]
    if within and not re.search(r"(?i)norm|log", heading):
        spellings += words[-1:] + words[:1]
    for spelling in spellings:
        for unit, pattern in _QUANTITIES.items():
            if pattern.fullmatch(spelling):
                return unit
    return None
