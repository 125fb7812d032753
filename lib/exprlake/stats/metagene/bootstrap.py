"""How much a seed network varies when its patients are resampled."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from exprlake.stats.lanes import WIDTH
from exprlake.stats.metagene.network import SeedNetwork
from exprlake.stats.ranks import average_ranks

TOPS = np.array([5, 10, 15, 20, 30, 40, 50, 75, 100, 150, 200, 300, 500])


@dataclass(frozen=True)
class Replicates:
    """A network over its resamples. Ranks are summed as whole numbers, so their variances lose nothing to rounding.

    Single replicates are kept for the features that are connected in the cohort itself, the axis ``c``.
    """

    sums_g: np.ndarray
    squares_g: np.ndarray
    connectivity_bc: np.ndarray
    rank_bc: np.ndarray
    shared_bp: np.ndarray
    """By pair of seeds, in the order of ``numpy.triu_indices``."""
    shares_blk: np.ndarray
    """By list and by each of ``TOPS``."""

    @property
    def mean_rank_g(self) -> np.ndarray:
        return self.sums_g / len(self.rank_bc) / _top_step(len(self.sums_g))

    @property
    def rank_variance_g(self) -> np.ndarray:
        spread_g = np.maximum(self.squares_g - np.square(self.sums_g, dtype=float) / len(self.rank_bc), 0)
        return spread_g / (len(self.rank_bc) - 1) / _top_step(len(self.sums_g)) ** 2


def resample_counts(patient_s: np.ndarray, generators: Iterable[np.random.Generator]) -> np.ndarray:
    """How often each sample is drawn, a row per generator. Patients are numbered from 0, and are drawn whole."""
    patients = patient_s.max() + 1
    draws = [np.bincount(generator.integers(patients, size=patients), minlength=patients) for generator in generators]
    return np.reshape(draws, (-1, patients))[:, patient_s]


def bootstrap(network: SeedNetwork, counts_bs: np.ndarray, listed_lg: np.ndarray | None = None) -> Replicates:
    """Work out the network again in each resample, at a fixed threshold.

    Parameters
    ----------
    counts_bs
        How often each sample is drawn in each resample, as from ``resample_counts``.
    listed_lg
        Which features are in each of some lists, whose share of the top features is followed too.
    """
    count = len(counts_bs)
    features = len(network.is_seed_g)
    is_other_g = ~network.is_seed_g
    connected = np.flatnonzero(network.observed.connectivity_g)
    pairs = np.triu_indices(len(network.seeds), 1)
    listed_lg = np.zeros((0, features), bool) if listed_lg is None else listed_lg
    listed_others = listed_lg[:, is_other_g]

    sums_g, squares_g = np.zeros((2, features), np.int64)
    connectivity_bc, rank_bc = np.empty((2, count, len(connected)), np.float32)
    shared_bp = np.empty((count, len(pairs[0])), np.float32)
    shares_blk = np.empty((count, len(listed_lg), len(TOPS)))
    for first in range(0, count, WIDTH):
        tally = network.resampled(counts_bs[first : first + WIDTH])
        shared_bp[first : first + WIDTH] = tally.shared_kk[:, *pairs]
        for b, connectivity_g in enumerate(np.ascontiguousarray(tally.connectivity_g), first):
            steps_g = _half_steps(connectivity_g)
            sums_g += steps_g
            squares_g += steps_g * steps_g
            connectivity_bc[b] = connectivity_g[connected]
            rank_bc[b] = steps_g[connected] / _top_step(features)
            if len(listed_lg):
                shares_blk[b] = top_shares(connectivity_g[is_other_g], listed_others)
    return Replicates(sums_g, squares_g, connectivity_bc, rank_bc, shared_bp, shares_blk)


def top_shares(scores_g: np.ndarray, listed_lg: np.ndarray) -> np.ndarray:
    """Each list's share of the best features, for each of ``TOPS``. Ties count alike, as do all scores up to 0."""
    order = np.flatnonzero(scores_g > 0)
    order = order[np.argsort(-scores_g[order])]
    ends = np.flatnonzero(np.diff(scores_g[order], append=0))
    places = np.r_[0, ends + 1, len(scores_g)]
    tops = np.minimum(TOPS, len(scores_g))
    hits = (np.r_[0, np.cumsum(listed_g[order])[ends], np.count_nonzero(listed_g)] for listed_g in listed_lg)
    return np.reshape([np.interp(tops, places, so_far) / tops for so_far in hits], (-1, len(TOPS)))


def _half_steps(connectivity_g: np.ndarray) -> np.ndarray:
    """Twice the average rank from 0. Most features tie at zero, and need no sorting."""
    connected = np.flatnonzero(connectivity_g > 0)
    zeros = len(connectivity_g) - len(connected)
    steps_g = np.full(len(connectivity_g), zeros - 1)
    steps_g[connected] = 2 * (zeros - 1 + average_ranks(connectivity_g[connected]))
    return steps_g


def _top_step(features: int) -> int:
    return 2 * (features - 1)
