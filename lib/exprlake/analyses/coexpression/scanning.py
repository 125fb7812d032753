"""The scan of every pair of gene blocks, by either method. No task returns anything for each dataset but a sketch.

Axes: ``e`` gene pair, whose genes are ``a`` and ``b``; ``d`` dataset; ``f`` fold of studies.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.cohorts import Datasets, blind_screen, rank_sum_criteria, scan_size
from exprlake.analyses.coexpression.panel import Panel
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.errors import InputError, counted
from exprlake.stats.coexpression import (
    Criteria,
    DatasetDesign,
    Screen,
    compare_candidates,
    relabelled_edges,
    significance,
)
from exprlake.stats.coexpression.difference import Candidates, Differences, pooled
from exprlake.stats.coexpression.edges import ChanceEdges, edges_among, q_values, sample_tiles
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.coexpression.screen import CORRELATES, Screened, screen_pairs
from exprlake.stats.streams import stream

MAX_CANDIDATES = 4_000_000
"""The limit on the pairs that ``meta-analysis`` tests, whatever the number of datasets."""
MAX_EDGES = 1_000_000
"""The limit on the edges of ``rank-sum``, whatever the number of datasets."""
PAIRS_AT_ONCE = 2**19
CLUSTERED_DATASETS = 128
"""The profiles by which ``rank-sum`` clusters edges have at most this many case datasets, evenly spaced."""
FOLDS = 10
Answer = TypeVar("Answer")


class TestedPairs(NamedTuple):
    """The result of ``meta-analysis``. Genes are places among the panel's."""

    pairs: pd.DataFrame
    """``a``, ``b``, ``correlation``, ``difference``, ``p_value``, ``q_value`` and ``is_edge`` of each candidate."""
    moments_e3f: np.ndarray
    """As in ``Candidates``."""
    fold_d: np.ndarray
    correlates: pd.DataFrame


class RankedPairs(NamedTuple):
    """The result of ``rank-sum``. Genes are places among the panel's."""

    pairs: pd.DataFrame
    """``a``, ``b``, ``correlation``, ``gained``, ``p_value``, ``q_value`` and ``is_edge`` of each edge."""
    profiles_ed: np.ndarray
    """Their comparable correlations in up to ``CLUSTERED_DATASETS`` case datasets."""
    chance_edges: float
    correlates: pd.DataFrame


def scan_by_meta_analysis(context: Context[CoexpressionSettings], datasets: Datasets, panel: Panel) -> TestedPairs:
    """Test the pairs that are strong over all datasets, and cut them by false discovery rate."""
    settings = context.settings
    fold_d = _folds(datasets.column("study"), settings.seed)
    scanner = _MetaAnalysis(panel, blind_screen(datasets, settings), datasets.design, fold_d)
    answers = _scan(context, panel, scanner, panel.samples_d)
    parts = [part for own, _ in answers for part in own]
    _check_size(sum(len(part.a_e) for part in parts), MAX_CANDIDATES, "pairs to test")

    a_e, b_e, correlation_e, moments_e3f = map(np.concatenate, zip(*(part[:4] for part in parts), strict=True))
    order = np.lexsort((b_e, a_e))
    columns = zip(*(part.differences for part in parts), strict=True)
    differences = Differences(*(np.concatenate(column)[order] for column in columns))
    p_e, q_e = significance(differences, settings.min_difference)
    pairs = pd.DataFrame(
        {
            "a": a_e[order],
            "b": b_e[order],
            "correlation": correlation_e[order],
            "difference": differences.adjusted,
            "p_value": p_e,
            "q_value": q_e,
            "is_edge": (q_e <= settings.fdr) & (p_e <= settings.p_limit),
        }
    )
    return TestedPairs(pairs, moments_e3f[order], fold_d, _best([own for _, own in answers]))


