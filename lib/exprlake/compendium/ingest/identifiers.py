"""The names of a matrix's rows: tidying them, telling their kind, and saying how many have a gene."""

import re
from collections.abc import Sequence

import numpy as np

from exprlake.compendium.genes import GeneNames
from exprlake.errors import InputError, counted, few
from exprlake.formats.headings import ENTREZ_HEADINGS, SYMBOL_HEADINGS, folded
from exprlake.formats.matrix import Matrix
from exprlake.formats.numerals import whole_number
from exprlake.formats.symbols import SEVERAL, genes_in, one_spelling, undo_dates

_KINDS = {
    "numbers": re.compile(r"\d+"),
    "Ensembl ids": re.compile(r"ENS[A-Z]*[GT]\d+.*"),
    "RefSeq ids": re.compile(r"[NX][MR]_\d+.*"),
    "probes": re.compile(r".*_[as]t|ILMN_\d+|A_\d+_P\d+"),
}
MIN_CUSTOM_SETS = 1000
_CUSTOM_SET = re.compile(r"(\d+|ENS[A-Z]*G\d+)(\.\d+)?_at")
_TOTALS = frozenset(
    {"__no_feature", "__ambiguous", "__too_low_aQual", "__not_aligned", "__alignment_not_unique"}
    | {"no_feature", "ambiguous", "too_low_aQual", "not_aligned", "alignment_not_unique"}
    | {"N_unmapped", "N_multimapping", "N_noFeature", "N_ambiguous"}
    | {
        spelling
        for word in ("Total", "Totals", "Sum", "Grand Total")
        for spelling in (word, word.lower(), word.upper())
    }
)


def kind_of(names: Sequence[str]) -> str | None:
    """The kind that most of the names are; None for symbols and whatever else has no pattern."""
    some = some_of(names)
    for kind, pattern in _KINDS.items():
        fitting = sum(map(bool, map(pattern.fullmatch, some)))
        if 2 * fitting > len(some):
            return kind
    return None


