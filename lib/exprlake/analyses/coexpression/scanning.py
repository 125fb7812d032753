"""The network: a sample of tiles for its size and its null, then every pair of gene blocks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.panel import Panel
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.analyses.tasks import dealt, undealt
from exprlake.errors import InputError, counted
from exprlake.stats.coexpression import Criteria, Pairs, find_edges, relabelled_edges
from exprlake.stats.coexpression.chance import ChanceEdges, q_values, sample_tiles
from exprlake.stats.coexpression.edges import PROFILE_CELLS
from exprlake.stats.coexpression.products import TILE
from exprlake.stats.streams import stream

MAX_EDGES, MAX_EDGE_CELLS = 1_000_000, 120_000_000
"""Limits on the edges, and on edges times datasets, since the driver holds every edge's profile."""
MAX_BLOCK, MIN_BLOCK, BLOCK_VALUES = 4096, 1024, 2**22
TASKS_PER_CORE = 4


class Network(NamedTuple):
    pairs: Pairs
    """In order of their genes, which are places among the panel's."""
    q_e: np.ndarray
    chance_edges: float


@dataclass(frozen=True)
class Scanner:
    panel: Panel
    criteria: Criteria
    relabellings: int
    seed: int

    def scan(self, blocks: tuple[slice, slice]) -> Pairs:
        batches, count = [], 0
        for batch in find_edges(self.panel.loader(*blocks), self.criteria):
            batches.append(batch)
            self.check_size(count := count + len(batch.a_e))
        pairs = Pairs.join(batches)
        return pairs._replace(a_e=pairs.a_e + blocks[0].start, b_e=pairs.b_e + blocks[1].start)

    def sample(self, tiles: Sequence[tuple[int, int, float]]) -> list[ChanceEdges]:
        found = []
        for i, j, _ in tiles:
            load = self.panel.loader(slice(i * TILE, (i + 1) * TILE), slice(j * TILE, (j + 1) * TILE))
            found.append(relabelled_edges(load, self.criteria, self.relabellings, stream(self.seed, "relabel", i, j)))
        return found

    def check_size(self, edges: float, doubt: float = 1.0) -> None:
        limit = min(MAX_EDGES, MAX_EDGE_CELLS // len(self.panel.paths))
        if edges > doubt * limit:
            raise InputError(
                f"The network would have over {limit:,} edges, which is the limit with "
                f"{len(self.panel.paths)} datasets. Raise --min-rms or --min-datasets, or lower --max-p."
            )


def scan_network(context: Context[CoexpressionSettings], panel: Panel, criteria: Criteria) -> Network:
    settings, genes, cores = context.settings, len(panel.genes), context.lake.executors.cores
    scanner = Scanner(panel, criteria, settings.permutations, settings.seed)
    tiles = sample_tiles(genes, stream(settings.seed, "tiles"))
    weights = [weight for _, _, weight in tiles]
    chance = ChanceEdges.join(undealt(context.map(scanner.sample, dealt(tiles, cores), "Relabelling")), weights)
    scanner.check_size(chance.true_edges, doubt=2)

    tasks = _block_pairs(genes, settings.block_size or _block_size(panel, cores))
    found = context.map(scanner.scan, tasks, f"Scanning {counted(math.comb(genes, 2), 'gene pair')}")
    scanner.check_size(sum(len(part.a_e) for part in found))
    pairs = Pairs.join(found)
    del found
    pairs = pairs.take(np.lexsort((pairs.b_e, pairs.a_e)))
    resolution = max(weights) / settings.permutations
    return Network(pairs, q_values(pairs.p_e, chance, resolution), float(chance.counts.sum()))


def _block_size(panel: Panel, cores: int) -> int:
    """Reading grows with a block's width and arithmetic with its square, so blocks are as wide as can be shared out."""
    shared_out = max(MIN_BLOCK, len(panel.genes) / math.sqrt(2 * TASKS_PER_CORE * cores))
    return TILE * max(1, int(min(MAX_BLOCK, shared_out, BLOCK_VALUES / panel.samples_d.max())) // TILE)


def _block_pairs(genes: int, size: int) -> list[tuple[slice, slice]]:
    """The longest tasks first."""
    blocks = [slice(first, min(first + size, genes)) for first in range(0, genes, size)]
    pairs = [(a, b) for k, a in enumerate(blocks) for b in blocks[k:]]
    return sorted(pairs, key=lambda pair: (pair[1].start - pair[1].stop) / (1 + (pair[0] == pair[1])))


def describe_pairs(pairs: Pairs, criteria: Criteria) -> pd.DataFrame:
    """The columns that the edge table and the look-up share."""
    columns = {"rms": pairs.rms_e, "p_value": pairs.p_e, "direction": np.where(pairs.gained_e, "gained", "lost")}
    for side, members_d in (("case", criteria.test.case_d), ("control", ~criteria.test.case_d)):
        valid_ed = ~np.isnan(pairs.profiles_ed) & members_d
        columns[f"{side}_datasets"] = counts = valid_ed.sum(axis=1)
        columns[f"{side}_mean"] = pairs.profiles_ed.sum(axis=1, dtype=float, where=valid_ed) / counts
    if criteria.rank_measured:
        return pd.DataFrame(columns).assign(measured_p=pairs.p_e)
    batches = np.array_split(pairs.correlations_ed, 1 + pairs.correlations_ed.size // PROFILE_CELLS)
    return pd.DataFrame(columns).assign(measured_p=np.concatenate([criteria.test(batch)[0] for batch in batches]))
