"""Gene names as files give them: several to a cell, or turned into dates by a spreadsheet."""

import re
from collections.abc import Mapping, Sequence

from exprlake.formats.headings import ENTREZ_HEADINGS, GENE_HEADINGS, folded
from exprlake.formats.numerals import whole_number
from exprlake.formats.text import MISSING

SEVERAL = " /// "
_NO_GENE = MISSING | {"---", "--", "-", "?", "-666", "--Control"}
_MONTHS = {"feb": 2, "mar": 3, "mrz": 3, "mär": 3, "apr": 4, "sep": 9, "sept": 9, "oct": 10, "nov": 11, "dec": 12}
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_DATES = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"(?P<day>\d\d?)[-./ ] ?{_MONTH}(?:[-./ ]\d\d(?:\d\d)?)?",
        rf"{_MONTH}[-/ ](?P<day>\d\d)",
        r"\d{4}-(?P<month>\d\d)-(?P<day>\d\d)(?:[ T]00:00:00)?",
    )
]
_MAY_BE_A_DATE = re.compile(r"(?m)^(?:\d{1,4}[-./ ].{2,18}|[A-Za-zä]{3,4}[-/ ]\d\d)$")
_DAY_OR_MONTH_FIRST = re.compile(r"\d\d?[/.]\d\d?[/.]\d\d(\d\d)?")
# MARC1 and MARCH1 give the same date, and so do MARC2 and MARCH2.
_GENE_OF_DATE = {(9, day): f"SEPT{day}" for day in range(1, 15)} | {(9, 15): "SEP15", (12, 1): "DEC1"}
_GENE_OF_DATE |= {(3, day): f"MARCH{day}" for day in range(3, 12)}


def undo_dates(names: Sequence[str]) -> dict[str, str]:
    """The names that are dates, each with the gene that it was, or with nothing if several genes give that date."""
    genes = {}
    for name in _MAY_BE_A_DATE.findall("\n".join(names)):
        if date := next(filter(None, (pattern.fullmatch(name) for pattern in _DATES)), None):
            month = _MONTHS.get(date["month"].lower()) or int(date["month"])
            genes[name] = _GENE_OF_DATE.get((month, int(date["day"])), "")
        elif _DAY_OR_MONTH_FIRST.fullmatch(name):
            genes[name] = ""
    return genes


def one_spelling(symbols: str) -> str:
    """A cell's genes, each once, joined by ``SEVERAL``."""
    if "///" not in symbols:
        gene = symbols.strip()
        return "" if gene in _NO_GENE else gene
    parts = (part.strip() for part in symbols.split("///"))
    return SEVERAL.join(dict.fromkeys(part for part in parts if part not in _NO_GENE))


def genes_in(columns: Mapping[str, Sequence[str]]) -> list[str] | None:
    """Each row's gene by the best of the columns: empty if it has none, and joined by `` /// `` if it has several."""
    by_name = {folded(heading): cells for heading, cells in reversed(list(columns.items()))}
    for name in filter(by_name.__contains__, GENE_HEADINGS):
        cells = by_name[name]
        genes = {cell: one_spelling(_genes_of(name, cell)) for cell in set(cells)}
        named = [gene for gene in genes.values() if gene]
        # Under headings like "gene name" some tables have symbols and others titles.
        if 2 * sum(" " in gene.partition(SEVERAL)[0] for gene in named) < len(named):
            # R writes NA for each row with no gene. A single NA is more likely the gene of that name.
            if cells.count("NA") == 1:
                genes["NA"] = "NA"
            return [genes[cell] for cell in cells]
    return None


def _genes_of(heading: str, cell: str) -> str:
    if heading == "geneassignment":  # accession // symbol // title, for each transcript
        return "///".join(part.split("//")[1] for part in cell.split("///") if "//" in part)
    if heading == "gbacc":  # of GenBank's accessions, gene tables know only RefSeq's
        return "///".join(re.findall(r"[NX][MR]_\d+", cell))
    return whole_number(cell) if heading in ENTREZ_HEADINGS else cell
