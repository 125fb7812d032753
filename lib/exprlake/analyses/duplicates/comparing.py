"""The task that compares two tiles of samples."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from exprlake.analyses.duplicates.pieces import Look, Tile, rows_of
from exprlake.analyses.duplicates.settings import DuplicatesSettings
from exprlake.compendium.reader import Reader
from exprlake.stats.centring import subtract
from exprlake.stats.duplicates import LEAST_SHARED_GENES, Gapped, find_twins, shared_correlations

OWN_MEANS_FROM = 10


@dataclass(frozen=True)
class Comparer:
    reader: Reader
    centres: np.ndarray
    """Pieces by genes: the study's means or, if it is small, the collection's. NaN where the piece has no value."""
    study_s: np.ndarray
    sparse_s: np.ndarray
    """Samples with too few values to correlate."""
    settings: DuplicatesSettings

    @classmethod
    def of(cls, reader: Reader, looks: list[Look], settings: DuplicatesSettings) -> Self:
        pieces, counts, sums, by_sample, _ = zip(*looks, strict=True)
        studies = np.array([piece.study for piece in pieces])
        study_s = np.repeat(studies, [len(piece.rows) for piece in pieces])
        with np.errstate(invalid="ignore"):
            centres = np.tile(np.divide(sum(sums), sum(counts), dtype=np.float32), (len(pieces), 1))
            for study in np.flatnonzero(np.bincount(study_s) >= OWN_MEANS_FROM):
                own = slice(*np.searchsorted(studies, [study, study + 1]))
                centres[own] = sum(sums[own]) / sum(counts[own])
        centres[np.array(counts) == 0] = np.nan
        return cls(reader, centres, study_s, np.concatenate(by_sample) < LEAST_SHARED_GENES, settings)

    def __call__(self, tiles: tuple[Tile, Tile]) -> pd.DataFrame:
        (rows, row_starts), (columns, column_starts) = map(rows_of, tiles)
        r, settings = self._correlations(*tiles), self.settings
        twins = find_twins(r, row_starts, column_starts, settings.min_correlation, settings.min_lead)
        row, column = rows[twins.row], columns[twins.column]
        found = pd.DataFrame(twins._asdict()).assign(row=np.minimum(row, column), column=np.maximum(row, column))
        # What a small study's samples share against the collection's means is their batch.
        self_centred = np.bincount(self.study_s)[self.study_s[row]] >= OWN_MEANS_FROM
        near_copy = twins.correlation >= settings.min_correlation
        kept = (self.study_s[row] != self.study_s[column]) | (near_copy & self_centred)
        return found[kept & ((row < column) | (tiles[0] != tiles[1]))]

    def _correlations(self, one: Tile, other: Tile) -> np.ndarray:
        has = [~np.isnan(self.centres[[piece.number for piece in tile]]).all(axis=0) for tile in (one, other)]
        shared = np.flatnonzero(has[0] & has[1])
        first = self._centred(one, shared)
        if one != other:
            return shared_correlations(first, self._centred(other, shared))
        r = shared_correlations(first, first)
        np.fill_diagonal(r, np.nan)
        return r

    def _centred(self, tile: Tile, genes: np.ndarray) -> Gapped:
        """A stray gap takes the mean, so that a study's samples share their gaps and one product serves."""
        (rows, starts), centres = rows_of(tile), self.centres[[piece.number for piece in tile]].take(genes, axis=1)
        values_sg = self.reader.read(genes, rows)
        for values, centre_g in zip(np.split(values_sg, starts[1:]), centres, strict=True):
            subtract(values, centre_g)
        values_sg[self.sparse_s[rows]] = 0
        has = ~np.isnan(centres)
        is_new = np.append(True, (has[1:] != has[:-1]).any(axis=1))
        return Gapped(values_sg, has[is_new], np.repeat(np.cumsum(is_new) - 1, np.diff(starts, append=len(rows))))
