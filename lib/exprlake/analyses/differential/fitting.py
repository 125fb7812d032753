"""The work of one task: fit and test a tile of features."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.differential.cohorts import SIDE, TISSUE, sides_of
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.compendium.reader import Reader
from exprlake.errors import InputError
from exprlake.stats.groups import between_group_variance, group_moments
from exprlake.stats.lanes import WIDTH
from exprlake.stats.mixed import Design, MixedFit, Shuffle, SignFlip, fit_mixed
from exprlake.stats.mixed.design import levels_of
from exprlake.stats.mixed.model import Sums
from exprlake.stats.mixed.null import Permuted

CROSS_VALUES = 2**23
"""How many values of ``W'W`` are held at once."""


class Fitted(NamedTuple):
    effects: pd.DataFrame
    fit: MixedFit
    both_sides_gt: np.ndarray
    permuted: Permuted | None
    """For the features whose status is ``ok``."""


class Fitter:
    """Everything that features share, prepared once on the driver."""

    def __init__(self, reader: Reader, design: Design, settings: DifferentialSettings) -> None:
        samples = design.samples
        self.reader, self.model = reader, design.model()
        self.satterthwaite = settings.df == "satterthwaite"
        tissue_s, self.tissues = pd.factorize(samples[TISSUE], sort=True)
        sides = list(dict.fromkeys([*sides_of(design.contrast), *samples[SIDE]]))
        self.sides, self.compared = len(sides), len(sides_of(design.contrast))
        self.group_s = tissue_s * len(sides) + samples[SIDE].map(sides.index).to_numpy(int)
        selected = np.bincount(self.group_s, minlength=len(self.tissues) * len(sides))
        self.min_tissues = min(settings.min_tissues, int(self._both_sides(selected[:, None]).sum()))
        self.tissue_weights = self._tissue_weights(design, settings.tissue_column)
        self.effect_terms = [k for k, term in enumerate(design.formula.random) if design.contrast.column in term]
        self.test, self.test_name = _permutation_test(design, tissue_s, settings)

    def __call__(self, tile: slice) -> list[Fitted]:
        """In parts, as each feature with gaps of its own needs its own ``W'W``."""
        values_sg, width = self.reader.read(tile), max(WIDTH, CROSS_VALUES // len(self.model.plan.filled))
        parts = np.array_split(values_sg, -(-values_sg.shape[1] // width), axis=1)
        return [self._fit(np.ascontiguousarray(part_sg)) for part_sg in parts]

    def _fit(self, values_sg: np.ndarray) -> Fitted:
        sums = self.model.summarise(values_sg)
        fit = fit_mixed(self.model, sums, satterthwaite=self.satterthwaite, others=self.tissue_weights)
        groups = group_moments(values_sg, self.group_s, len(self.tissues) * self.sides)
        both_sides_gt = self._both_sides(groups.counts).T
        too_few = (fit.status == "ok") & (both_sides_gt.sum(1) < self.min_tissues)
        status = np.where(too_few, "too_few_tissues", fit.status)
        tested = status == "ok"
        variance, distinct_groups = between_group_variance(groups)
        effects = pd.DataFrame(
            {
                **{name: getattr(fit, name) for name in ("estimate", "std_error", "df", "reml")},
                "p_value": np.where(tested, fit.p_value, np.nan),
                "replicates": self._replicates(sums, both_sides_gt),
                "singular": pd.Series(fit.singular, dtype="boolean").where(fit.status == "ok"),
                "samples": groups.counts.sum(0),
                "tissues": both_sides_gt.sum(1),
                "between_group_variance": variance,
                "distinct_groups": distinct_groups,
                "status": status,
            }
        )
        if not self.test or not tested.any():
            return Fitted(effects, fit, both_sides_gt, None)
        values_sg = values_sg if tested.all() else values_sg.compress(tested, axis=1)
        return Fitted(effects, fit, both_sides_gt, self.test(values_sg, fit.ratios[tested]))

    def _replicates(self, sums: Sums, both_sides_gt: np.ndarray) -> np.ndarray | float:
        """Over how many tissues, or else studies, the model lets the effect vary. NaN if it is one effect for all."""
        counts = [self.model.levels_present(sums, term) // 2 for term in self.effect_terms]
        if self.tissue_weights is not None:
            counts.append(both_sides_gt.sum(1))
        return np.maximum(np.min(counts, axis=0), 2) if counts else np.nan

    def _both_sides(self, counts: np.ndarray) -> np.ndarray:
        return counts.reshape(len(self.tissues), self.sides, -1)[:, : self.compared].min(axis=1) > 0

    def _tissue_weights(self, design: Design, tissue_column: str) -> np.ndarray | None:
        """For each tissue, the fixed effect plus its case-by-tissue effect less its control-by-tissue effect."""
        interaction = {tissue_column, design.contrast.column}
        term = next((k for k, columns in enumerate(design.formula.random) if set(columns) == interaction), None)
        if term is None or self.compared != 2:
            return None
        weights = np.zeros((len(self.tissues), self.model.plan.size))
        weights[:, -1] = 1
        for group, level in set(zip(self.group_s, design.groups[term], strict=True)):
            tissue, side = divmod(group, self.sides)
            if side < 2:
                weights[tissue, self.model.random_column(term, level)] = -1 if side else 1
        return weights


def _permutation_test(
    design: Design, tissue_s: np.ndarray, settings: DifferentialSettings
) -> tuple[SignFlip | Shuffle | None, str]:
    draws, seed = settings.permutations, settings.seed
    if not draws:
        return None, ""
    if settings.scheme == "shuffle":
        if design.contrast.case is None:
            raise InputError("The shuffle of labels needs a contrast of two levels; use --scheme sign-flip.")
        return Shuffle(design, tissue_s, draws, seed), "shuffles of labels within tissues"
    # The widest replicates there are: tissues, else studies, else the model's own groups.
    units = {"tissues": tissue_s, "studies": levels_of(design.samples, ("study",))}
    units |= {f"levels of {':'.join(term)}": s for term, s in zip(design.formula.random, design.groups, strict=True)}
    for name, unit_s in units.items():
        if unit_s.max() > 0:
            return SignFlip(design, unit_s, draws, seed), f"sign flips of whole {name}"
    return Shuffle(design, None, draws, seed), "shuffles of samples"
