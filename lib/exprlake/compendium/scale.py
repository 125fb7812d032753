"""Working out the scale and unit of a study's values, and putting them on log2.

The user's word comes first, then the file's, and then all other evidence together: the wording around the values,
the kind of rows, the samples' totals and the values themselves. Whatever that leaves open is asked about.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exprlake.errors import InputError
from exprlake.formats.matrix import UNITS
from exprlake.formats.units import Wording
from exprlake.stats.counts import library_sizes, tmm_factors

INTENSITY_FLOOR = 10
MAX_LOG = 40
"""No logarithm of an expression value is larger."""
MAX_RATIO_MEDIAN = 3
VALUES_LOOKED_AT = 2_000_000
MAX_COPIED_VALUES = 20_000_000
USUAL_OFFSETS = (1, 0.5, 0.25, 0.125, 0.1, 0.01, 0.001, 0.0001)
USUAL_READ_LENGTH = 100
UNEQUAL_DEPTH = 1.4
UNEQUAL_DEPTH_OF_WHOLE_NUMBERS = 1.2
"""Normalised samples seldom differ by these factors in level. Whole numbers are likely to be counts anyway."""
MIN_GENES_TO_NORMALISE = 100

UNIT_OF_SCALE = {
    "linear": "intensities",
    "ratio": "ratios",
    "counts": "counts",
    "tpm": "TPM or FPKM",
    "log2": "log2 values",
    "log10": "log10 values",
    "log-ratio": "log2 ratios",
    "log10-ratio": "log10 ratios",
    "z-score": "z-scores",
}
_LOGARITHMS = {2: "log2", math.e: "ln", 10: "log10"}


class Logarithm(NamedTuple):
    """The transformation ``log(x + offset)``."""

    base: float
    offset: float

    def undo(self, values: np.ndarray) -> np.ndarray:
        """The values before the transformation, in double precision."""
        unlogged = np.exp(values.astype(np.float64) * math.log(self.base)) - self.offset
        # A zero's logarithm was rounded when it was written.
        unlogged[unlogged < 0.005 * self.offset] = 0
        return unlogged


@dataclass(frozen=True)
class ScaleVerdict:
    """How a study's values are understood."""

    scale: str
    unit: str
    logarithm: Logarithm | None = None
    """What the file did to values of that unit, if it is known and can be undone."""

    @classmethod
    def of(cls, unit: str, logarithm: Logarithm | None = None) -> "ScaleVerdict":
        """For a unit of sequencing."""
        scale = UNITS.get(unit, "tpm")
        return cls("log2" if logarithm and scale == "tpm" else scale, unit, logarithm)

    @classmethod
    def plain(cls, scale: str) -> "ScaleVerdict":
        """For a scale of which nothing more is known."""
        return cls(scale, UNIT_OF_SCALE[scale])

    @property
    def is_abundance(self) -> bool:
        """Whether the values, once unlogged, are sequencing reads that were scaled to their library."""
        return self.scale == "tpm" or (self.scale == "log2" and self.logarithm is not None)

    def __str__(self) -> str:
        if self.logarithm is None:
            return self.unit
        return f"{_LOGARITHMS[self.logarithm.base]}({self.unit} + {self.logarithm.offset:g})"


