"""A seed network: membership, shared neighbourhood, its sign, and connectivity."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import stdtrit

from exprlake.errors import InputError
from exprlake.stats.jit import kernel, leaf
from exprlake.stats.metagene.spearman import Ranked

Direction = Literal["up", "down", "both"]
Membership = Literal["binary", "absolute", "squared"]
_SHUFFLES = 200


def t_threshold(samples: int, features: int, alpha: float = 0.05) -> float:
    """The squared correlation that is significant after Bonferroni's correction.

    >>> round(t_threshold(59, 20_000), 6)
    0.32443
    """
    t = stdtrit(samples - 2, alpha / (2 * features))
    return float(t**2 / (t**2 + samples - 2))


def permutation_threshold(ranked: Ranked, seeds: np.ndarray, alpha: float, generator: np.random.Generator) -> float:
    """The squared correlation that a shuffled seed's best feature exceeds with probability ``alpha``."""
    largest = []
    for seed_s in ranked.unit_gs[np.isin(ranked.gene_g, seeds)]:
        shuffled_ps = generator.permuted(np.tile(seed_s, (_SHUFFLES, 1)), axis=1)
        largest.append(np.square(shuffled_ps @ ranked.unit_gs.T).max(axis=1))
    # In small cohorts correlations take few values, and rounding must not lift one over itself.
    return float(np.quantile(largest, 1 - alpha, method="higher")) + 1e-6


@dataclass(frozen=True)
class Rule:
    """A feature is a seed's member if its squared correlation is above ``threshold``."""

    threshold: float
    direction: Direction = "up"
    """The sign of the members that count towards connectivity."""
    membership: Membership = "absolute"
    """A member's strength: 1, the size of its correlation, or the square."""

    @property
    def power(self) -> int:
        return ("binary", "absolute", "squared").index(self.membership)

    @property
    def sign(self) -> int:
        return {"up": 1, "down": -1, "both": 0}[self.direction]


class Tally(NamedTuple):
    """A network's measures. From ``SeedNetwork.resampled``, each has a leading axis of resamples."""

    connectivity_g: np.ndarray
    shared_kk: np.ndarray
    """The weighted Jaccard index of two seeds' members; NaN on the diagonal."""
    sign_kk: np.ndarray
    """From 1, if two seeds relate alike to all the members that they share, to -1; NaN if they share none."""


class Members(NamedTuple):
    """The network's edges."""

    seed: np.ndarray
    feature: np.ndarray
    correlation: np.ndarray
    membership: np.ndarray


