"""Summing transcripts to genes, as tximport does (Soneson, Love and Robinson 2015)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.errors import InputError, counted, few
from exprlake.formats.headings import find_heading
from exprlake.formats.matrix import Matrix
from exprlake.formats.rows import separator_of, split_rows
from exprlake.formats.text import MISSING, read_text
from exprlake.paths import base_name

_VERSION = re.compile(r"\.\d+$")
_GTF_ATTRIBUTE = re.compile(r'(transcript_id|gene_id|gene_name) "([^"]*)"')
_TRANSCRIPT = re.compile(r"ENS[A-Z]*T\d+|[NX][MR]_\d+")
_LARGEST_LOGARITHM = 30


@dataclass(frozen=True)
class Genes:
    """The gene of each of a file's transcripts."""

    names: list[str]
    """The genes, sorted."""
    symbols: list[str]
    """For each gene, its symbol if the map has one."""
    gene_of_transcript: np.ndarray
    """A place in ``names``; a transcript with no gene has the place after the last."""
    note: str

    def total(self, values: np.ndarray) -> np.ndarray:
        """One sample's value for each transcript, summed by gene.

        >>> Genes(["A", "B"], ["", ""], np.array([0, 1, 0, 2]), "").total(np.array([1.0, 2.0, 4.0, 8.0]))
        array([5., 2.])
        """
        return np.bincount(self.gene_of_transcript, values, len(self.names) + 1)[:-1]

    def rename(self, matrix: Matrix) -> None:
        """Give a matrix of transcripts the genes' names, once its values have been summed."""
        matrix.features = self.names
        matrix.annotations = {"symbol": self.symbols} if any(self.symbols) else {}
        matrix.corner = "gene_id"
        matrix.notes.append(self.note)


