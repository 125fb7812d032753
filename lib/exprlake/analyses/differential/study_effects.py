"""The effect of every feature in one study: the summary that is cached, pooled, and shown in forest plots.

Axes: ``s`` sample, ``r`` row of the study's model, ``g`` feature of the study's own list.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exprlake.analyses.differential.study_design import StudyDesign, StudyLabels, study_design
from exprlake.compendium.align import StudyView
from exprlake.compendium.counts import Libraries
from exprlake.compendium.summaries import SummaryKind
from exprlake.compendium.tables import BLOCK
from exprlake.errors import InputError
from exprlake.stats import voom
from exprlake.stats.groups import group_moments
from exprlake.stats.linear import LeastSquares, least_squares, moderated, patient_ratios
from exprlake.stats.mixed.design import ConfoundedError, Estimand
from exprlake.stats.moderation import variance_prior
from exprlake.stats.resampling import Permuted, sequential_test
from exprlake.stats.streams import stream

TILE_VALUES = 2**22
MAX_HELD_VALUES = 2**26
"""A larger study is read again for each pass, to keep the task under 1 GB."""
ONE_WAY_SHARE = 0.75
"""If more than this share of a study's features move one way, its sides were most likely normalised apart."""
MIN_FEATURES_TO_CENTRE = 200
"""A smaller panel may well have been chosen for moving one way."""
MIN_FEATURES_TO_RENORMALISE = 20
MAX_TMM_VALUES = 2**22
MIN_TMM_FEATURES = 4000
"""A large study's TMM factors come from every second or third feature, or fewer, but from no fewer than these."""
_NOTHING = np.empty(0, np.float32)


class StudyEffects(NamedTuple):
    """Arrays are over the study's own features, with NaN for no estimate.

    ``df``, ``cases`` and ``controls`` have one element if it holds for all features.
    """

    estimate: np.ndarray = _NOTHING
    std_error: np.ndarray = _NOTHING
    df: np.ndarray = _NOTHING
    cases: np.ndarray = _NOTHING
    controls: np.ndarray = _NOTHING
    case_mean: np.ndarray = _NOTHING
    control_mean: np.ndarray = _NOTHING
    variance: float = np.nan
    """The sampling variance of an effect in units of the residual SD, such as ``1/n1 + 1/n2``."""
    shift: float = np.nan
    centred: bool = False
    model: str = ""
    fault: str = ""
    """Why the study gives no effects, such as ``disease is confounded with batch``."""


STUDY_EFFECTS = SummaryKind("study_effects", StudyEffects)


@dataclass(frozen=True)
class StudyFitter:
    """The task that summarises a study. Its fields are part of the summary's fingerprint."""

    fixed: str
    estimand: Estimand
    keep_shifts: bool

    def __call__(self, view: StudyView, labels: StudyLabels) -> StudyEffects:
        try:
            return self._model(view, labels).effects()
        except ConfoundedError as error:
            return StudyEffects(fault=error.cause)
        except InputError as error:
            raise InputError(f"Study {view.study}: {error}") from None

    def shuffle(self, view: StudyView, labels: StudyLabels, draws: int, seed: int) -> tuple[np.ndarray, Permuted]:
        """The study's features that have an effect, and their test by shuffling labels within patients and blocks."""
        return self._model(view, labels).shuffle(draws, seed)

    def _model(self, view: StudyView, labels: StudyLabels) -> "_StudyModel":
        design = study_design(labels, self.fixed, self.estimand)
        return _StudyModel(view, labels, design, self.estimand.case is None, self.keep_shifts)


class _Tile(NamedTuple):
    features: np.ndarray
    """Its columns, among the study's own features. Those with too few reads are not there."""
    values_rg: np.ndarray


