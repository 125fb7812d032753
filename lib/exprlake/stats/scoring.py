"""The one scoring engine: how high each signature is in each sample.

=========== ==========================================================================================
``rank``    The weighted mean of the genes' percentiles within the sample, less one half.
``ssgsea``  Barbie's single-sample enrichment score of the genes that rise, less that of those that fall.
``mean``    The weighted mean of the genes' values.
``median``  The median value of the genes that rise, less that of those that fall.
``z-score`` The same for z-scores across the samples.
=========== ==========================================================================================

The first three depend on the sample alone. Axes are ``s`` samples, ``g`` genes and ``k`` signatures.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Self

import numpy as np

from exprlake.stats.centring import fill_with_medians
from exprlake.stats.jit import kernel, leaf
from exprlake.stats.lanes import WIDTH, load, splat, store, workspace
from exprlake.stats.ranks import fractional_ranks

Method = Literal["rank", "ssgsea", "mean", "median", "z-score"]
Scale = Literal["sd", "range", "unit"]

MAX_MISSING = 0.2
"""The share of a cohort's samples in which a gene may be missing, where its gaps are to be filled."""
SSGSEA_EXPONENT = 0.25
_SAMPLES_AT_ONCE = 2 * WIDTH
"""Few enough that their working copies stay in the processor's cache."""


class GeneWeights(NamedTuple):
    """Signatures as the rows of a sparse matrix. Row ``k`` has the entries from ``starts[k]`` to ``starts[k + 1]``."""

    starts: np.ndarray
    genes: np.ndarray
    """Each entry's column in the values, or -1 for a gene that is not measured."""
    weights: np.ndarray

    @classmethod
    def of(cls, genes: Sequence[np.ndarray], weights: Sequence[np.ndarray] | None = None) -> Self:
        """From each signature's columns and their weights, which are 1 by default."""
        starts = np.cumsum([0, *map(len, genes)])
        columns = np.concatenate([np.empty(0), *genes]).astype(np.int32)
        if weights is None:
            return cls(starts, columns, np.ones(len(columns)))
        return cls(starts, columns, np.concatenate([np.empty(0), *weights]))

    @property
    def signatures(self) -> int:
        return len(self.starts) - 1

    def row(self, k: int) -> tuple[np.ndarray, np.ndarray]:
        """The columns and the weights of one signature's measured genes."""
        entries = slice(self.starts[k], self.starts[k + 1])
        measured = self.genes[entries] >= 0
        return self.genes[entries][measured], self.weights[entries][measured]

    def take(self, rows: Iterable[int]) -> "GeneWeights":
        """Some of the signatures."""
        chosen = [self.row(k) for k in rows]
        return GeneWeights.of([genes for genes, _ in chosen], [weights for _, weights in chosen])

    def moved(self, columns: np.ndarray) -> "GeneWeights":
        """The same signatures where gene ``g`` is column ``columns[g]``, or unmeasured if that is -1."""
        return self._replace(genes=np.where(self.genes >= 0, columns[self.genes], -1).astype(np.int32))

    def only(self, entries: np.ndarray) -> "GeneWeights":
        """The signatures cut to the entries that are marked, each with a weight of 1."""
        kept = entries & (self.genes >= 0)
        starts = np.append(0, np.cumsum(kept))[self.starts]
        return GeneWeights(starts, self.genes[kept], np.ones(starts[-1]))

    def totals(self) -> np.ndarray:
        """Each signature's sum of weights over its measured genes."""
        running = np.append(0, np.cumsum(np.where(self.genes >= 0, self.weights, 0)))
        return np.diff(running[self.starts])