class _Values:
    """The evidence in some whole samples of a study, so that neither the order of rows nor a few odd ones sway it."""

    def __init__(self, values_sg: np.ndarray) -> None:
        self.part_sg = values_sg[:: 1 + values_sg.size // VALUES_LOOKED_AT]
        if not np.isfinite(self.part_sg).any():
            self.part_sg = values_sg
        self.ordered = np.sort(self.part_sg[np.isfinite(self.part_sg)])
        if not len(self.ordered):
            raise InputError("every value is missing")
        # The least of all samples, as one negative value rules out several scales.
        minimum = float(np.fmin.reduce(values_sg, axis=None))
        self.minimum = minimum if math.isfinite(minimum) else float(self.ordered[0])
        self.median = self.quantile(0.5)
        self.high = self.quantile(0.99)
        self.maximum = self.quantile(1)
        self.genes = values_sg.shape[1]

    def __str__(self) -> str:
        return f"values run from {self.minimum:.4g} to {self.maximum:.4g} with median {self.median:.4g}"

    def quantile(self, share: float) -> float:
        return float(self.ordered[math.ceil(share * (len(self.ordered) - 1))])

    def between(self, low: float, high: float) -> np.ndarray:
        """The values from ``low`` to ``high``, both included."""
        limit = self.ordered.dtype.type  # with another type, NumPy would convert all of the values
        return self.ordered[self.ordered.searchsorted(limit(low)) : self.ordered.searchsorted(limit(high), "right")]

    def share(self, low: float, high: float) -> float:
        return len(self.between(low, high)) / len(self.ordered)

    @property
    def negatives(self) -> float:
        return self.share(-np.inf, -1e-30)

    @property
    def zeros(self) -> float:
        return self.share(0, 0)

    @cached_property
    def whole_share(self) -> float:
        """The share of whole numbers among the values other than zero, up to where a float still shows fractions."""
        values = self.between(1e-30, 1e5)
        return float(np.mean(values == np.rint(values))) if len(values) else 1.0

    @property
    def is_whole(self) -> bool:
        return self.whole_share == 1

    @cached_property
    def complete_sg(self) -> np.ndarray:
        """Up to 60 samples, by the genes that all of them have."""
        part_sg = self.part_sg[:: 1 + len(self.part_sg) // 60]
        return np.asarray(part_sg[:, np.isfinite(part_sg).all(axis=0)], dtype=np.float64)

    @property
    def sums_to_a_million(self) -> bool:
        return self.genes > 1 and np.allclose(library_sizes(self.part_sg), 1e6, rtol=0.005)

    @cached_property
    def level_s(self) -> np.ndarray:
        """Each sample's median ratio to the mean sample, over the better expressed half of the genes."""
        mean_g = self.complete_sg.mean(axis=0)
        if not (mean_g > 0).any():
            return np.ones(len(self.complete_sg))
        expressed = mean_g >= np.median(mean_g[mean_g > 0])
        return np.asarray(np.median(self.complete_sg[:, expressed] / mean_g[expressed], axis=1))

    @cached_property
    def depth_ratio(self) -> float:
        """How far deep and shallow samples differ, by the lesser of two measures that normalisations make equal."""
        ordered_sg = np.sort(self.complete_sg, axis=1)
        trimmed = round(0.02 * ordered_sg.shape[1])
        trimmed_total_s = ordered_sg[:, trimmed : ordered_sg.shape[1] - trimmed].sum(axis=1)
        lows, highs = np.quantile([self.level_s, trimmed_total_s], [0.1, 0.9], axis=1, method="nearest")
        return float(np.min(highs / np.maximum(lows, 1e-30)))

    @property
    def has_unequal_depths(self) -> bool:
        return self.depth_ratio > UNEQUAL_DEPTH

    @property
    def has_gene_levels(self) -> bool:
        """Whether logarithms differ between genes as levels do, and as ratios and z-scores do not."""
        if len(self.complete_sg) < 2 or self.complete_sg.shape[1] < MIN_GENES_TO_NORMALISE:
            return False
        between_genes = self.complete_sg.mean(axis=0).std()
        within_genes = np.median(self.complete_sg.std(axis=0, ddof=1))
        return bool(between_genes > 2 and between_genes > 2 * within_genes and self.maximum > 8)

    @cached_property
    def counting_noise(self) -> float:
        """The size of one read in the values' own unit, as their noise shows it; NaN if it does not.

        Counts have the variance ``mean + dispersion * mean ** 2``. Multiplying them by ``a`` multiplies the first term
        by ``a``, and it stands out in the weakest genes.
        """
        usable = self.level_s > 0.1
        scaled_sg = self.complete_sg[usable] / self.level_s[usable, None]
        scaled_sg = scaled_sg[:, scaled_sg.any(axis=0)]
        if len(scaled_sg) < 3 or scaled_sg.shape[1] < 50:
            return math.nan
        mean_g = scaled_sg.mean(axis=0)
        variance_g = scaled_sg.var(axis=0, ddof=1)
        weak = mean_g <= np.quantile(mean_g, 0.1)
        strong = mean_g >= np.quantile(mean_g, 0.75)
        dispersion = np.median(variance_g[strong] / mean_g[strong] ** 2)
        noise = float(np.median(variance_g[weak] / mean_g[weak] - dispersion * mean_g[weak]))
        return noise if 4 * noise > dispersion * np.median(mean_g[weak]) else math.nan

    @property
    def has_poisson_noise(self) -> bool:
        return 0.5 < self.counting_noise < 2

    @cached_property
    def rounding(self) -> float:
        """How far writing and reading a logarithm may have moved it."""
        some = self.ordered[:: 1 + len(self.ordered) // 2000].astype(np.float64)
        decimals = next((d for d in range(6) if (abs(some - some.round(d)) < 2e-6).all()), 6)
        return 0.5 * 10.0**-decimals + 2e-6


def read_scale(values_sg: np.ndarray, wording: Wording = Wording(), two_colour: bool = False) -> ScaleVerdict:  # noqa: B008
    """Infer the scale and unit of values for which neither is stated.

    Parameters
    ----------
    values_sg
        The values as the file has them, samples by features.
    wording
        What the names around them say, and whether the rows are an array's probes.
    two_colour
        Whether the file says that its arrays have two channels.

    Raises ``InputError`` with the scales that the evidence leaves open, if there are several.

    >>> counts_sg = np.random.default_rng(0).poisson(np.geomspace(0.1, 5000, 500), (4, 500))
    >>> print(read_scale(np.log2(counts_sg + 1).round(4)))
    log2(counts + 1)
    """
    values = _Values(values_sg)
    candidates = _unlogged(values, wording) if values.maximum > MAX_LOG else _small(values, wording)
    if two_colour and values.median < MAX_RATIO_MEDIAN:
        candidates = _plain("log-ratio" if values.minimum < 0 else "ratio") + candidates
    scales = list(dict.fromkeys(reading.scale for reading in candidates))
    if len(scales) > 1 and wording.scale in scales:
        return ScaleVerdict.plain(str(wording.scale))
    if len(scales) > 1:
        raise InputError(
            f"cannot tell its scale: {values}, which fits {' or '.join(scales)}. "
            "Give --scale, or a scale column in the study sheet"
        )
    return candidates[0]


def stated_scale(values_sg: np.ndarray, scale: str, wording: Wording = Wording()) -> ScaleVerdict:  # noqa: B008
    """The reading of values whose scale the user or the file states. Raises ``InputError`` if they contradict it.

    Logarithms that are said to be ``counts`` or ``tpm`` are taken to be logarithms of those.
    """
    values = _Values(values_sg)
    unit = wording.unit if UNITS.get(wording.unit or "") == scale else None
    if scale in ("counts", "tpm") and values.maximum <= MAX_LOG and values.whole_share < 0.3:
        logged = _logged_sequencing(values, Wording(unit or ("counts" if scale == "counts" else "FPKM")))
        if logged and logged.logarithm:
            kind = logged.unit if logged.scale == scale else unit or UNIT_OF_SCALE[scale]
            return ScaleVerdict(scale, kind, logged.logarithm)
        if scale == "counts" and values.minimum >= 0 and values.genes >= MIN_GENES_TO_NORMALISE:
            return ScaleVerdict.of("estimated counts", Logarithm(2, 1))
    if scale in ("log2", "log10", "log-ratio", "log10-ratio") and values.high > MAX_LOG:
        raise InputError(f"its scale is given as {scale}, but {values}, too large for logarithms")
    if scale == "linear" and values.high <= MAX_LOG:
        raise InputError(f"its scale is given as linear, but {values}, too small for intensities")
    if scale in ("ratio", "counts", "tpm") and values.minimum < 0:
        raise InputError(f"its scale is given as {scale}, which cannot be negative, but {values}")
    if scale == "counts" and unit in (None, "counts"):
        unit = _kind_of_counts(values)
    return ScaleVerdict(scale, unit or UNIT_OF_SCALE[scale])


def _plain(*scales: str) -> list[ScaleVerdict]:
    return [ScaleVerdict.plain(scale) for scale in scales]


def _kind_of_counts(values: _Values) -> str:
    return "counts" if values.is_whole else "estimated counts"


def _unlogged(values: _Values, wording: Wording) -> list[ScaleVerdict]:
    """The readings that fit values too large to be logarithms."""
    if values.minimum < 0:
        is_intensities = values.high > 100 and values.negatives < 0.45
        return _plain("linear") if is_intensities else _plain("linear", "log-ratio", "z-score")
    if values.sums_to_a_million:
        return [ScaleVerdict.of("CPM" if wording.unit == "CPM" else "TPM")]
    has_intensities_range = values.median > INTENSITY_FLOOR and values.high > 200
    if wording.is_array and not wording.unit and has_intensities_range:
        return _plain("linear")
    if wording.unit and UNITS[wording.unit] == "tpm":
        return [ScaleVerdict.of(wording.unit)]
    if values.is_whole:
        return _whole_numbers(values, wording)

    # Reads that fit one gene alone leave its estimated count whole, which happens to few other values by rounding.
    if values.whole_share > 0.3:
        return (
            [ScaleVerdict.of("estimated counts")] if wording.unit or _are_counts(values) else _plain("counts", "linear")
        )
    # Abundances go far below the size of one read.
    has_tiny_values = values.share(1e-30, 0.5) > 0.1 * (1 - values.zeros)
    if has_tiny_values and values.zeros > 0.02 and not values.counting_noise > 0.4:
        return _plain("tpm", "counts") if wording.unit else _plain("tpm")
    if wording.unit or (values.has_poisson_noise and values.has_unequal_depths):
        return [ScaleVerdict.of("estimated counts")]
    if values.zeros > 0.02:
        return [ScaleVerdict.of("normalised counts")] if values.has_poisson_noise else _plain("tpm", "counts", "linear")
    if values.has_poisson_noise or values.has_unequal_depths:
        return _plain("counts", "tpm", "linear")
    return _plain("linear") if has_intensities_range else _plain("linear", "tpm", "ratio")


def _whole_numbers(values: _Values, wording: Wording) -> list[ScaleVerdict]:
    # One read adds its whole length to a base-pair sum, so that zeros are common and small values are not.
    lacks_small_values = values.share(1, 10) < 0.1 * values.zeros and values.zeros > 0.02
    is_too_deep = np.median(library_sizes(values.part_sg)) > 1e9
    if wording.unit == "base-pair sums" or (lacks_small_values and (is_too_deep or values.counting_noise > 15)):
        return [ScaleVerdict.of("base-pair sums")] if values.high > 1e4 or wording.unit else _plain("counts", "linear")
    return [ScaleVerdict.of("counts")] if wording.unit or _are_counts(values) else _plain("counts", "linear")


def _are_counts(values: _Values) -> bool:
    """Whether values that are largely whole are counts, and not rounded intensities."""
    # Intensities may have been floored at zero, but only counts have many ones as well.
    ones = values.share(1, 1)
    if values.zeros > 0.02 and ones > min(0.03 * (1 - values.zeros), max(0.005, values.share(6, 9) / 2)):
        return True
    # Arrays that were not normalised differ in level too, but they have a background below which nothing falls.
    has_background = values.minimum > 20 and values.median < 10 * values.minimum
    return values.has_poisson_noise or (values.depth_ratio > UNEQUAL_DEPTH_OF_WHOLE_NUMBERS and not has_background)


def _small(values: _Values, wording: Wording) -> list[ScaleVerdict]:
    """The readings that fit values small enough to be logarithms."""
    logged = None if values.is_whole or wording.is_array else _logged_sequencing(values, wording)
    if logged:
        return [logged]
    if values.negatives > 0.1 and values.has_gene_levels:  # as log-CPM has, with weak genes below zero
        return _plain("log2")
    if values.negatives > 0.25 and abs(values.median) < 0.5:
        complete_sg = values.part_sg[:, np.isfinite(values.part_sg).all(axis=0)]
        if len(complete_sg) > 2 and complete_sg.size and np.median(abs(complete_sg.std(0, ddof=1) - 1)) < 0.03:
            return _plain("z-score")
        return _plain("log-ratio", "log10-ratio", "z-score", "log2")
    if values.is_whole and values.minimum >= 0:
        return _plain("counts") if wording.unit == "counts" and not wording.is_logged else _plain("counts", "log2")
    if wording.unit and values.maximum > 6.5:
        return [ScaleVerdict("log2", f"log2 {wording.unit}")]
    if values.negatives > 0.1 and values.median < 1:
        return _plain("log-ratio", "log10-ratio", "z-score", "log2")
    if values.minimum > 0 and 0.7 < values.median < 1.4:
        return _plain("ratio", "log2")
    # Base-10 logarithms of intensities stay under 6.
    if values.maximum > 6.5:
        return _plain("log2")
    return _plain("log10", "log2", "tpm") if values.minimum >= 0 else _plain("log2", "log10-ratio", "log-ratio")


def _logged_sequencing(values: _Values, wording: Wording) -> ScaleVerdict | None:
    """The reading of logarithms of counts or abundances, if that is what the values are."""
    floor_share = values.share(values.minimum, values.minimum)
    logarithms = [
        Logarithm(base, offset)
        for base in _LOGARITHMS
        for offset in USUAL_OFFSETS
        if abs(values.minimum - math.log(offset, base)) < min(values.rounding + 1e-3, 0.01)
    ]
    has_floor = bool(logarithms)
    if not has_floor and values.minimum > 0:  # weak genes were filtered out, and all zeros with them
        logarithms = [Logarithm(base, 1) for base in _LOGARITHMS]

    for logarithm in logarithms:
        whole_share = _share_of_whole_numbers(values, logarithm)
        if whole_share > 0.3 and values.complete_sg.size:
            unlogged = _Values(logarithm.undo(values.complete_sg).round())
            if wording.unit or _are_counts(unlogged):
                return ScaleVerdict.of("counts" if whole_share > 0.999 else "estimated counts", logarithm)
    for logarithm in logarithms:
        if np.allclose(np.nansum(logarithm.undo(values.part_sg[:3]), axis=1), 1e6, rtol=0.01):
            return ScaleVerdict.of("CPM" if wording.unit == "CPM" else "TPM", logarithm)

    # Nothing else shows the base. It is 2 unless the values are too small for that.
    if not logarithms or logarithms[0].base != 2 or values.maximum <= 6.5 or values.genes < MIN_GENES_TO_NORMALISE:
        return None
    logarithm = logarithms[0]
    if wording.unit and UNITS[wording.unit] == "tpm":
        return ScaleVerdict.of(wording.unit, logarithm) if has_floor or values.genes > 1000 else None
    if values.complete_sg.size:
        unlogged = _Values(logarithm.undo(values.complete_sg))
        if unlogged.has_unequal_depths and (wording.unit or unlogged.has_poisson_noise):
            return ScaleVerdict.of("estimated counts", logarithm)
    return ScaleVerdict.of("abundance", logarithm) if has_floor and floor_share > 0.05 else None


def _share_of_whole_numbers(values: _Values, logarithm: Logarithm) -> float:
    """The share of the values, beyond chance, that were whole numbers, among those written finely enough to tell."""
    relative_error = values.rounding * math.log(logarithm.base)
    lowest = math.log(logarithm.offset + 0.5, logarithm.base)
    logs = values.between(lowest, math.log(0.1 / relative_error, logarithm.base))
    unlogged = logarithm.undo(logs[:: 1 + len(logs) // 5000])
    tolerance = (unlogged + logarithm.offset) * relative_error
    is_whole = abs(unlogged - np.rint(unlogged)) <= tolerance
    # Round logarithms, such as a floor at 4, are whole numbers' too; so several different ones are asked for.
    if len(np.unique(np.rint(unlogged[is_whole]))) < 8:
        return 0.0
    by_chance = 2 * tolerance.mean()
    return float((is_whole.mean() - by_chance) / (1 - by_chance))


def to_unit(values_sg: np.ndarray, reading: ScaleVerdict) -> list[str]:
    """Undo, in place, what stands between a file's values and counts or abundances. Returns notes on what was done."""
    notes = []
    for values_g in values_sg:
        values_g[np.isinf(values_g)] = np.nan
    if reading.logarithm:
        rounding = _Values(values_sg).rounding * math.log(reading.logarithm.base)
        for values_g in values_sg:
            unlogged_g = reading.logarithm.undo(values_g)
            if reading.scale == "counts":
                is_whole_g = abs(unlogged_g - np.rint(unlogged_g)) <= (unlogged_g + 1) * rounding
                np.rint(unlogged_g, out=unlogged_g, where=is_whole_g | (reading.unit == "counts"))
            values_g[:] = unlogged_g
        stored_as = "were turned back into counts" if reading.scale == "counts" else "are stored as log2(x + 1)"
        notes.append(f"Its values are {reading}, and {stored_as}.")
    if reading.unit == "base-pair sums":
        length = _read_length(values_sg)
        values_sg /= np.float32(length)
        np.rint(values_sg, out=values_sg)
        notes.append(f"Its values are base-pair sums, and were divided by a read length of {length} to give counts.")
    return notes


def _read_length(sums_sg: np.ndarray) -> int:
    """Genes with a single read make its length the commonest small sum."""
    small = _Values(sums_sg).between(20, 320).astype(np.int64)
    genes_by_sum = np.bincount(small, minlength=321)[20:]
    stands_out = genes_by_sum.max() > 5 * (np.median(genes_by_sum) + 2)
    return 20 + int(genes_by_sum.argmax()) if stands_out else USUAL_READ_LENGTH


def to_log2(values_sg: np.ndarray, reading: ScaleVerdict) -> None:
    """Convert in place what ``to_unit`` has left, a sample at a time. Counts are left to ``normalise_counts``."""
    if reading.is_abundance:
        for values_g, factor in zip(values_sg, _composition_factors(values_sg), strict=True):
            np.log2(values_g / np.float32(factor) + 1, out=values_g)
        return
    for values_g in values_sg:
        if reading.scale == "linear":
            np.log2(np.maximum(values_g, INTENSITY_FLOOR), out=values_g)
        elif reading.scale == "ratio":
            np.log2(np.where(values_g > 0, values_g, np.nan), out=values_g)
        elif reading.scale in ("log10", "log10-ratio"):
            values_g *= np.log2(10)


def _composition_factors(abundances_sg: np.ndarray) -> np.ndarray:
    """What to divide each sample by so that the typical gene is level, as TMM finds it. Their geometric mean is 1.

    Only the better expressed half of the genes is used: whether a weak one is seen at all depends on depth.
    """
    factor_s = np.ones(len(abundances_sg))
    total_g = np.nansum(abundances_sg[:: 1 + len(abundances_sg) // 200], axis=0)
    detected = np.flatnonzero(total_g > 0)
    if len(detected) < MIN_GENES_TO_NORMALISE:
        return factor_s
    expressed = detected[total_g[detected] >= np.median(total_g[detected])]
    expressed_sg = abundances_sg.take(expressed[:: 1 + len(expressed) * len(factor_s) // MAX_COPIED_VALUES], axis=1)
    size_s = library_sizes(expressed_sg)
    sequenced = size_s > 0
    level_s = (size_s * tmm_factors(expressed_sg, size_s, weighted=False))[sequenced]
    factor_s[sequenced] = level_s / np.exp(np.log(level_s).mean())
    return factor_s