def some_of(names: Sequence[str]) -> Sequence[str]:
    """Enough of the names to judge them all by, evenly spread."""
    return names[:: 1 + len(names) // 500]


def gene_ids(probe_sets: list[str]) -> list[str] | None:
    """The ids after which a custom layout names its sets: its ``1000_at`` is gene 1000, and not the maker's set.

    A maker's whole chip is told by names such as ``1007_s_at``.
    """
    matches = [_CUSTOM_SET.fullmatch(name) for name in probe_sets]
    others = [name for name, match in zip(probe_sets, matches, strict=True) if not match]
    if len(probe_sets) < MIN_CUSTOM_SETS or not all(name.startswith("AFFX") for name in others):
        return None
    return [match[1] if match else "" for match in matches]


def tidy_features(matrix: Matrix) -> None:
    """Leave out the rows that are no features, and undo what spreadsheets do to gene names."""
    genes = genes_in(matrix.annotations) if "" in matrix.features else None
    if genes:
        matrix.features = [name or gene for name, gene in zip(matrix.features, genes, strict=True)]
    if matrix.features and not any(matrix.features):
        raise InputError("its first column, which should name the features, is empty")
    if totals := sorted(_TOTALS.intersection(matrix.features) | _footnotes(matrix)):
        matrix.notes.append(f"Totals and footnotes are left out: {few(totals)}.")
    if totals or "" in matrix.features:
        unnamed = np.array([not name for name in matrix.features])
        if lost := int(np.isfinite(matrix.values_sg[:, unnamed]).any(axis=0).sum()):
            matrix.notes.append(f"{counted(lost, 'row')} with no identifier left out.")
        matrix.keep_features(~unnamed & np.array([name not in totals for name in matrix.features]))
    if folded(matrix.corner) in ENTREZ_HEADINGS or all(re.fullmatch(r"\d+\.0", name) for name in matrix.features):
        matrix.features = [name if name.isdigit() else whole_number(name) for name in matrix.features]
    repaired = {date: gene for date, gene in _dates(matrix.features, matrix.notes).items() if gene}
    if repaired:
        matrix.features = [repaired.get(name, name) for name in matrix.features]
    if repeats := len(matrix.features) - len(set(matrix.features)):
        matrix.notes.append(f"{counted(repeats, 'row')} repeat an identifier, and are kept with #2, #3 and so on.")


def _footnotes(matrix: Matrix) -> set[str]:
    """Words in the first column below the last values."""
    end = len(matrix.features)
    while end > 1 and " " in matrix.features[end - 1] and np.isnan(matrix.values_sg[:, end - 1]).all():
        end -= 1
    return set(matrix.features[end:]) - set(matrix.features[:end]) if end < len(matrix.features) else set()


def without_dates(genes: list[str], notes: list[str]) -> list[str]:
    """The genes, with those that a spreadsheet made into dates repaired. ``notes`` is told which."""
    dates = _dates(genes, notes)
    return [dates.get(gene, gene) for gene in genes] if dates else genes


def _dates(names: Sequence[str], notes: list[str]) -> dict[str, str]:
    dates = undo_dates(names)
    if repaired := [f"{date} to {gene}" for date, gene in dates.items() if gene]:
        notes.append(f"Gene names that a spreadsheet turned into dates were repaired: {few(repaired, 30)}.")
    if ambiguous := [date for date, gene in dates.items() if not gene]:
        notes.append(
            f"These dates are ambiguous, as several genes turn into each, and get no gene: {few(ambiguous, 30)}."
        )
    return dates


def own_genes(matrix: Matrix, names: GeneNames) -> list[str]:
    """Each row's gene by the file itself: from a column of genes, or else from the row's name."""
    kind = kind_of(matrix.features)
    beside = genes_in(matrix.annotations)
    if not beside and kind == "Ensembl ids":  # GTEx's GCT files have symbols for descriptions
        beside = genes_in({"symbol": matrix.annotations.get("Description", [])})
    # A DataSet with no annotation repeats its probes where the genes would be.
    if beside and beside != matrix.features and (kind or _outranks(beside, matrix.corner)):
        stated = without_dates(beside, matrix.notes)
        matrix.notes.append(f"Genes are from the file: {coverage(stated, names)}.")
        return stated

    if kind == "numbers" and _are_row_numbers(matrix.features):
        matrix.notes.append("Its rows are numbered in a run, as spots are, so it has no genes until --platforms.")
        return [""] * len(matrix.features)
    stated = without_dates([one_spelling(name) if "///" in name else name for name in matrix.features], [])
    known = sum(gene in names.symbols for gene in names.resolve(stated)) if names.symbols else 0
    if known:
        matrix.notes.append(
            f"Rows are {'Entrez ids' if kind == 'numbers' else kind or 'symbols'}: {known:,} of {len(stated):,} "
            f"({known / len(stated):.0%}) are in the gene table."
        )
    if kind and 2 * known < len(stated):
        matrix.notes.append(
            f"Its rows are {kind} ({few(stated, 3)}), which stand in for genes until --platforms or --genes maps them."
        )
    return stated


def _outranks(genes: list[str], heading: str) -> bool:
    """Whether these are symbols, and the rows' own names are not said to be."""
    return not kind_of([*filter(None, genes)]) and folded(heading) not in SYMBOL_HEADINGS


def coverage(stated: Sequence[str], names: GeneNames) -> str:
    """A clause on how many rows have one gene, several, or one that the gene table lacks."""
    several = sum(SEVERAL in gene for gene in stated)
    single = len(stated) - stated.count("") - several
    sentence = f"{single:,} of {len(stated):,} rows ({single / len(stated):.0%}) have one"
    if several:
        sentence += f" and {several:,} have several"
    if names.symbols:
        strangers = {gene for gene in set(stated) if gene and SEVERAL not in gene} - names.symbols
        unknown = sum(names.official(gene) not in names.symbols for gene in strangers)
        if unknown:
            sentence += f"; the gene table lacks {unknown:,} of those names"
    elif kind := kind_of([*filter(None, stated)]):
        sentence += f"; they are {kind} until --genes gives their symbols"
    return sentence


def _are_row_numbers(features: list[str]) -> bool:
    """Entrez ids leave gaps. Taken for them, a chip's spot numbers would name unrelated genes."""
    numbers = {int(name) for name in features if name.isdecimal()}
    return len(numbers) >= 100 and len(numbers) > 0.9 * (max(numbers) - min(numbers))