def _folds(study_d: np.ndarray, seed: int) -> np.ndarray:
    """Each dataset's fold. A study lies in one fold."""
    studies, number_d = np.unique(study_d, return_inverse=True)
    return stream(seed, "folds").permutation(len(studies))[number_d] % FOLDS


@dataclass(frozen=True)
class _MetaAnalysis:
    """The task of ``meta-analysis``, for a pair of gene blocks."""

    panel: Panel
    screen: Screen
    design: DatasetDesign
    fold_d: np.ndarray

    def __call__(self, blocks: tuple[int, int]) -> tuple[list[Candidates], pd.DataFrame]:
        """The strong pairs, compared between the sides in parts, and each gene's best correlates."""
        load = self.panel.loader(*blocks)
        first_a, first_b = (block * self.panel.block_size for block in blocks)
        screened = screen_pairs(load, self.screen)
        parts = []
        # With no pairs there is still one empty part, so that the driver has arrays to join.
        for first in range(0, len(screened.a_e) or 1, PAIRS_AT_ONCE):
            rows = slice(first, first + PAIRS_AT_ONCE)
            part = compare_candidates(
                load, screened.a_e[rows], screened.b_e[rows], self.screen, self.design, self.fold_d
            )
            # From places within the two blocks to places in the panel.
            parts.append(part._replace(a_e=part.a_e + first_a, b_e=part.b_e + first_b))
            _check_size(sum(len(part.a_e) for part in parts), MAX_CANDIDATES, "pairs to test")
        return parts, _correlates(screened, first_a, first_b)


def scan_by_rank_sum(context: Context[CoexpressionSettings], datasets: Datasets, panel: Panel) -> RankedPairs:
    """The paper's edges, with q-values from relabelling a sample of tiles, cut by false discovery rate."""
    settings = context.settings
    criteria = rank_sum_criteria(datasets, settings)
    scanner = _RankSum(panel, criteria, datasets.design.weight_d, settings.permutations, settings.seed)
    tiles = sample_tiles(len(panel.genes), stream(settings.seed, "tiles"))
    weights = [weight for _, _, weight in tiles]
    size = len(tiles) * len(panel.samples_d) * settings.permutations * 1000
    chance = ChanceEdges.join(context.map(scanner.relabel, tiles, "Relabelling", size), weights)
    _check_size(chance.true_edges / 2, MAX_EDGES, "edges")  # an estimate, so it has the benefit of the doubt

    answers = _scan(context, panel, scanner, panel.samples_d[criteria.test.case_d])
    pairs = pd.concat([pairs for pairs, _, _ in answers], ignore_index=True)
    _check_size(len(pairs), MAX_EDGES, "edges")
    pairs["q_value"] = q_values(pairs["p_value"].to_numpy(), chance, max(weights) / settings.permutations)
    pairs = pairs[pairs["q_value"] <= settings.fdr].sort_values(["a", "b"])
    profiles_ed = np.vstack([profiles_ed for _, profiles_ed, _ in answers])[pairs.index]

    p_cut = pairs["p_value"].max() if settings.fdr < 1 and len(pairs) else settings.p_limit
    chance_edges = float(chance.counts[chance.p_values <= p_cut].sum())
    correlates = _best([own for _, _, own in answers])
    return RankedPairs(pairs.assign(is_edge=True).reset_index(drop=True), profiles_ed, chance_edges, correlates)


