"""What random seeds would give: the cut for the signature, and the seeds that run against the rest.

Random sets go through the same steps as the real seeds, in the same cohorts, and the cut is a high quantile of
their *best* gene's score. So random seeds give a signature with any gene in it only at the stated rate.

Axes are ``b`` the seed sets, of which row 0 is the real seeds, and ``k`` the seeds of a set.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import COHORT_SETTINGS, CohortLabels, CohortReader
from exprlake.analyses.metagene.settings import MetageneSettings
from exprlake.analyses.signatures.cohorts import Cohorts
from exprlake.cluster import planner
from exprlake.compendium.align import StudyView
from exprlake.compendium.summaries import Summary, SummaryKind
from exprlake.stats import metagene as stats
from exprlake.stats.permutation import add_one_p
from exprlake.stats.streams import stream

RANDOM_SETS = 499
MIN_POOL = 2000
POOL_PER_SEED = 25

_Task = tuple[StudyView, CohortLabels]
_Sums = tuple[np.ndarray, ...]


def directed(excess: np.ndarray, direction: str) -> np.ndarray:
    """Excess correlations, turned so that the wanted genes are high."""
    return np.abs(excess) if direction == "both" else excess if direction == "up" else -excess


class Null(NamedTuple):
    """The null distribution of the best gene's score, from random seed sets."""

    spread_g: np.ndarray
    """What a gene's excess correlation is divided by to give its score."""
    score_g: np.ndarray
    """Each gene's score from the real seeds, in the cohorts that the random ones went through."""
    best_b: np.ndarray
    """The best gene's score from each random set, in rising order."""

    def p_values(self, score_g: np.ndarray) -> np.ndarray:
        """How often random seeds give any gene such a score. A gene must reach it in these cohorts too."""
        reached_g = len(self.best_b) - np.searchsorted(self.best_b, np.minimum(score_g, np.nan_to_num(self.score_g)))
        return add_one_p(reached_g, len(self.best_b))

    def cut(self, level: float) -> float:
        """The score above which a p-value is at most ``level``."""
        return float(self.best_b[-int(level * (len(self.best_b) + 1))])


class _Agreement(NamedTuple):
    agrees_bk: np.ndarray