class _StudyModel:
    """One study's values and design, with what is learned from all of its features before any is tested."""

    def __init__(
        self, view: StudyView, labels: StudyLabels, design: StudyDesign, is_slope: bool, keep_shifts: bool
    ) -> None:
        self.view = view
        self.labels = labels
        self.design = design
        self.is_slope = is_slope
        self.keep_shifts = keep_shifts
        self.side_r = _sides(design.level_r, is_slope)
        self._held: list[_Tile] = []
        self._centre_r: np.ndarray | None = None
        self._log_millions_r = np.empty(0)
        self._trend: voom.VarianceTrend | None = None
        self._patient_ratio_g: np.ndarray | None = None

    def effects(self) -> StudyEffects:
        """Fit the study, and lay the results out over all of its features."""
        fit, summary = self._fit()
        result = moderated(fit)
        has_effect_g = ~np.isnan(result.estimate)
        if not has_effect_g.any():
            return StudyEffects(fault="no feature varies")

        def laid_out(values_g: np.ndarray) -> np.ndarray:
            all_g = np.full(self.view.reader.shape[1], np.nan, np.float32)
            all_g[summary.features] = values_g
            return all_g

        def compact(values_g: np.ndarray) -> np.ndarray:
            known = values_g[has_effect_g]
            return known[:1].astype(np.float32) if known.min() == known.max() else laid_out(values_g)

        description = self.design.description + (["voom weights"] if self._trend else [])
        return StudyEffects(
            estimate=laid_out(result.estimate),
            std_error=laid_out(result.std_error),
            df=compact(result.df),
            cases=compact(summary.counts[1]),
            controls=compact(summary.counts[0]),
            case_mean=laid_out(summary.means[1]),
            control_mean=laid_out(summary.means[0]),
            variance=summary.variance,
            shift=summary.shift,
            centred=self._centre_r is not None and self._trend is None,
            model=", ".join(description) or "unpaired",
        )

    def shuffle(self, draws: int, seed: int) -> tuple[np.ndarray, Permuted]:
        """Each draw refits the features with the observed weights and the observed prior."""
        observed, _ = self._fit()
        prior = variance_prior(observed.residual_variance, observed.df)
        in_order_r = np.argsort(self.design.stratum_r, kind="stable")

        def relabelled(draw: int) -> np.ndarray:
            shuffled_r = np.argsort(self.design.stratum_r + stream(seed, "labels", draw).random(len(in_order_r)))
            design_rc = self.design.design_rc.copy()
            design_rc[in_order_r, -1] = design_rc[shuffled_r, -1]
            return design_rc

        def test(tile: _Tile) -> Permuted:
            weights_rg = self._weights(tile)

            def squared_t(designs: list[np.ndarray], chosen: np.ndarray) -> np.ndarray:
                part = _Tile(tile.features[chosen], tile.values_rg.take(chosen, axis=1))
                part_weights_rg = None if weights_rg is None else weights_rg.take(chosen, axis=1)
                fits = [self._final_fit(part, design_rc, part_weights_rg) for design_rc in designs]
                return np.column_stack([moderated(fit, prior).t ** 2 for fit in fits])

            def null_statistics(numbers: range, chosen: np.ndarray) -> np.ndarray:
                return squared_t([relabelled(draw) for draw in numbers], chosen)

            observed_g = squared_t([self.design.design_rc], np.arange(len(tile.features)))[:, 0]
            return sequential_test(observed_g, null_statistics, draws, 2**18)

        tests = [(tile.features, test(tile)) for tile in self._tiles() if len(tile.features)]
        return np.concatenate([features for features, _ in tests]), Permuted.join([each for _, each in tests])

    def _fit(self) -> tuple[LeastSquares, "_FirstPass"]:
        """A plain fit, and then such further passes as centring, counts and incomplete pairs need."""
        design = self.design
        if self.labels.libraries is not None:
            self._normalise_counts(self.labels.libraries)
        first = self._first_pass()
        if self._moves_one_way(first.fit.estimate):
            self._centre_samples()
            first = self._first_pass()._replace(shift=first.shift)

        if self.labels.libraries is not None:
            mean_g = np.nansum(first.means * first.counts, axis=0) / first.counts.sum(axis=0)
            self._trend = voom.VarianceTrend.fit(mean_g + self._log_millions_r.mean(), first.fit.residual_variance)
        is_partly_paired = design.patient_r is not None and design.unpaired_rows > 0
        if not is_partly_paired:
            return (self._weighted_pass(design.patient_r) if self._trend else first.fit), first

        unpaired = self._weighted_pass(None) if self._trend else first.fit
        paired = self._weighted_pass(design.patient_r)
        self._patient_ratio_g = np.zeros(self.view.reader.shape[1])
        self._patient_ratio_g[first.features] = patient_ratios(unpaired, paired)
        fit = self._weighted_pass(design.patient_r)
        # The variance between patients was estimated too, so a pair brings one degree of freedom and not two.
        return fit._replace(df=np.minimum(fit.df, paired.df + design.unpaired_rows)), first

    def _first_pass(self) -> "_FirstPass":
        features = []
        fits = []
        counts = []
        means = []
        for tile in self._tiles():
            moments = group_moments(tile.values_rg, self.side_r, 3)
            features.append(tile.features)
            fits.append(least_squares(tile.values_rg, self.design.design_rc, None, self.design.complete_pairs_r))
            counts.append(moments.counts)
            means.append(moments.means)
        fit = LeastSquares.join(fits)
        # A thousand features give these medians well enough.
        estimable = np.flatnonzero(~np.isnan(fit.estimate))
        if not len(estimable):
            raise ConfoundedError("No feature can be fitted.", "no feature has values, or enough reads, on both sides")
        sampled = estimable[:: 1 + len(estimable) // 1000]
        variance = float(np.median(fit.unscaled_variance[sampled]))
        shift = float(np.median(fit.estimate[sampled]))
        return _FirstPass(np.concatenate(features), fit, np.hstack(counts), np.hstack(means), variance, shift)

    def _weighted_pass(self, patient_r: np.ndarray | None) -> LeastSquares:
        design_rc = self.design.design_rc
        return LeastSquares.join(
            least_squares(tile.values_rg, design_rc, self._weights(tile), patient_r, self._patient_ratios(tile))
            for tile in self._tiles()
        )

    def _final_fit(self, tile: _Tile, design_rc: np.ndarray, weights_rg: np.ndarray | None) -> LeastSquares:
        return least_squares(tile.values_rg, design_rc, weights_rg, self.design.patient_r, self._patient_ratios(tile))

    def _patient_ratios(self, tile: _Tile) -> np.ndarray | None:
        return None if self._patient_ratio_g is None else self._patient_ratio_g[tile.features]

    def _weights(self, tile: _Tile) -> np.ndarray | None:
        if self._trend is None:
            return None
        fitted_rg = voom.fitted_values(tile.values_rg, self.design.design_rc, self.design.complete_pairs_r)
        return self._trend.weights(fitted_rg, self._log_millions_r)

    def _normalise_counts(self, libraries: Libraries) -> None:
        """TMM again, on the samples and features that are tested. Weak features bias it where depths differ."""
        row_s = self.design.row_s
        stored_r = np.bincount(row_s, voom.log_millions(libraries.effective_size_s)) / np.bincount(row_s)
        self._log_millions_r = stored_r
        wanted = max(MAX_TMM_VALUES // len(stored_r), MIN_TMM_FEATURES)
        step = max(1, sum(len(tile.features) for tile in self._tiles()) // wanted)
        log_cpm_rg = np.hstack([tile.values_rg[:, ::step].copy() for tile in self._tiles()])
        if log_cpm_rg.shape[1] < MIN_FEATURES_TO_RENORMALISE:
            return
        is_whole = bool(libraries.whole_s.all()) and len(stored_r) == len(row_s)
        fresh_r = voom.renormalised(log_cpm_rg, stored_r, is_whole)
        # Sizes summed over part of the features are too small by a common factor.
        self._log_millions_r = fresh_r + np.log2(step)
        self._subtract(self._log_millions_r - stored_r)

    def _moves_one_way(self, estimate_g: np.ndarray) -> bool:
        """Whether most effects have one sign. Counts are exempt, since TMM has put their unchanged genes level."""
        up = np.count_nonzero(estimate_g > 1e-9)
        down = np.count_nonzero(estimate_g < -1e-9)
        if self.keep_shifts or self.labels.libraries is not None or up + down < MIN_FEATURES_TO_CENTRE:
            return False
        return bool(max(up, down) > ONE_WAY_SHARE * (up + down))

    def _centre_samples(self) -> None:
        """From now on, take from each row its median deviation from the features' means."""
        deviations = []
        step = 1 + self.view.reader.shape[1] // 2000
        for tile in self._tiles():
            sampled_rg = np.ma.masked_invalid(tile.values_rg[:, ::step])
            deviations.append(sampled_rg - sampled_rg.mean(axis=0))
        self._subtract(np.ma.median(np.ma.hstack(deviations), axis=1).filled(0))

    def _subtract(self, centre_r: np.ndarray) -> None:
        self._centre_r = centre_r.astype(np.float32)
        for tile in self._held:
            np.subtract(tile.values_rg, self._centre_r[:, None], out=tile.values_rg)

    def _tiles(self) -> Iterator[_Tile]:
        """The study's values in runs of whole blocks, which are read once if they fit in memory."""
        samples, features = self.view.reader.shape
        width = max(1, TILE_VALUES // (samples * BLOCK)) * BLOCK
        tiles = (self._read(slice(first, min(first + width, features))) for first in range(0, features, width))
        if self.view.size > MAX_HELD_VALUES:
            return tiles
        self._held = self._held or list(tiles)
        return iter(self._held)

    def _read(self, columns: slice) -> _Tile:
        values_sg = self.view.reader.read(columns)
        features = np.arange(columns.start, columns.stop)
        libraries = self.labels.libraries
        if libraries is not None:
            values_sg = libraries.log_cpm(values_sg)
            needed = smallest_group(self.labels.level_s, self.is_slope)
            is_expressed_g = voom.expressed(values_sg, libraries.size_s, libraries.factor_s, needed)
            features = features[is_expressed_g]
            values_sg = values_sg.compress(is_expressed_g, axis=1)
        if len(self.side_r) < len(values_sg):
            values_sg = group_moments(values_sg, self.design.row_s, len(self.side_r)).means.astype(np.float32)
        if self._centre_r is not None:
            values_sg -= self._centre_r[:, None]
        return _Tile(features, values_sg)


class _FirstPass(NamedTuple):
    """The unweighted fit of a study, with its groups' sizes and means."""

    features: np.ndarray
    fit: LeastSquares
    counts: np.ndarray
    """Controls, cases and other samples, by features."""
    means: np.ndarray
    variance: float
    shift: float


def smallest_group(level_s: np.ndarray, is_slope: bool) -> float:
    """The size of the smallest level or, for a slope, one over the largest leverage, as in ``filterByExpr``."""
    if not is_slope:
        return float(np.unique(level_s, return_counts=True)[1].min())
    squares_s = (level_s - level_s.mean()) ** 2
    return float(1 / (1 / len(level_s) + squares_s.max() / max(squares_s.sum(), 1e-300)))


def _sides(level_r: np.ndarray, is_slope: bool) -> np.ndarray:
    """0 for a control, 1 for a case or any row of a slope, and 2 for another level."""
    return np.ones(len(level_r), int) if is_slope else np.minimum(level_r, 2).astype(int)