@dataclass(frozen=True)
class _RankSum:
    """The tasks of ``rank-sum``."""

    panel: Panel
    criteria: Criteria
    weight_d: np.ndarray
    relabellings: int
    seed: int

    def __call__(self, blocks: tuple[int, int]) -> tuple[pd.DataFrame, np.ndarray, pd.DataFrame]:
        """The edges of a pair of gene blocks, their profiles, and each gene's best correlates."""
        load = self.panel.loader(*blocks)
        first_a, first_b = (block * self.panel.block_size for block in blocks)
        screened = screen_pairs(load, self.criteria.screen(self.weight_d))
        cases = np.flatnonzero(self.criteria.test.case_d)
        clustered = cases[np.linspace(0, len(cases) - 1, min(len(cases), CLUSTERED_DATASETS)).round().astype(int)]
        tables = []
        profiles = []
        for edges in edges_among(load, self.criteria, screened.a_e, screened.b_e):
            columns = {
                "a": edges.a_e + first_a,
                "b": edges.b_e + first_b,
                "correlation": pooled(edges.correlations_ed[:, cases], self.weight_d[cases]),
                "gained": edges.gained_e,
                "p_value": edges.p_e,
            }
            tables.append(pd.DataFrame(columns))
            profiles.append(edges.profiles_ed[:, clustered])
            _check_size(sum(map(len, tables)), MAX_EDGES, "edges")
        return pd.concat(tables), np.vstack(profiles), _correlates(screened, first_a, first_b)

    def relabel(self, tile: tuple[int, int, float]) -> ChanceEdges:
        """Count the edges that one tile of gene pairs has under relabellings of the datasets."""
        i, j, _ = tile
        left = self._strip(i)
        right = left if i == j else self._strip(j)
        generator = stream(self.seed, "relabel", i, j)
        return relabelled_edges(lambda d: (left[d], right[d]), self.criteria, self.relabellings, generator)

    def _strip(self, strip: int) -> dict[int, np.ndarray]:
        genes = np.arange(strip * TILE, min((strip + 1) * TILE, len(self.panel.genes)))
        return {d: own for batch in range(len(self.panel.batches)) for d, own in self.panel.take(batch, genes).items()}


def _scan(
    context: Context[CoexpressionSettings],
    panel: Panel,
    function: Callable[[tuple[int, int]], Answer],
    samples_d: np.ndarray,
) -> list[Answer]:
    """Run ``function`` on every pair of blocks, the longest tasks first."""
    genes = len(panel.genes)
    areas = {
        (a, b): panel.width(a) * panel.width(b) / (2 if a == b else 1)
        for a, b in itertools.combinations_with_replacement(range(panel.blocks), 2)
    }
    tasks = sorted(areas, key=lambda blocks: -areas[blocks])
    per_pair = scan_size(genes, samples_d) / math.comb(genes, 2)
    label = f"Scanning {counted(math.comb(genes, 2), 'gene pair')}"
    return context.map(function, tasks, label, [per_pair * areas[blocks] for blocks in tasks])


def _check_size(count: float, limit: int, noun: str) -> None:
    if count > limit:
        raise InputError(f"There would be over {limit:,} {noun}. Raise --min-rms or --min-datasets.")


def _correlates(screened: Screened, first_a: int, first_b: int) -> pd.DataFrame:
    """The best partners that the genes of two blocks have in each other."""
    lists = [(screened.of_left, first_a, first_b)]
    if first_a != first_b:
        lists.append((screened.of_right, first_b, first_a))
    tables = []
    for best, first_gene, first_partner in lists:
        g, k = np.nonzero(np.isfinite(best.correlation_gk))
        columns = {
            "a": (g + first_gene).astype(np.int32),
            "b": best.partner_gk[g, k] + np.int32(first_partner),
            "correlation": np.minimum(best.correlation_gk[g, k], 1),
            "datasets": best.datasets_gk[g, k],
        }
        tables.append(pd.DataFrame(columns))
    return pd.concat(tables)


def _best(tables: Sequence[pd.DataFrame]) -> pd.DataFrame:
    """Each gene ``a`` with its ``CORRELATES`` best partners ``b`` over all blocks, by ``rank``."""
    table = pd.concat(tables, ignore_index=True)
    table = table.take(np.lexsort((table["b"], -table["correlation"], table["a"])))
    table["rank"] = table.groupby("a").cumcount() + 1
    return table[table["rank"] <= CORRELATES]
