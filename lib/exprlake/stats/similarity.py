"""The mean correlation between the samples of two groups.

Once samples are centred and scaled to unit length, that mean is the dot product of the groups' mean vectors.
Both steps are sums over features, so they go tile by tile: first ``Views.sample_sums``, then ``UnitMeans.products``.
Tiles come centred by feature. The suffix ``k`` names groups, and ``v`` views, which are choices of features.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from exprlake.stats.centring import centre
from exprlake.stats.jit import kernel, leaf


def group_similarity(values_sg: np.ndarray, group_s: np.ndarray) -> np.ndarray:
    """Groups by groups, for an array in memory. Groups count from 0, and -1 is none. NaN takes the feature's mean."""
    centred_sg = np.array(values_sg, np.float32, order="C")
    means = centre(centred_sg)[0]
    views = Views.of(group_s, means, ~np.isnan(means)[None])
    unit = UnitMeans.of(views, views.sample_sums(centred_sg, slice(None)))
    return unit.similarities(unit.products(centred_sg, slice(None)))[0]


@dataclass(frozen=True)
class Views:
    """One grouping of the samples, seen through several choices of features."""

    group_s: np.ndarray
    chosen_vg: np.ndarray
    offsets_vg: np.ndarray
    """What to add to centred values to undo the centring, up to a constant, which correlation ignores."""

    @classmethod
    def of(cls, group_s: np.ndarray, means_g: np.ndarray, chosen_vg: np.ndarray) -> Self:
        offsets_vg = np.array([np.where(chosen, means_g - means_g[chosen].mean(), 0) for chosen in chosen_vg])
        return cls(np.asarray(group_s, np.int64), chosen_vg, offsets_vg)

    def sample_sums(self, centred_sg: np.ndarray, features: slice) -> np.ndarray:
        """Two by views by samples: the sums of value plus offset over the chosen features, and of its square."""
        chosen_vg, offsets_vg = (np.array(x[:, features], np.float32) for x in (self.chosen_vg, self.offsets_vg))
        sums = np.zeros((2, len(chosen_vg), len(centred_sg)))
        _sum_samples(centred_sg, self.group_s, chosen_vg, offsets_vg, sums)
        return sums

    def group_sums(self, values_vs: np.ndarray) -> np.ndarray:
        return np.array([np.bincount(self.group_s + 1, values_s)[1:] for values_s in values_vs])


@dataclass(frozen=True)
class UnitMeans:
    """Turns a tile into the groups' means of samples that are centred and of unit length over the chosen features."""

    views: Views
    weight_vs: np.ndarray
    """0 for a constant sample, which counts as uncorrelated with all."""
    weight_vk: np.ndarray
    shift_vk: np.ndarray

    @classmethod
    def of(cls, views: Views, sample_sums: np.ndarray) -> Self:
        sums_vs, squares_vs = sample_sums
        mean_vs = sums_vs / views.chosen_vg.sum(axis=1, keepdims=True)
        spread_vs = squares_vs - sums_vs * mean_vs
        varies_vs = spread_vs > 1e-5 * (squares_vs + np.square(views.offsets_vg).sum(axis=1, keepdims=True))
        size_s = np.bincount(views.group_s + 1)[views.group_s + 1]
        weight_vs = (np.where(varies_vs, spread_vs, np.inf) ** -0.5 / size_s).astype(np.float32)
        return cls(views, weight_vs, views.group_sums(weight_vs), views.group_sums(weight_vs * mean_vs))

    def products(self, centred_sg: np.ndarray, features: slice) -> np.ndarray:
        """Views by groups by groups."""
        views, (count, groups) = self.views, self.weight_vk.shape
        sums_kvg = np.zeros((groups, count, centred_sg.shape[1]), np.float32)
        _sum_groups(centred_sg, views.group_s, self.weight_vs, sums_kvg)
        products_vkk = np.empty((count, groups, groups))
        for v, chosen in enumerate(views.chosen_vg[:, features]):
            means_kg = np.outer(self.weight_vk[v], views.offsets_vg[v, features][chosen])
            means_kg += sums_kvg[:, v].compress(chosen, axis=1)
            means_kg -= self.shift_vk[v, :, None]
            products_vkk[v] = means_kg @ means_kg.T
        return products_vkk

    def similarities(self, products_vkk: np.ndarray) -> np.ndarray:
        """From the products summed over tiles. The diagonal leaves out each sample's correlation with itself."""
        sizes, varying_vk = np.bincount(self.views.group_s + 1)[1:], self.views.group_sums(self.weight_vs > 0)
        pairs, k = np.where(sizes > 1, sizes * (sizes - 1), np.nan), np.arange(len(sizes))
        similarity_vkk = products_vkk.copy()
        similarity_vkk[:, k, k] = (sizes**2 * products_vkk[:, k, k] - varying_vk) / pairs
        return similarity_vkk


@kernel(fastmath=True)
def _sum_samples(
    centred_sg: np.ndarray, group_s: np.ndarray, chosen_vg: np.ndarray, offsets_vg: np.ndarray, sums: np.ndarray
) -> None:
    for s in range(len(centred_sg)):
        if group_s[s] >= 0:
            for v in range(len(chosen_vg)):
                total = squares = np.float32(0)
                for g in range(centred_sg.shape[1]):
                    value = centred_sg[s, g] * chosen_vg[v, g] + offsets_vg[v, g]
                    total += value
                    squares += value * value
                sums[0, v, s], sums[1, v, s] = total, squares


@leaf
def _sum_groups(centred_sg: np.ndarray, group_s: np.ndarray, weight_vs: np.ndarray, sums_kvg: np.ndarray) -> None:
    for s in range(len(centred_sg)):
        if group_s[s] >= 0:
            for v in range(len(weight_vs)):
                weight, values, sums = weight_vs[v, s], centred_sg[s], sums_kvg[group_s[s], v]
                for g in range(len(values)):
                    sums[g] += weight * values[g]