@dataclass(frozen=True)
class Scorer:
    """Samples, prepared once so that any number of signatures can be scored in them.

    >>> values_sg = np.array([[1.0, 5.0, 3.0], [4.0, 2.0, 3.0]])
    >>> second_minus_first = GeneWeights.of([np.array([1, 0])], [np.array([1.0, -1.0])])
    >>> Scorer.of([values_sg], "rank").score(second_minus_first)
    array([[ 0.5, -0.5]])
    """

    method: Method
    values_sg: np.ndarray
    """Values, z-scores or ranks within the sample, as the method needs. NaN is a gap."""
    places_sg: np.ndarray | None
    """For ssGSEA, the ranks with ties broken: the earlier gene is the higher."""
    ranked_s: np.ndarray
    """How many genes each sample measures."""
    has_gaps: bool

    @classmethod
    def of(cls, tiles: Iterable[np.ndarray], method: Method, columns: np.ndarray | None = None) -> Self:
        """Prepare the samples.

        Parameters
        ----------
        tiles
            Log2 values, each some of the samples by all genes, with NaN for a gap.
        method
            How signatures will be scored.
        columns
            The only genes that signatures will name, which saves memory. They then count from 0 in this order.
        """
        kept = slice(None) if columns is None else columns
        values = []
        places = []
        counts = []
        for tile_sg in tiles:
            for start in range(0, len(tile_sg), _SAMPLES_AT_ONCE):
                part_sg = np.ascontiguousarray(tile_sg[start : start + _SAMPLES_AT_ONCE], np.float32)
                counts.append(part_sg.shape[1] - np.count_nonzero(np.isnan(part_sg), axis=1))
                if method in ("rank", "ssgsea"):
                    part_sg, places_sg = _ranks_within_samples(part_sg)
                    if method == "ssgsea":
                        places.append(places_sg[:, kept])
                values.append(part_sg[:, kept])
        values_sg = np.concatenate(values)
        if method in ("median", "z-score"):
            usable_g, _ = fill_gaps(values_sg.T)
            values_sg[:, ~usable_g] = np.nan
        if method == "z-score":
            values_sg = z_scores(values_sg, values_sg)
        all_places_sg = np.concatenate(places) if places else None
        return cls(method, values_sg, all_places_sg, np.concatenate(counts), bool(np.isnan(values_sg).any()))

    def measured(self, signatures: GeneWeights) -> np.ndarray:
        """How many of each signature's genes each sample measures, signatures by samples."""
        return self._measured_weight(signatures._replace(weights=np.ones(len(signatures.genes))))

    def score(self, signatures: GeneWeights) -> np.ndarray:
        """Signatures by samples. A gap is skipped; a sample that measures none of the genes gets NaN."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if self.method in ("rank", "mean"):
                return self._weighted_mean(signatures)
            return self._rising_less_falling(signatures)

    def score_prefixes(self, genes: np.ndarray, weights: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The scores of one list's first genes, for each of the rising ``sizes``: sizes by samples."""
        if self.method in ("rank", "mean"):
            values_gs = self.values_sg[:, genes].T.astype(np.float64)
            if self.method == "rank":
                values_gs = (values_gs - (self.ranked_s + 1) / 2) / np.maximum(self.ranked_s - 1, 1)
            sums_ks = np.nancumsum(values_gs * weights[:, None], axis=0)[sizes - 1]
            totals_ks = np.cumsum(~np.isnan(values_gs) * np.abs(weights)[:, None], axis=0)[sizes - 1]
            return sums_ks / np.where(totals_ks > 0, totals_ks, np.nan)
        if self.method == "ssgsea" or (weights < 0).any():
            return self.score(GeneWeights.of([genes[:size] for size in sizes], [weights[:size] for size in sizes]))
        values_gs = self.values_sg[:, genes].T
        shorter_ks = prefix_medians(values_gs[: sizes[:-1].max(initial=0)])[sizes[:-1] - 1]
        return np.vstack([shorter_ks, np.median(values_gs[: sizes[-1]], axis=0)]).astype(np.float64)

    def _measured_weight(self, signatures: GeneWeights) -> np.ndarray:
        if not self.has_gaps:
            return np.broadcast_to(signatures.totals()[:, None], (signatures.signatures, len(self.values_sg)))
        return _weighted_sums(~np.isnan(self.values_sg), *signatures)

    def _weighted_mean(self, signatures: GeneWeights) -> np.ndarray:
        sums_ks = _weighted_sums(self.values_sg, *signatures)
        if self.method == "rank":
            sums_ks -= self._measured_weight(signatures) * ((self.ranked_s + 1) / 2)
            sums_ks /= np.maximum(self.ranked_s - 1, 1)
        sums_ks /= self._measured_weight(signatures._replace(weights=np.abs(signatures.weights)))
        return sums_ks

    def _rising_less_falling(self, signatures: GeneWeights) -> np.ndarray:
        score_side = self._enrichment if self.method == "ssgsea" else self._medians
        rising_ks = score_side(signatures.only(signatures.weights > 0))
        if not (signatures.weights < 0).any():
            return rising_ks
        falling_ks = score_side(signatures.only(signatures.weights < 0))
        unmeasured_ks = np.isnan(rising_ks) & np.isnan(falling_ks)
        return np.where(unmeasured_ks, np.nan, np.nan_to_num(rising_ks) - np.nan_to_num(falling_ks))

    def _medians(self, sets: GeneWeights) -> np.ndarray:
        usable_g = ~np.isnan(self.values_sg[0])
        medians_ks = np.full((sets.signatures, len(self.values_sg)), np.nan)
        for k in range(sets.signatures):
            genes, _ = sets.row(k)
            genes = genes[usable_g[genes]]
            if len(genes):
                medians_ks[k] = np.median(self.values_sg[:, genes], axis=1)
        return medians_ks

    def _enrichment(self, sets: GeneWeights) -> np.ndarray:
        """The sum over ssGSEA's random walk, in closed form.

        A step at place ``p`` from the bottom of the list counts ``p`` times in that sum. So the score is the
        members' mean place, weighted by a power of their rank, less the plain mean place of the other genes.
        """
        assert self.places_sg is not None
        powers = np.arange(self.ranked_s.max() + 1.0) ** SSGSEA_EXPONENT
        sizes_ks = self._measured_weight(sets)
        return _walk_sums(self.values_sg, self.places_sg, self.ranked_s, powers, sizes_ks, sets.starts, sets.genes)


