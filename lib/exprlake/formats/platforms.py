"""Probe-to-gene tables: plain ones, makers' annotation files, and GEO's platform files."""

from exprlake.errors import InputError, few
from exprlake.formats.headings import GENE_HEADINGS, PROBE_HEADINGS, SYMBOL_HEADINGS, find_heading
from exprlake.formats.sheets import find_sheet
from exprlake.formats.soft import is_soft, platform_genes, records, soft_lines
from exprlake.formats.symbols import genes_in, one_spelling
from exprlake.formats.text import Lines


def read_platform(path: str) -> dict[str, str]:
    """Each probe's gene: empty if it has none, and joined by `` /// `` if it has several."""
    if is_soft(Lines(path)):
        platforms = (record for record in records(soft_lines(path)) if record.kind in ("platform", "annotation"))
        genes = next(map(platform_genes, platforms), None)
        if not genes:
            raise InputError(f"{path}: has no platform table with a column of genes.")
        return genes

    sheet = find_sheet(path, GENE_HEADINGS, legible=False)
    probe = find_heading(list(sheet), PROBE_HEADINGS)
    if probe is None:
        starts_with_symbols = find_heading(list(sheet), SYMBOL_HEADINGS) == 0 and sheet.shape[1] > 1
        probe = 1 if starts_with_symbols else 0
    stated = genes_in({name: sheet.iloc[:, i].tolist() for i, name in enumerate(sheet) if i != probe})
    if stated is None:
        raise InputError(f"{path}: needs a column of gene symbols, such as 'symbol'; it has {few(sheet, 12)}.")
    genes = {}
    for name, gene in zip(sheet.iloc[:, probe].tolist(), stated, strict=True):
        genes[name] = one_spelling(f"{genes[name]}///{gene}") if genes.get(name, gene) != gene else gene
    genes.pop("", None)
    return genes
