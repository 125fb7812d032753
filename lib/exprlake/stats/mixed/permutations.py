"""Permutation tests of a mixed model's estimand: by flipping the signs of whole groups, or by shuffling labels."""

import numpy as np
import pandas as pd

from exprlake.stats.mixed.design import Design, fixed_matrix, levels_of
from exprlake.stats.mixed.fit import fit_mixed
from exprlake.stats.mixed.model import MixedModel, Sums
from exprlake.stats.mixed.passes import scores
from exprlake.stats.mixed.reml import START, optimise
from exprlake.stats.resampling import MAX_UNITS, Permuted, sequential_test, sign_patterns
from exprlake.stats.streams import stream

FITS_AT_ONCE = 2048
MAX_SHUFFLES_AT_ONCE = 64


class SignFlip:
    """The sign-flip score test, after Hemerik, Goeman and Finos (2020).

    ``unit_s`` numbers, from 0, the groups whose signs are flipped. The signs are enumerated where they are no more
    than ``draws``.
    """

    def __init__(self, design: Design, unit_s: np.ndarray, draws: int, seed: int) -> None:
        unit_s = unit_s % MAX_UNITS
        self.units = int(unit_s.max()) + 1
        tested_s = design.fixed_sc[:, -1] - design.fixed_sc[:, -1].mean()
        split_st = np.eye(self.units)[unit_s] * tested_s[:, None]
        self.model = MixedModel(np.column_stack([design.fixed_sc[:, :-1], split_st]), design.groups, self.units)
        self.signs_tp = sign_patterns(self.units, draws, seed)
        self.floor = 1 / (1 + self.signs_tp.shape[1])
        """The smallest p-value that one feature's own draws can give."""

    def __call__(
        self, values_sg: np.ndarray, start_gk: np.ndarray | None = None, weights_sg: np.ndarray | None = None
    ) -> Permuted:
        """Test every feature. ``start_gk`` is a guess at its variance ratios."""
        plan = self.model.plan
        features = np.arange(values_sg.shape[1])
        sums = self.model.summarise(values_sg, weights_sg=weights_sg)
        if start_gk is None:
            start_gk = np.full((len(features), self.model.terms), START)
        ratios_gk = optimise(plan, sums, features, start_gk).ratios

        # The units' columns come last, and their slots hold the lower triangle of their information matrix.
        first_unit = plan.size - self.units
        slots = np.flatnonzero(plan.column >= first_unit)
        row = plan.row[slots] - first_unit
        column = plan.column[slots] - first_unit
        null_fit = scores(plan, sums, features, ratios_gk, self.units, slots)
        score_gt = null_fit.score / np.sqrt(null_fit.residual / sums.freedom[sums.pattern])[:, None]
        information = null_fit.slots * np.where(row == column, 1, 2)

        def statistics(signs_tp: np.ndarray, chosen: np.ndarray) -> np.ndarray:
            variance_gp = information[chosen] @ (signs_tp[row] * signs_tp[column])
            # The floor covers signs under which the nuisance terms absorb the tested column.
            return np.asarray((score_gt[chosen] @ signs_tp) ** 2 / np.maximum(variance_gp, 1e-9))

        def null_statistics(draws: range, chosen: np.ndarray) -> np.ndarray:
            return statistics(self.signs_tp[:, draws.start : draws.stop], chosen)

        observed_g = statistics(np.ones((self.units, 1)), features)[:, 0]
        return sequential_test(observed_g, null_statistics, self.signs_tp.shape[1], 2**18)


class Shuffle:
    """Shuffle the two labels within strata or, with ``stratum_s`` None, shuffle whole samples; and refit each time."""

    def __init__(self, design: Design, stratum_s: np.ndarray | None, draws: int, seed: int) -> None:
        self.draws = draws
        self.seed = seed
        self.stratum_s = stratum_s
        self.floor = 1 / (1 + draws)
        if stratum_s is None:
            self.model = design.model()
            return

        # One model has a cell for every sample under either label, so a relabelling only moves samples.
        estimand = design.estimand
        label_s = design.samples[estimand.column]
        self.is_case_s = (label_s == estimand.case).to_numpy(bool)
        is_control_s = (label_s == estimand.control).to_numpy(bool)
        self.movable = np.flatnonzero(self.is_case_s | is_control_s)
        swapped_s = label_s.mask(self.is_case_s, estimand.control).mask(is_control_s, estimand.case)
        both = pd.concat([design.samples, design.samples.assign(**{estimand.column: swapped_s})])
        groups = [levels_of(both, term) for term in design.formula.random]
        self.model = MixedModel(fixed_matrix(both, design.formula, estimand)[0], groups)

    def cells(self, draw: int | None) -> np.ndarray:
        """Each sample's cell in one draw; None is the true labelling."""
        if self.stratum_s is None:
            generator = stream(self.seed, "shuffle", str(draw))
            return self.model.cell_s if draw is None else generator.permutation(self.model.cell_s)
        own_s, swapped_s = self.model.cell_s.reshape(2, -1)
        return own_s if draw is None else np.where(self.labels(draw) == self.is_case_s, own_s, swapped_s)

    def labels(self, draw: int) -> np.ndarray:
        """Which samples are cases in one draw of the labels."""
        assert self.stratum_s is not None
        stratum = self.stratum_s[self.movable]
        in_order = np.argsort(stratum, kind="stable")
        shuffled = np.argsort(stratum + stream(self.seed, "labels", draw).random(len(stratum)))
        is_case_s = self.is_case_s.copy()
        is_case_s[self.movable[in_order]] = self.is_case_s[self.movable[shuffled]]
        return is_case_s

    def refit(
        self, values_sg: np.ndarray, draws: range, start_gk: np.ndarray | None, weights_sg: np.ndarray | None = None
    ) -> np.ndarray:
        """Squared t of every feature in each draw, as draws by features."""
        sums = Sums.stack([self.model.summarise(values_sg, self.cells(draw), weights_sg) for draw in draws])
        if start_gk is not None:
            start_gk = np.tile(start_gk, (len(draws), 1))
        return fit_mixed(self.model, sums, satterthwaite=False, start=start_gk).t.reshape(len(draws), -1) ** 2

    def __call__(
        self, values_sg: np.ndarray, start_gk: np.ndarray | None = None, weights_sg: np.ndarray | None = None
    ) -> Permuted:
        """Test every feature. ``start_gk`` is a guess at its variance ratios."""
        sums = self.model.summarise(values_sg, self.cells(None), weights_sg)
        observed = fit_mixed(self.model, sums, satterthwaite=False, start=start_gk)
        guess_gk = np.nan_to_num(observed.ratios)

        def null_statistics(draws: range, chosen: np.ndarray) -> np.ndarray:
            is_all = len(chosen) == values_sg.shape[1]
            chosen_sg = values_sg if is_all else values_sg.take(chosen, axis=1)
            chosen_weights_sg = None if weights_sg is None else weights_sg.take(chosen, axis=1)
            parts = [
                self.refit(chosen_sg, draws[first : first + MAX_SHUFFLES_AT_ONCE], guess_gk[chosen], chosen_weights_sg)
                for first in range(0, len(draws), MAX_SHUFFLES_AT_ONCE)
            ]
            return np.vstack(parts).T

        return sequential_test(observed.t**2, null_statistics, self.draws, FITS_AT_ONCE)