def fill_gaps(values_gs: np.ndarray) -> tuple[np.ndarray, int]:
    """Replace the gaps of usable genes by their medians, in place.

    Returns
    -------
    Which genes are usable, as they vary and have few enough gaps; and how many values were filled.
    """
    gaps_g = np.count_nonzero(np.isnan(values_gs), axis=1)
    varies_g = np.fmax.reduce(values_gs, axis=1) > np.fmin.reduce(values_gs, axis=1)
    usable_g = varies_g & (gaps_g <= MAX_MISSING * values_gs.shape[1])
    fill_with_medians(values_gs, np.flatnonzero(usable_g & (gaps_g > 0)))
    return usable_g, int(gaps_g[usable_g].sum())


def z_scores(values_sg: np.ndarray, reference_sg: np.ndarray) -> np.ndarray:
    """The values less each gene's mean in the reference, over its standard deviation there."""
    return (values_sg - reference_sg.mean(axis=0)) / reference_sg.std(axis=0, ddof=1)


def rescale(scores_ks: np.ndarray, scale: Scale) -> np.ndarray:
    """Each row in standard deviations from its mean, as ranks from 0 to 1, or as it is. NaN stays NaN.

    >>> rescale(np.array([[1.0, 2.0, np.nan, 3.0]]), "sd")
    array([[-1.,  0., nan,  1.]])
    """
    if scale == "unit":
        return scores_ks
    if scale == "range":
        return fractional_ranks(scores_ks)
    counts_k = np.count_nonzero(~np.isnan(scores_ks), axis=1, keepdims=True)
    # Less its own minimum a constant row is exactly zero; less its rounded mean it might not be.
    centred_ks = scores_ks - np.fmin.reduce(scores_ks, axis=1, keepdims=True)
    centred_ks -= np.nansum(centred_ks, axis=1, keepdims=True) / np.maximum(counts_k, 1)
    deviations_k = np.sqrt(np.nansum(centred_ks**2, axis=1, keepdims=True) / np.maximum(counts_k - 1, 1))
    return centred_ks / np.where(deviations_k > 0, deviations_k, 1)