@dataclass(frozen=True)
class SeedSets:
    """The real seeds and random sets like them, as features of a gene-level alignment."""

    cohorts: Cohorts
    reader: CohortReader
    sets_bk: np.ndarray

    @classmethod
    def draw(cls, cohorts: Cohorts, reader: CohortReader, count: int) -> "SeedSets":
        """The real seeds, followed by ``count`` random sets of the same size.

        Random seeds are drawn from the genes that as many cohorts measure as the typical real seed.
        """
        seeds = np.flatnonzero(reader.is_seed_g)
        if not count:
            return cls(cohorts, reader, seeds[None])
        measuring_g = np.sum([view.positions >= 0 for view in cohorts.views], axis=0)
        others = reader.order[~reader.is_seed_g[reader.order]]
        pool_size = max(MIN_POOL, POOL_PER_SEED * len(seeds))
        # Ask for fewer cohorts if the genes that qualify would not fill a quarter of the pool.
        attainable = np.sort(measuring_g[others])[-pool_size // 4 :].min(initial=len(cohorts))
        min_cohorts = min(np.median(measuring_g[seeds]), attainable)
        generator = stream(reader.settings.seed, "random seeds")
        pool = generator.permutation(others[measuring_g[others] >= max(min_cohorts, 1)])[:pool_size]
        random_bk = stats.draw_seed_sets(np.broadcast_to(pool, (len(seeds), len(pool))), count, generator)
        return cls(cohorts, reader, np.vstack([seeds, random_bk]))

    def real_seeds(self) -> list[str]:
        """The names of the real seeds that have not been dropped."""
        return list(self.cohorts.aligned.features[self.sets_bk[0][self.sets_bk[0] >= 0]])

    def without_strays(self, context: Context[MetageneSettings]) -> "SeedSets":
        """With -1 in place of each seed whose pooled correlation with the others of its set is negative."""
        agreement = self._cached(context, SummaryKind("seed agreement", _Agreement), self._agreement)
        return SeedSets(self.cohorts, self.reader, np.where(agreement.agrees_bk, self.sets_bk, -1))

    def null(self, context: Context[MetageneSettings]) -> Null:
        """Score every gene from every set."""
        return self._cached(context, SummaryKind("random seeds", Null), self._null)

    def _cached(
        self,
        context: Context[MetageneSettings],
        kind: SummaryKind[Summary],
        compute: Callable[[Context[MetageneSettings]], Summary],
    ) -> Summary:
        """These are the largest cohorts, which a new study seldom joins."""
        settings = self.reader.settings
        inputs = (
            self.cohorts.aligned.features,
            self.reader.is_seed_g,
            self.sets_bk,
            CohortLabels.of(self.cohorts, settings.within),
            settings.model_dump(include=COHORT_SETTINGS | {"direction"}),
        )
        return context.cache.summarise_jointly(kind, partial(compute, context), self.cohorts.views, inputs)

    def _agreement(self, context: Context[MetageneSettings]) -> _Agreement:
        size = 10 * len(np.unique(self.sets_bk)) * sum(len(view.rows) for view in self.cohorts.views)
        task = partial(_seed_correlations, self.reader, self.sets_bk)
        (correlation_bkk,) = context.reduce(task, self._tasks(), _add, "Comparing the seeds", size)
        return _Agreement(stats.agreeing_seeds(correlation_bkk))

    def _null(self, context: Context[MetageneSettings]) -> Null:
        tasks = self._tasks()
        sizes = [len(view.rows) * len(self.reader.gene_g) for view, _ in tasks]
        packs = [tasks[run.start : run.stop] for run in planner.pack(sizes)]
        task = partial(_excess_sums, self.reader, self.sets_bk)
        label = "Growing signatures from random seeds"
        sums_bg, weight_g, total = context.reduce(task, packs, _add, label, 4 * sum(sizes))
        excess_bg = stats.pooled_excess(sums_bg, weight_g, float(total))
        # A dropped seed counts as one that adds nothing. Else the few survivors of a random set would be noisier
        # than a coherent set of the full size, and hide it.
        kept_b = np.count_nonzero(self.sets_bk >= 0, axis=1)
        excess_bg *= (kept_b / kept_b[0])[:, None]
        spread_g = stats.chance_spread(excess_bg)
        excess_bg /= spread_g
        score_bg = directed(excess_bg, self.reader.settings.direction)
        best_b = np.fmax.reduce(score_bg[1:], axis=1, initial=0)
        return Null(spread_g, score_bg[0], np.sort(best_b))

    def _tasks(self) -> list[_Task]:
        return list(zip(self.cohorts.views, CohortLabels.of(self.cohorts, self.reader.settings.within), strict=True))


def _add(first: _Sums, second: _Sums) -> _Sums:
    return tuple(one + other for one, other in zip(first, second, strict=True))


def _rows_of(features: np.ndarray, wanted: np.ndarray, total: int) -> np.ndarray:
    """Where the ``wanted`` features stand among ``features``, or -1."""
    row_g = np.full(total + 1, -1)  # the last place answers for -1
    row_g[features] = np.arange(len(features))
    return row_g[wanted]


def _seed_correlations(reader: CohortReader, sets_bk: np.ndarray, task: _Task) -> _Sums:
    """One cohort's weighted correlations between the seeds of each set; 0 for a seed that it lacks."""
    values = reader.read(*task, only=np.unique(sets_bk))
    unit_gs = np.vstack([stats.unit_ranks(values.values_gs), np.zeros(len(values.patient_s), np.float32)])
    rows_bk = _rows_of(values.features, sets_bk, len(reader.gene_g))
    correlation_bkk = np.stack([unit_gs[rows] @ unit_gs[rows].T for rows in rows_bk])
    return (correlation_bkk * np.float32(stats.cohort_weight(values.patient_s.max() + 1)),)


def _excess_sums(reader: CohortReader, sets_bk: np.ndarray, tasks: list[_Task]) -> _Sums:
    """Over some cohorts: each set's weighted sum of excess correlations, each gene's weight, and the whole weight.

    With the cohorts side by side, that is one matrix product.
    """
    genes = len(reader.gene_g)
    sums_bg = np.zeros((len(sets_bk), genes), np.float32)
    weight_g = np.zeros(genes, np.float32)
    total = np.zeros(())
    samples = sum(reader.samples_read(view) for view, _ in tasks)
    all_units_gs = np.zeros((genes, samples), np.float32)
    all_profiles_bs = np.zeros((len(sets_bk), samples), np.float32)
    start = 0
    for view, design in tasks:
        values_gs, features, patient_s, _ = reader.read(view, design)
        rows_bk = _rows_of(features, sets_bk, genes)
        if np.count_nonzero(rows_bk[0] >= 0) < 2:
            continue
        unit_gs = stats.unit_ranks(values_gs)
        del values_gs
        weight = stats.cohort_weight(patient_s.max() + 1)
        profiles_bs, corrections_bk = stats.seed_profiles(unit_gs, rows_bk)
        columns = slice(start, start + len(patient_s))
        start = columns.stop
        all_units_gs[features, columns] = unit_gs
        all_profiles_bs[:, columns] = weight * profiles_bs
        b, k = np.nonzero(rows_bk >= 0)
        sums_bg[b, sets_bk[b, k]] += weight * corrections_bk[b, k]
        weight_g[features] += weight
        total += weight
    sums_bg += all_profiles_bs @ all_units_gs.T
    return sums_bg, weight_g, total
