"""The mean correlation between the samples of two groups.

Once samples are centred and scaled to unit length, that mean is the dot product of the groups' mean vectors. Those are
sums over samples, so they are gathered tile by tile. The suffix ``k`` names groups, and ``v`` views, each of which
is some number of the most variable features.
"""

from dataclasses import dataclass

import numpy as np

from exprlake.stats.centring import centre
from exprlake.stats.jit import kernel

GroupSums = dict[int, np.ndarray]
"""For each group that has been seen, one row: see ``Views.group_sums``."""


def group_similarity(values_sg: np.ndarray, group_s: np.ndarray) -> np.ndarray:
    """Groups by groups: the mean Pearson correlation between a sample of one and another sample of the other.

    ``group_s`` numbers each sample's group from 0, and -1 is none. NaN takes the feature's mean.
    """
    centred_sg = np.array(values_sg, np.float32, order="C")
    means_g, _ = centre(centred_sg)
    measured = np.flatnonzero(~np.isnan(means_g))
    views = Views(means_g, measured, np.array([len(measured)]))
    return views.similarities(views.group_sums(centred_sg, group_s), np.bincount(group_s + 1)[1:])[0]


def add_group_sums(first: GroupSums, second: GroupSums) -> GroupSums:
    """The sums over the samples of both."""
    return first | {group: first[group] + row if group in first else row for group, row in second.items()}


@dataclass(frozen=True)
class Views:
    """Several numbers of the most variable features, on each of which groups are compared."""

    means_g: np.ndarray
    """What was subtracted from the values."""
    order: np.ndarray
    """The features, most variable first."""
    sizes_v: np.ndarray
    """How many of those each view takes, largest first."""
    averaged: int = 0
    """For so many of them, each group's plain mean is gathered too."""

    def group_sums(self, centred_sg: np.ndarray, group_s: np.ndarray) -> GroupSums:
        """Sum some samples by group; -1 is none.

        A row holds each view's sum of unit vectors, then each view's count of samples that are not constant, and
        then the plain sums.
        """
        groups, place_s = np.unique(np.append(group_s, -1), return_inverse=True)
        offsets_g = (self.means_g - np.nanmean(self.means_g)).astype(np.float32)
        # A view of every feature needs no gathering.
        is_whole_v = self.sizes_v == len(self.means_g)
        gathered = self.order[: self.sizes_v[~is_whole_v].max(initial=self.averaged)].astype(np.uint32)
        sums = np.zeros((len(groups) - 1, self.sizes_v.sum() + len(self.sizes_v) + self.averaged), np.float32)
        _sum_groups(centred_sg, place_s[:-1] - 1, offsets_g, gathered, self.sizes_v, sums)
        return dict(zip(groups[1:].tolist(), sums, strict=True))

    def similarities(self, sums: GroupSums, samples_k: np.ndarray) -> np.ndarray:
        """Views by groups by groups. The diagonal leaves out each sample's correlation with itself."""
        ends = np.cumsum(self.sizes_v)
        pairs_kk = np.outer(samples_k, samples_k) - np.diag(samples_k)
        similarity_vkk = np.empty((len(ends), *pairs_kk.shape))
        for v, (size, end) in enumerate(zip(self.sizes_v, ends, strict=True)):
            units_kg = np.array([sums[k][end - size : end] for k in range(len(samples_k))], float)
            varying_k = [sums[k][ends[-1] + v] for k in range(len(samples_k))]
            similarity_vkk[v] = (units_kg @ units_kg.T - np.diag(varying_k)) / np.where(pairs_kk > 0, pairs_kk, np.nan)
        return similarity_vkk

    def group_means(self, sums: GroupSums, samples_k: np.ndarray) -> np.ndarray:
        """Groups by the first ``averaged`` features of ``order``."""
        plain_kg = np.array([sums[k][-self.averaged :] for k in range(len(samples_k))], float)
        return plain_kg / samples_k[:, None] + self.means_g[self.order[: self.averaged]]


@kernel(fastmath=True)
def _add_unit(values: np.ndarray, total: np.ndarray) -> bool:
    """Add the values, centred and of unit length, to the total. False if they are constant."""
    mean = np.float32(0)
    for g in range(len(values)):
        mean += values[g]
    mean /= np.float32(len(values))
    squares = np.float32(0)
    for g in range(len(values)):
        squares += (values[g] - mean) * (values[g] - mean)
    if squares <= 1e-10 * len(values):
        return False
    scale = np.float32(1 / np.sqrt(squares))
    for g in range(len(values)):
        total[g] += (values[g] - mean) * scale
    return True


@kernel
def _sum_groups(
    centred_sg: np.ndarray,
    group_s: np.ndarray,
    offsets_g: np.ndarray,
    gathered: np.ndarray,
    sizes_v: np.ndarray,
    sums: np.ndarray,
) -> None:
    whole = np.empty(len(offsets_g), np.float32)
    chosen = np.empty(len(gathered), np.float32)
    counts_from = sizes_v.sum()
    plain_from = counts_from + len(sizes_v)
    for s in range(len(centred_sg)):
        if group_s[s] < 0:
            continue
        row = sums[group_s[s]]
        centred = centred_sg[s]
        for g in range(len(whole)):
            whole[g] = centred[g] + offsets_g[g]
        for place in range(len(gathered)):
            chosen[place] = whole[gathered[place]]
        start = 0
        for v, size in enumerate(sizes_v):
            values = whole if size == len(whole) else chosen[:size]
            row[counts_from + v] += _add_unit(values, row[start : start + size])
            start += size
        for place in range(len(row) - plain_from):
            row[plain_from + place] += centred[gathered[place]]
