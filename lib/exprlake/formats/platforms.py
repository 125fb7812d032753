"""Probe-to-gene tables: plain ones, makers' annotation files, and GEO's platform files."""

from exprlake.errors import InputError, few
from exprlake.formats.headings import GENE_HEADINGS, PROBE_HEADINGS, SYMBOL_HEADINGS, find_heading
from exprlake.formats.sheets import find_sheet
from exprlake.formats.soft import platform_genes, records
from exprlake.formats.symbols import genes_in, one_spelling
from exprlake.formats.text import Lines


def read_platform(path: str) -> dict[str, str]:
    """Each probe's gene: empty if it has none, and joined by `` /// `` if it has several."""
    lines = Lines(path)
    if lines.starts_with("^"):
        tables = (platform_genes(record) for record in records(lines) if record.kind in ("platform", "annotation"))
        if not (genes := next(tables, None)):
            raise InputError(f"{path}: has no platform table with a column of genes.")
        return genes

    sheet = find_sheet(path, GENE_HEADINGS, legible=False)
    probe = find_heading(list(sheet), PROBE_HEADINGS)
    if probe is None:
        probe = int(find_heading(list(sheet), SYMBOL_HEADINGS) == 0 and sheet.shape[1] > 1)
    stated = genes_in({name: sheet.iloc[:, i].tolist() for i, name in enumerate(sheet) if i != probe})
    if stated is None:
        raise InputError(f"{path}: needs a column of gene symbols, such as 'symbol'; it has {few(sheet, 12)}.")
    genes = {}
    for name, gene in zip(sheet.iloc[:, probe].tolist(), stated, strict=True):
        genes[name] = one_spelling(f"{genes[name]}///{gene}") if genes.get(name, gene) != gene else gene
    genes.pop("", None)
    return genes
