"""ARCHS4's HDF5 files: one matrix of counts for up to a million samples, with GEO's fields for each."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

import h5py
import numpy as np

from exprlake.errors import InputError
from exprlake.formats.geo import describe_sample
from exprlake.formats.matrix import Matrix, check_size
from exprlake.paths import locate, open_input

_FEATURES = (
    *("genes/ensembl_gene", "genes/ensembl_gene_id", "genes/genes", "genes/symbol", "genes/gene_symbol"),
    *("transcripts/ensembl_id", "transcripts/transcripts"),
)
_SYMBOLS = ("genes/symbol", "genes/genes", "genes/gene_symbol")
_DESCRIBING = ("title", "source_name_ch1", "characteristics_ch1", "organism_ch1")
_KEPT_AS_LABELS = ("series_id", "platform_id")
_NEXT_KEY = re.compile(r"[-,\t](?=[A-Za-z][\w /().']{0,40}: )")
"""What joins a sample's characteristics: a dash in version 9, and a comma since."""


def first_series(series_ids: str) -> str:
    """Of the series that a sample is in, the one that was submitted first.

    >>> first_series("GSE99900-GSE9825")
    'GSE9825'
    """
    accessions: list[str] = re.findall(r"GSE\d+", series_ids)
    return min(accessions, key=lambda accession: int(accession[3:]), default="")


@contextmanager
def open_archs4(path: str) -> Iterator["Archs4"]:
    """Open an ARCHS4 file for the length of a ``with`` block. Raises ``InputError`` for any other HDF5."""
    with open_input(path) as raw:
        try:
            # HDF5's own reader is much faster than one that calls back into Python.
            with h5py.File(raw if "://" in path else locate(path)[1], "r", locking=False) as file:
                if "data/expression" not in file or "meta/samples/series_id" not in file:
                    raise InputError(
                        f"{path}: is HDF5, but not ARCHS4's of version 9 or later; save it as h5ad, GCT or text."
                    )
                yield Archs4(path, file)
        except (OSError, KeyError) as error:
            raise InputError(f"{path}: is cut off, or is not ARCHS4's HDF5 ({error}).") from error


class Archs4:
    """An open file. Samples are given by their positions in it."""

    def __init__(self, path: str, file: h5py.File) -> None:
        self._path = path
        self._meta = file["meta"]
        self._expression = file["data/expression"]

    @property
    def field_names(self) -> list[str]:
        return list(self._meta["samples"])

    def field(self, name: str, samples: Sequence[int] | None = None) -> np.ndarray:
        """One of the samples' fields, as numbers or as text."""
        return _read(self._meta["samples"][name], slice(None) if samples is None else samples)

    @cached_property
    def features(self) -> list[str]:
        """Ensembl ids where the file has them, as its symbols repeat."""
        for name in _FEATURES:
            if name in self._meta:
                names: list[str] = _read(self._meta[name], slice(None)).tolist()
                if 2 * len(set(names)) > len(names):
                    return names
        raise InputError(f"{self._path}: names no genes or transcripts under meta.")

    @cached_property
    def _symbols(self) -> list[str]:
        name = next((name for name in _SYMBOLS if name in self._meta), None)
        return _read(self._meta[name], slice(None)).tolist() if name else []

    @cached_property
    def _has_genes_in_rows(self) -> bool:
        """Releases differ in this, so it is told by the lengths."""
        genes = len(self.features)
        samples = len(self._meta["samples/series_id"])
        if self._expression.shape not in ((genes, samples), (samples, genes)):
            raise InputError(
                f"{self._path}: its matrix has the shape {self._expression.shape}, but there are {genes:,} features "
                f"and {samples:,} samples."
            )
        return bool(self._expression.shape == (genes, samples))

    def read(self, samples: np.ndarray) -> Matrix:
        """The counts and descriptions of some samples, whose positions must be in rising order."""
        check_size(self._path, len(self.features), len(samples))
        values_sg = np.empty((len(samples), len(self.features)), dtype=np.float32)
        for run in _runs(samples):
            stored = slice(samples[run.start], samples[run.stop - 1] + 1)
            values_sg[run] = self._expression[:, stored].T if self._has_genes_in_rows else self._expression[stored]

        names = self.field("geo_accession", samples.tolist()).tolist()
        matrix = Matrix(list(self.features), names, values_sg, samples_in=None, unit="counts", program="kallisto")
        if self._symbols and self._symbols != self.features:
            matrix.annotations["symbol"] = list(self._symbols)
        self._describe(matrix, samples.tolist())
        return matrix

    def _describe(self, matrix: Matrix, samples: list[int]) -> None:
        present = set(self.field_names)
        for name in filter(present.__contains__, _DESCRIBING):
            for sample, text in zip(matrix.samples, self.field(name, samples), strict=True):
                cells = _NEXT_KEY.split(text) if name == "characteristics_ch1" else [text]
                describe_sample(matrix, sample, [(f"sample_{name}", cell) for cell in cells])
        for name in filter(present.__contains__, _KEPT_AS_LABELS):
            for sample, text in zip(matrix.samples, self.field(name, samples), strict=True):
                matrix.describe(sample, name, text)
        organisms = set(matrix.descriptions.get("organism", {}).values())
        matrix.organism = organisms.pop() if len(organisms) == 1 else None


def _read(dataset: h5py.Dataset, selection: slice | Sequence[int]) -> np.ndarray:
    if h5py.check_string_dtype(dataset.dtype):
        return np.asarray(dataset.asstr("utf-8", "replace")[selection])
    return np.asarray(dataset[selection])


def _runs(positions: np.ndarray, longest: int = 256) -> Iterator[slice]:
    """Stretches of consecutive positions, each of which is one read."""
    breaks = np.flatnonzero(np.diff(positions) != 1) + 1
    for start, stop in zip([0, *breaks], [*breaks, len(positions)], strict=True):
        for first in range(start, stop, longest):
            yield slice(first, min(first + longest, stop))