class SeedNetwork:
    """``seeds`` are genes, which are kept sorted. A seed's features share its weight equally."""

    def __init__(self, ranked: Ranked, seeds: np.ndarray, rule: Rule) -> None:
        self.is_seed_g = np.isin(ranked.gene_g, seeds)
        self.ranked = ranked
        self.seeds = np.unique(ranked.gene_g[self.is_seed_g])
        self.rule = rule
        if len(self.seeds) < 2:
            raise InputError(f"A network needs two measured seeds, and has {len(self.seeds)}.")
        self._features = np.flatnonzero(self.is_seed_g)
        self._owner_g = np.where(self.is_seed_g, np.searchsorted(self.seeds, ranked.gene_g), len(self.seeds))

    @cached_property
    def observed(self) -> Tally:
        return self._single(self._rho_gf)

    @cached_property
    def _rho_gf(self) -> np.ndarray:
        """Every feature's correlation with the seeds' features, in the cohort itself."""
        parts = self.ranked.correlations(self._features, np.ones((1, self.ranked.unit_gs.shape[1])))
        return np.vstack([rho_gkb[:, : len(self._features), 0].copy() for _, rho_gkb in parts])

    def members(self) -> Members:
        """List each pair of a seed's feature and another gene's whose squared correlation passes the threshold."""
        rho_gf = self._rho_gf
        seed_f = self.ranked.gene_g[self._features]
        feature, column = np.nonzero((rho_gf**2 > self.rule.threshold) & (self.ranked.gene_g[:, None] != seed_f))
        rho = rho_gf[feature, column]
        return Members(self._features[column], feature, rho, np.abs(rho) ** self.rule.power)

    def resampled(self, counts_bs: np.ndarray) -> Tally:
        """The network in up to ``lanes.WIDTH`` resamples, each given as a count per sample."""
        return self._tallied(self.ranked.correlations(self._features, counts_bs), len(counts_bs))

    def _single(self, rho_gf: np.ndarray) -> Tally:
        rho_gfb = np.array(rho_gf[:, :, None], np.float64, order="C")
        return Tally(*(measure[0] for measure in self._tallied([(slice(None), rho_gfb)], 1)))

    def _tallied(self, correlations: Iterable[tuple[slice, np.ndarray]], count: int) -> Tally:
        k = len(self.seeds)
        rule = self.rule
        seed_f = self._owner_g[self._features]
        seeds = seed_f, 1 / np.bincount(seed_f)[seed_f], float(rule.threshold), rule.power, rule.sign
        connectivity_gb = np.empty((len(self._owner_g), count))
        mass_bkk = np.zeros((count, k, k + 1))
        both_bkk, alike_bkk = np.zeros((2, count, k, k))
        work = np.empty(k, np.int64), np.empty(k), np.empty(k)
        for part, rho_gkb in correlations:
            _tally(rho_gkb, self._owner_g[part], seeds, work, connectivity_gb[part], mass_bkk, both_bkk, alike_bkk)

        # The sum of maxima is both sums less that of minima, where neither seed's own features count.
        apart_bkk = mass_bkk.sum(axis=2, keepdims=True) - mass_bkk[:, :, :k]
        either_bkk, both_bkk, alike_bkk = (x + x.swapaxes(1, 2) for x in (apart_bkk, both_bkk, alike_bkk))
        shared_bkk = jaccard(both_bkk, either_bkk)
        shared_bkk[:, np.arange(k), np.arange(k)] = np.nan
        return Tally(connectivity_gb.T, shared_bkk, alike_bkk / np.where(both_bkk > 0, both_bkk, np.nan))


def jaccard(minima: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """The weighted index, from the sum of two seeds' smaller memberships and the sum of all of them."""
    return np.minimum(minima / np.where(minima > 0, totals - minima, 1), 1)


@kernel(inline="always")
def strength(rho: Any, power: int) -> Any:
    """A member's strength under ``Rule.power``: 1, the size of its correlation, or the square. Float32 stays so."""
    return abs(rho) if power == 1 else rho * rho if power == 2 else np.float32(1)


@leaf
def _tally(
    rho_gfb: np.ndarray,
    owner_g: np.ndarray,
    seeds: tuple,
    work: tuple,
    connectivity_gb: np.ndarray,
    mass_bkk: np.ndarray,
    both_bkk: np.ndarray,
    alike_bkk: np.ndarray,
) -> None:
    """``mass`` sums a seed's memberships by the seed that owns the member, or in its last column by none."""
    seed_f, weight_f, threshold, power, sign = seeds
    linked, size, signed = work
    k = len(linked)
    for g in range(len(owner_g)):
        owner = owner_g[g]
        for b in range(len(mass_bkk)):
            links = 0
            total = 0.0
            for f in range(len(seed_f)):
                rho = rho_gfb[g, f, b]
                if rho * rho > threshold and seed_f[f] != owner:
                    gamma = weight_f[f] * strength(rho, power)
                    if links == 0 or linked[links - 1] != seed_f[f]:
                        linked[links] = seed_f[f]
                        size[links] = signed[links] = 0.0
                        links += 1
                    size[links - 1] += gamma
                    signed[links - 1] += gamma if rho > 0 else -gamma
                    total += gamma if rho * sign >= 0 else 0.0
            connectivity_gb[g, b] = total / (k - (owner < k))
            for i in range(links):
                mass_bkk[b, linked[i], owner] += size[i]
                for j in range(i):
                    smaller = min(size[i], size[j])
                    both_bkk[b, linked[i], linked[j]] += smaller
                    alike_bkk[b, linked[i], linked[j]] += smaller if signed[i] * signed[j] >= 0 else -smaller