def against_reference(scores_s: np.ndarray, reference_s: np.ndarray) -> np.ndarray:
    """Where each new score falls among a reference cohort's, from 0 to 1."""
    distinct, first = np.unique(reference_s, return_index=True)
    return np.interp(scores_s, distinct, fractional_ranks(reference_s)[first], left=0, right=1)


def prefix_medians(values_gs: np.ndarray) -> np.ndarray:
    """Row ``i`` of the answer is each sample's median over rows 0 to ``i``, in float32."""
    values_gs = np.array(values_gs, dtype=np.float32, order="C")
    medians_gs = np.empty_like(values_gs)
    _insert_rows(values_gs, medians_gs)
    return medians_gs


def opposing_genes(correlation_gg: np.ndarray, samples: int) -> np.ndarray:
    """The genes of a list that clearly run against the rest, so that they cancel in an unsigned score.

    The list is split by its first principal component. It counts as opposed if at least half of its genes follow
    that component, a quarter of those do so on the smaller side, and the two sides correlate negatively.

    Parameters
    ----------
    correlation_gg
        The correlations of the list's genes.
    samples
        How many samples they come from.

    Returns
    -------
    The numbers of the smaller side's genes; none if the list is not opposed.
    """
    variances, components = np.linalg.eigh(correlation_gg)
    loading_g = components[:, -1] * np.sqrt(variances[-1])
    sides = np.flatnonzero(loading_g >= 0.3), np.flatnonzero(loading_g <= -0.3)
    smaller, larger = sorted(sides, key=len)
    following = len(smaller) + len(larger)
    if 2 * following < len(loading_g) or 4 * len(smaller) < following:
        return smaller[:0]
    between = correlation_gg[np.ix_(smaller, larger)].mean()
    return smaller if between < -max(0.15, 3 / np.sqrt(samples)) else smaller[:0]


