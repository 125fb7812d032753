"""One cohort's seed network: the work that executors share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.metagene.cohorts import Cohort, patients_of
from exprlake.analyses.metagene.settings import NetworkSettings
from exprlake.errors import InputError
from exprlake.stats import metagene as stats
from exprlake.stats.lanes import WIDTH
from exprlake.stats.metagene.network import Members, Tally
from exprlake.stats.ranks import fractional_ranks
from exprlake.stats.streams import stream

WORK_PER_TASK = 2e9
"""In values read by a replicate: a few seconds."""
SET_UP_REPLICATES, MAX_TASKS = 128, 64
"""Each task ranks the cohort anew, which is worth it only for the work of so many replicates."""


class Prepared(NamedTuple):
    ranked: stats.Ranked
    kept: np.ndarray
    """The ranked features' places among the cohort's."""
    filled: int
    moments: np.ndarray
    """Their means and variances, if random seeds are to be matched."""


class Observed(NamedTuple):
    kept: np.ndarray
    filled: int
    seeds: np.ndarray
    threshold: float
    tally: Tally
    members: Members


class Part(NamedTuple):
    observed: Observed
    replicates: stats.Replicates
    null: stats.NullCounts


@dataclass(frozen=True)
class Plan:
    cohort: Cohort
    seeds: list[str]
    lists: list[str]
    listed_lg: np.ndarray
    settings: NetworkSettings

    @property
    def parts(self) -> int:
        """Set by the cohort and the settings, so that no cluster can change a sum's rounding."""
        samples, features = self.cohort.reader.shape
        work = samples * features * (self.settings.bootstraps + features / 50) + 3 * features * self.settings.seed_sets
        return int(min(work / max(WORK_PER_TASK, SET_UP_REPLICATES * samples * features) + 1, MAX_TASKS))

    def prepared(self) -> Prepared:
        (values_gs, kept, filled), settings = self.cohort.load(), self.settings
        if settings.least_variable and len(kept):
            spread_g = np.subtract(*np.percentile(values_gs, [75, 25], axis=1))
            wanted_g = (spread_g >= np.quantile(spread_g, settings.least_variable)) | self._is_seed(kept)
            values_gs, kept = values_gs[wanted_g], kept[wanted_g]
        moments = np.array([values_gs.mean(axis=1), values_gs.var(axis=1)] if settings.pool == "matched" else [])
        if settings.within:
            stratum_s = self.cohort.samples[settings.within].factorize()[0]
            for stratum in np.unique(stratum_s):
                values_gs[:, stratum_s == stratum] = fractional_ranks(values_gs[:, stratum_s == stratum])
        return Prepared(stats.Ranked.of(values_gs, pd.factorize(self.cohort.genes[kept])[0]), kept, filled, moments)

    def rule(self, threshold: float) -> stats.Rule:
        return stats.Rule(threshold, self.settings.direction, self.settings.membership)

    def compute(self, part: int) -> Part | None:
        """A share of the replicates and of the features' Monte Carlo tests. None without two usable seeds."""
        (ranked, kept, filled, moments), settings = self.prepared(), self.settings
        seeds = np.unique(ranked.gene_g[self._is_seed(kept)])
        patient_s = patients_of(self.cohort.samples).factorize()[0]
        if len(seeds) < 2:
            return None
        if settings.threshold == "t":
            threshold = stats.t_threshold(patient_s.max() + 1, len(kept), settings.alpha)
        else:
            threshold = stats.permutation_threshold(ranked, seeds, settings.alpha, self._stream("threshold"))
        network = stats.SeedNetwork(ranked, seeds, self.rule(threshold))

        null = stats.random_seed_counts(network, self._random_seeds(network, kept, moments), part, self.parts)
        # Replicates are worked out WIDTH at a time, so they are shared out in such groups.
        groups = np.array_split(np.arange(0, settings.bootstraps, WIDTH), self.parts)[part].tolist()
        own = [b for first in groups for b in range(first, min(first + WIDTH, settings.bootstraps))]
        counts_bs = stats.resample_counts(patient_s, (self._stream("bootstrap", b) for b in own))
        names = pd.unique(self.cohort.genes[kept])[seeds]
        observed = Observed(kept, filled, names, threshold, network.observed, network.members())
        return Part(observed, stats.bootstrap(network, counts_bs, self.listed_lg[:, kept]), null)

    def _random_seeds(self, network: stats.SeedNetwork, kept: np.ndarray, moments: np.ndarray) -> np.ndarray:
        gene_g, choice = network.ranked.gene_g, self.settings.pool
        pool = np.unique(gene_g[~network.is_seed_g & (self.listed_lg[:, kept].any(axis=0) | (choice != "literature"))])
        pools_kg = np.broadcast_to(pool, (len(network.seeds), len(pool)))
        if choice == "matched":
            means_g, variances_g = (np.bincount(gene_g, moment) / np.bincount(gene_g) for moment in moments)
            pools_kg = stats.matched_pools(means_g, variances_g, network.seeds, pool)
        try:
            return stats.draw_seed_sets(pools_kg, self.settings.seed_sets, self._stream("seed sets"))
        except InputError as error:
            raise InputError(f"{self.cohort.name}: {error}") from None

    def _is_seed(self, kept: np.ndarray) -> np.ndarray:
        return pd.Index(self.cohort.genes[kept], dtype=object).isin(self.seeds)

    def _stream(self, *keys: int | str) -> np.random.Generator:
        return stream(self.settings.seed, self.cohort.study, self.cohort.tumour_type, *keys)
