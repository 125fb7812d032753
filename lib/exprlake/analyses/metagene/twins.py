"""Finding by their values the specimens that two sets of cohorts both hold, as the ``duplicates`` job would."""

from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.settings import MIN_CORRELATION, MIN_LEAD
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.stats.centring import centre
from exprlake.stats.duplicates import LEAST_SHARED_GENES, Gapped, find_twins, shared_correlations

SURE_ALONE = 0.8
"""Among millions of pairs a few stand out by chance, so two cohorts' only pair must correlate this well."""
GENES_PER_LIST = 1000
SAMPLES_PER_PIECE, SAMPLES_PER_TILE = 512, 2048
_NAMES, _OTHER_NAMES = ["cohort", "sample"], ["other_cohort", "other_sample"]


class _Tile(NamedTuple):
    reader: Reader
    pieces: list[np.ndarray]
    """Each has rows of one cohort."""

    @property
    def rows(self) -> np.ndarray:
        return np.concatenate(self.pieces)

    @property
    def starts(self) -> np.ndarray:
        return np.cumsum([0, *map(len, self.pieces[:-1])])

    def centred(self) -> Gapped:
        """A stray gap takes its piece's mean, so that a piece's samples have the same gaps."""
        values_sg = self.reader.read(samples=self.rows)
        has_pg = np.array([~np.isnan(centre(piece_sg)[0]) for piece_sg in np.split(values_sg, self.starts[1:])])
        return Gapped(values_sg, has_pg, np.repeat(np.arange(len(has_pg)), list(map(len, self.pieces))))


def twins_between(context: Context[Any], ours: Aligned, theirs: Aligned) -> pd.DataFrame:
    """A row per pair: our ``cohort`` and ``sample``, and their ``other_cohort`` and ``other_sample``.

    Given one side twice, it lists each pair between two of its cohorts once.
    """
    genes = _common_genes(ours, theirs)
    if len(genes) < LEAST_SHARED_GENES:
        return pd.DataFrame(columns=[*_NAMES, *_OTHER_NAMES])
    tiles = _tiles(ours, genes)
    tasks = list(combinations_with_replacement(tiles, 2) if theirs is ours else product(tiles, _tiles(theirs, genes)))
    pairs = pd.concat(context.map(_compare, tasks, "Looking for shared specimens"), ignore_index=True)
    pairs = pairs.join(ours.samples[_NAMES], on="row").join(theirs.samples[_NAMES].add_prefix("other_"), on="column")
    if theirs is ours:
        pairs = pairs[pairs["cohort"] < pairs["other_cohort"]]  # tiles follow the names' order
    is_one_of_several = pairs.duplicated(["cohort", "other_cohort"], keep=False)
    return pairs[is_one_of_several | (pairs["correlation"] >= SURE_ALONE)]


def _common_genes(ours: Aligned, theirs: Aligned) -> pd.Index:
    """Of the genes that both sides have, the most widely measured in each study's list."""
    genes = pd.Index(ours.features).intersection(pd.Index(theirs.features))
    has_lg = np.vstack([_on(genes, side).positions >= 0 for side in (ours, theirs)])
    order = np.argsort(-has_lg.sum(axis=0), kind="stable")
    return genes[np.unique(np.concatenate([order[has_g[order]][:GENES_PER_LIST] for has_g in has_lg]))]


def _on(genes: pd.Index, side: Aligned) -> Reader:
    return side.reader.reindexed(pd.Index(side.features).get_indexer(genes))


def _tiles(side: Aligned, genes: pd.Index) -> list[_Tile]:
    reader, cohorts = _on(genes, side), side.rows_by("cohort").values()
    pieces = [piece for rows in cohorts for piece in np.array_split(rows, -(-len(rows) // SAMPLES_PER_PIECE))]
    tiles: dict[int, list[np.ndarray]] = {}
    for piece, end in zip(pieces, np.cumsum([len(piece) for piece in pieces]), strict=True):
        tiles.setdefault(end // SAMPLES_PER_TILE, []).append(piece)
    return [_Tile(reader, own) for own in tiles.values()]


def _compare(tiles: tuple[_Tile, _Tile]) -> pd.DataFrame:
    ours, theirs = tiles
    correlations = shared_correlations(ours.centred(), theirs.centred())
    twins = find_twins(correlations, ours.starts, theirs.starts, MIN_CORRELATION, MIN_LEAD)
    return pd.DataFrame(twins._asdict()).assign(row=ours.rows[twins.row], column=theirs.rows[twins.column])