def _ranks_within_samples(values_sg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Ranks from 1 with ties averaged, and with ties broken. NaN takes no rank.

    Sorting whole numbers that hold the value and the gene is several times quicker than ``argsort``.
    """
    keys_sg = np.empty(values_sg.shape, np.int64)
    _sort_keys((values_sg + np.float32(0)).view(np.int32), keys_sg)  # adding zero turns -0.0 into 0.0
    keys_sg.sort(axis=1)
    ranks_sg = np.empty_like(values_sg)
    places_sg = np.empty_like(values_sg)
    _read_ranks(keys_sg, ranks_sg, places_sg)
    return ranks_sg, places_sg


_MAGNITUDE = 0x7FFFFFFF
_INFINITY = 0x7F800000


@leaf
def _sort_keys(bits_sg: np.ndarray, keys_sg: np.ndarray) -> None:
    """The high half orders as the float does, with NaN last. The low half puts later genes first among ties."""
    samples, genes = bits_sg.shape
    for s in range(samples):
        for g in range(genes):
            magnitude = bits_sg[s, g] & _MAGNITUDE
            ordered = -magnitude if bits_sg[s, g] < 0 else magnitude
            if magnitude > _INFINITY:
                ordered = _MAGNITUDE
            keys_sg[s, g] = (np.int64(ordered) << 32) | (genes - 1 - g)


@leaf
def _read_ranks(keys_sg: np.ndarray, ranks_sg: np.ndarray, places_sg: np.ndarray) -> None:
    samples, genes = keys_sg.shape
    for s in range(samples):
        start = 0
        while start < genes:
            value = keys_sg[s, start] >> 32
            stop = start + 1
            while stop < genes and keys_sg[s, stop] >> 32 == value:
                stop += 1
            is_gap = value == _MAGNITUDE
            for place in range(start, stop):
                g = genes - 1 - (keys_sg[s, place] & _MAGNITUDE)
                ranks_sg[s, g] = np.nan if is_gap else (start + stop + 1) / 2
                places_sg[s, g] = 0 if is_gap else place + 1
            start = stop


@kernel
def _weighted_sums(values_sg: np.ndarray, starts: np.ndarray, genes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The sparse product, signatures by samples, with NaN as 0. ``WIDTH`` samples go together in SIMD lanes."""
    samples, columns = values_sg.shape
    sums_ks = np.empty((len(starts) - 1, samples))
    table = workspace(columns)
    answer = workspace(1)
    for first in range(0, samples, WIDTH):
        lanes = min(WIDTH, samples - first)
        for g in range(columns):
            for lane in range(lanes):
                value = values_sg[first + lane, g]
                table[g, lane] = value if value == value else 0.0
        for k in range(len(starts) - 1):
            total = splat(0.0)
            for entry in range(starts[k], starts[k + 1]):
                if genes[entry] >= 0:
                    total += weights[entry] * load(table, genes[entry])
            store(answer, 0, total)
            for lane in range(lanes):
                sums_ks[k, first + lane] = answer[0, lane]
    return sums_ks


@kernel
def _walk_sums(
    ranks_sg: np.ndarray,
    places_sg: np.ndarray,
    ranked_s: np.ndarray,
    powers: np.ndarray,
    sizes_ks: np.ndarray,
    starts: np.ndarray,
    genes: np.ndarray,
) -> np.ndarray:
    """ssGSEA, signatures by samples. As in GSVA, a rank is rounded down before it is raised to its power."""
    samples, columns = ranks_sg.shape
    scores_ks = np.empty((len(starts) - 1, samples))
    table = workspace(2 * columns)  # a gene's weight and its place are neighbours, so one fetch brings both
    sums = workspace(2)
    for first in range(0, samples, WIDTH):
        lanes = min(WIDTH, samples - first)
        for g in range(columns):
            for lane in range(lanes):
                place = places_sg[first + lane, g]
                table[2 * g, lane] = powers[int(ranks_sg[first + lane, g])] if place > 0 else 0.0
                table[2 * g + 1, lane] = place
        for k in range(len(starts) - 1):
            weights = weighted_places = places = splat(0.0)
            for entry in range(starts[k], starts[k + 1]):
                weight_of_gene = load(table, 2 * genes[entry])
                place_of_gene = load(table, 2 * genes[entry] + 1)
                weights += weight_of_gene
                weighted_places += weight_of_gene * place_of_gene
                places += place_of_gene
            store(sums, 0, weighted_places / weights)
            store(sums, 1, places)
            for lane in range(lanes):
                s = first + lane
                all_places = ranked_s[s] * (ranked_s[s] + 1) / 2
                scores_ks[k, s] = sums[0, lane] - (all_places - sums[1, lane]) / (ranked_s[s] - sizes_ks[k, s])
    return scores_ks


@leaf
def _insert_rows(values_gs: np.ndarray, medians_gs: np.ndarray) -> None:
    """An insertion sort of every column at once, without branches."""
    genes, samples = values_gs.shape
    for g in range(genes):
        new = values_gs[g]
        for earlier in range(g):
            old = values_gs[earlier]
            for s in range(samples):
                old[s], new[s] = min(old[s], new[s]), max(old[s], new[s])
        for s in range(samples):
            medians_gs[g, s] = (values_gs[g // 2, s] + values_gs[(g + 1) // 2, s]) / 2
