"""Tables of genes with their aliases: NCBI's gene_info, HGNC's complete set, or one with plain headings."""

import re

import pandas as pd

from exprlake.errors import InputError, few
from exprlake.formats.headings import ENSEMBL_HEADINGS, ENTREZ_HEADINGS, folded
from exprlake.formats.numerals import whole_number
from exprlake.formats.sheets import find_sheet
from exprlake.formats.symbols import undo_dates

_HEADINGS = {
    "symbol": ("symbol", "approvedsymbol", "genesymbol", "hgncsymbol"),
    "entrez": ENTREZ_HEADINGS,
    "aliases": (
        *("aliases", "alias", "synonyms", "aliassymbol", "aliassymbols", "prevsymbol", "previoussymbols"),
        *("refseq", "refseqids", "refseqaccession"),
    ),
    "ensembl": (*ENSEMBL_HEADINGS, "dbxrefs"),
}
_BETWEEN_NAMES = re.compile(r"\s*[|,;]\s*")
_REFSEQ_VERSION = re.compile(r"\b([NX][MR]_\d+)\.\d+\b")
_ENSEMBL_ID = re.compile(r"ENS[A-Z]*G\d+")


def read_gene_table(path: str) -> pd.DataFrame:
    """Columns symbol, entrez, and lists of aliases (RefSeq accessions among them) and of Ensembl ids."""
    sheet = find_sheet(path, _HEADINGS["symbol"], legible=False)

    def cells(kind: str) -> list[str]:
        """For each row, those of all the columns of a kind, joined."""
        columns = [column.tolist() for heading, column in sheet.items() if folded(str(heading)) in _HEADINGS[kind]]
        return list(map("|".join, zip(*columns, strict=True))) if columns else [""] * len(sheet)

    symbols = [next(iter(_names(cell)), "") for cell in cells("symbol")]
    if not any(symbols):
        raise InputError(f"{path}: needs a column 'symbol' with genes in it; it has {few(sheet, 12)}.")
    dates = undo_dates(symbols)
    genes = pd.DataFrame(
        {
            "symbol": [dates.get(symbol, symbol) for symbol in symbols],
            "entrez": [cell if cell.isdigit() else _first_id(cell) for cell in cells("entrez")],
            "aliases": [_names(_REFSEQ_VERSION.sub(r"\1", cell) if "_" in cell else cell) for cell in cells("aliases")],
            "ensembl": list(map(_ENSEMBL_ID.findall, cells("ensembl"))),
        }
    )
    return genes[genes["symbol"] != ""].reset_index(drop=True)


def _names(cell: str) -> list[str]:
    return [name for name in _BETWEEN_NAMES.split(cell) if name not in ("", "-")]


def _first_id(cell: str) -> str:
    return next(filter(str.isdigit, _names("|".join(map(whole_number, cell.split("|"))))), "")