def genes_of(source: str, matrix: Matrix, tx2gene: str | None) -> Genes | None:
    """The genes of a matrix's rows, from ``tx2gene`` or else from the file itself.

    Returns None where the rows are already genes, or where nothing tells their genes.
    """
    if matrix.program and matrix.corner == "gene_id":
        return None
    if tx2gene:
        pairs = _look_up(source, matrix.features, tx2gene)
        origin = base_name(tx2gene)
    else:
        pairs = _own_genes(matrix)
        origin = "the file's own gene ids"
    if pairs is None:
        if matrix.program and _TRANSCRIPT.match(matrix.features[len(matrix.features) // 2]):
            matrix.notes.append("Its rows are transcripts; --tx2gene sums them to genes.")
        return None

    symbol_of = dict(pair for pair in pairs if pair)
    names = sorted(symbol_of)
    places = pd.Index(names, dtype=object).get_indexer([pair[0] if pair else "" for pair in pairs])
    unlisted = [name for name, pair in zip(matrix.features, pairs, strict=True) if not pair]
    note = f"{counted(len(pairs) - len(unlisted), 'transcript')} summed to {counted(len(names), 'gene')} by {origin}"
    if unlisted:
        note += f"; {len(unlisted):,} with no gene left out ({few(unlisted, 3)})"
    return Genes(names, [symbol_of[name] for name in names], np.where(places < 0, len(names), places), f"{note}.")


def sum_transcripts(source: str, matrix: Matrix, tx2gene: str) -> None:
    """Turn a table of transcripts by samples into one of genes, in place."""
    genes = genes_of(source, matrix, tx2gene)
    if genes is None:
        return
    values_sg = matrix.values_sg
    is_small_and_fractional = np.nanmax(values_sg) < _LARGEST_LOGARITHM and (values_sg % 1 > 0).any()
    if np.nanmin(values_sg) < 0 or is_small_and_fractional:
        raise InputError(f"{source}: its values are logarithms, which --tx2gene cannot sum.")
    matrix.values_sg = np.array([genes.total(values) for values in values_sg], dtype=np.float32)
    genes.rename(matrix)


class ScaledAbundance:
    """Counts made from abundance, which do not change when a gene switches to a longer isoform.

    This is tximport's ``lengthScaledTPM``: a gene's TPM times its mean length over the samples, scaled to each
    sample's total count. Call ``add`` for each sample, and ``to_counts`` on what it returned.
    """

    def __init__(self, genes: Genes) -> None:
        self._genes = genes
        self._library_sizes: list[float] = []
        self._length_g = np.zeros(len(genes.names))
        self._log_length_g = np.zeros(len(genes.names))
        self._expressing_g = np.zeros(len(genes.names))

    def add(self, counts: np.ndarray, tpm: np.ndarray, length: np.ndarray) -> np.ndarray:
        """Take one sample's three values for each transcript, and return its genes' TPM."""
        tpm_g = self._genes.total(tpm)
        expressed = tpm_g > 0
        length_g = self._genes.total(tpm.astype(np.float64) * length)[expressed] / tpm_g[expressed]
        self._length_g[expressed] += length_g
        self._log_length_g[expressed] += np.log(length_g)
        self._expressing_g += expressed
        self._library_sizes.append(self._genes.total(counts).sum())
        return tpm_g

    def to_counts(self, tpm_sg: np.ndarray) -> None:
        """In place. Where a gene is silent, its length is the geometric mean of those in the other samples."""
        samples = len(tpm_sg)
        typical_g = np.exp(self._log_length_g / np.maximum(self._expressing_g, 1))
        mean_length_g = (self._length_g + (samples - self._expressing_g) * typical_g) / samples
        for tpm_g, library_size in zip(tpm_sg, self._library_sizes, strict=True):
            scaled_g = tpm_g * mean_length_g
            if scaled_g.any():
                tpm_g[:] = scaled_g * (library_size / scaled_g.sum())


def read_tx2gene(path: str) -> dict[str, tuple[str, str]]:
    """Each transcript's gene and symbol, from a GTF file or from a table with or without a header."""
    text = read_text(path)
    if re.search(r'\t[^\t]*gene_id "', text[:100_000]):
        return _from_gtf(text)

    separator = separator_of(text)
    if '"' in text or " " in text or "\r" in text:
        rows = [row.trimmed for row in split_rows(path, text, separator) if row.filled > 1]
    else:
        rows = [line.split(separator) for line in text.split("\n") if separator in line.strip(separator)]
    if not rows:
        raise InputError(f"{path}: needs a column of transcripts and then a column of genes.")
    transcript, gene, symbol = _columns_of(rows)
    genes = {}
    for cells in rows:
        if len(cells) > max(transcript, gene) and cells[gene] not in MISSING:
            name = cells[symbol] if symbol is not None and symbol < len(cells) else ""
            genes[cells[transcript]] = (cells[gene], name)
    return genes


def _from_gtf(text: str) -> dict[str, tuple[str, str]]:
    """Older GTF files have no lines for transcripts, only for their exons."""
    kind = "\ttranscript\t" if "\ttranscript\t" in text else "\texon\t"
    genes = {}
    for line in text.splitlines():
        attributes = dict(_GTF_ATTRIBUTE.findall(line)) if kind in line else {}
        if "transcript_id" in attributes and "gene_id" in attributes:
            genes[attributes["transcript_id"]] = (attributes["gene_id"], attributes.get("gene_name", ""))
    return genes


def _columns_of(rows: list[list[str]]) -> tuple[int, int, int | None]:
    """The columns of transcript, gene and symbol: by their headings, or else in that order."""
    header = rows[0]
    if len(rows) > 1 and len(rows[1]) == len(header) + 1 and rows[1][0].isdigit():
        header = ["", *header]  # R numbers its rows, under no heading
    transcript = find_heading(
        header, ["txname", "transcriptid", "targetid", "transcriptstableid", "ensembltranscriptid", "txid", "tx"]
    )
    gene = find_heading(header, ["geneid", "genestableid", "ensemblgeneid", "ensgene", "gene"])
    if transcript is None or gene is None:
        return 0, 1, 2 if len(header) > 2 and not rows[-1][-1].isdigit() else None
    return transcript, gene, find_heading(header, ["genename", "symbol", "genesymbol", "externalgenename", "extgene"])


def _look_up(source: str, features: Sequence[str], tx2gene: str) -> list[tuple[str, str] | None] | None:
    """Ids match as they are, or else without what follows a bar, or without their version."""
    genes = read_tx2gene(tx2gene)
    pairs = [genes.get(name) for name in features]
    if None in pairs:
        unversioned = {_bare(name): pair for name, pair in genes.items()}
        pairs = [
            pair or genes.get(name.partition("|")[0]) or unversioned.get(_bare(name))
            for name, pair in zip(features, pairs, strict=True)
        ]
    if 2 * pairs.count(None) <= len(pairs):
        return pairs
    gene_ids = {_bare(gene) for gene, _ in genes.values()}
    if 2 * sum(_bare(name) in gene_ids for name in features) > len(features):
        return None
    raise InputError(
        f"{source}: only {len(pairs) - pairs.count(None):,} of its {len(pairs):,} rows ({few(features, 3)}) "
        f"are among the transcripts of {tx2gene} ({few(genes, 3)})."
    )


def _bare(name: str) -> str:
    return _VERSION.sub("", name.partition("|")[0])


def _own_genes(matrix: Matrix) -> list[tuple[str, str] | None] | None:
    """RSEM's isoform files have a column of genes, and GENCODE's transcript names hold the gene and its symbol."""
    if matrix.program == "RSEM" and "gene_id" in matrix.annotations:
        return [(gene, "") for gene in matrix.annotations["gene_id"]]
    if re.match(r"ENS[A-Z]*T[^|]+\|ENS[A-Z]*G", matrix.features[len(matrix.features) // 2]):
        fields = (name.split("|") for name in matrix.features)
        return [(parts[1], "".join(parts[5:6])) if len(parts) > 1 else None for parts in fields]
    return None
