"""The sample-level mixed model of Torrente et al. 2016: variance components, and on request the test itself.

Axes: ``s`` sample, ``g`` feature, ``c`` column of a design, ``k`` variance component.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.differential.cohorts import LEVEL, SIDE, TISSUE, Comparison
from exprlake.analyses.differential.pooled import Estimates, PermutationTest, apply_t_test
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.study_design import stored_libraries
from exprlake.analyses.differential.study_effects import TILE_VALUES, smallest_group
from exprlake.compendium.align import StudyView
from exprlake.compendium.counts import Libraries
from exprlake.compendium.reader import Reader
from exprlake.compendium.summaries import SummaryKind
from exprlake.compendium.tables import BLOCK
from exprlake.errors import InputError, counted
from exprlake.stats import voom
from exprlake.stats.groups import above_whisker, between_group_variance, group_moments
from exprlake.stats.lanes import WIDTH
from exprlake.stats.linear import least_squares
from exprlake.stats.mixed import Design, MixedFit, Shuffle, SignFlip, build_design, fit_mixed, moderated_fit
from exprlake.stats.mixed.design import levels_of
from exprlake.stats.resampling import WHOLE_DRAWS, Permuted

CROSS_VALUES = 2**23
"""How many of the design's cross-products (``W'W`` in ``stats.mixed``) are held at once."""
_COST_OF_A_STEP = 2
"""Of one step of the elimination, over all of a fit's passes, in values passed over."""
_COST_WITH_SATTERTHWAITE = 3
"""Of a fit with Satterthwaite's degrees of freedom, in fits without them."""


def apply_sample_model(
    context: Context[DifferentialSettings], comparison: Comparison, estimates: Estimates, draws: int
) -> PermutationTest | None:
    """Add the model's variances to ``estimates`` and, if it is to decide, put its test in place of the pooled one."""
    settings = context.settings
    aligned = comparison.aligned
    samples = comparison.model_columns().assign(study=aligned.samples["study"])
    design = build_design(samples, comparison.formula, comparison.estimand)
    context.notes += design.dropped
    reader = aligned.reader.feature_major(context.writer, context.lake.executors)
    fitter = _TileFitter(reader, comparison, design, _count_studies(context, comparison), settings, draws)

    label = f"Fitting {counted(len(aligned.features), aligned.level)} on {counted(len(samples), 'sample')}"
    fits = _COST_WITH_SATTERTHWAITE if fitter.satterthwaite else 1
    if isinstance(fitter.test, Shuffle):
        fits += WHOLE_DRAWS
    cost_of_a_feature = fits * (len(samples) + _COST_OF_A_STEP * len(fitter.model.plan.target))
    answers = context.map(fitter, reader.feature_tiles(), label, cost_of_a_feature * len(aligned.features))
    parts = [part for tile in answers for part in tile]
    fitted = pd.concat([part.columns for part in parts], ignore_index=True)
    fit = MixedFit.stack([part.fit for part in parts])

    effects = estimates.effects
    described = ["reml", "singular", "between_group_variance", "distinct_groups"]
    effects[described] = fitted[described]
    effects["variance_outlier"] = above_whisker(fitted["between_group_variance"].to_numpy())
    terms = [*(":".join(term) for term in design.formula.random), "residual"]
    variances_gk = np.column_stack([fit.variances, fit.residual_variance])
    estimates.variances_g |= dict(zip(terms, variances_gk.T, strict=True))
    estimates.facts["formula"] = str(design.formula)
    if not settings.tests_samples:
        return None

    # An array's variances are not on voom's trend, so they cannot share a prior with those of counts.
    is_moderated = sum(len(study.rows) for study in fitter.count_studies) == len(samples)
    if is_moderated:
        fit = moderated_fit(fit, fitted["trend_variance"].to_numpy())
    effects[["estimate", "std_error", "df"]] = np.column_stack([fit.estimate, fit.std_error, fit.df])
    decided = ["samples", "tissues", "status"]
    effects[decided] = fitted[decided]
    effects["leave_one_out_q"] = np.nan
    apply_t_test(effects)
    estimates.facts |= {"method": "sample level", "df": settings.df or "satterthwaite", "moderated": is_moderated}
    _note_what_is_not_modelled(context, comparison)
    blocks = [part.permuted for part in parts if part.permuted]
    if not blocks or not fitter.test:
        return None
    tested = np.flatnonzero(effects["status"] == "ok")
    return PermutationTest(fitter.test_name, tested, Permuted.join(blocks), fitter.test.floor)


def _note_what_is_not_modelled(context: Context[DifferentialSettings], comparison: Comparison) -> None:
    samples = comparison.samples
    if comparison.contrast.is_numeric and samples["study"].nunique() > 1:
        context.notes.append(
            f"The sample-level model gives {comparison.contrast.column} one slope in all studies, so it overstates "
            "the evidence if they differ. The default test allows for that."
        )
    if "patient" in samples and "patient" not in comparison.formula.columns:
        named = samples[samples["patient"].notna()]
        if named.duplicated(["study", "patient", LEVEL]).any():
            context.notes.append("Some patients have several samples on one side: add (1|patient) to --formula.")


class _CountModel(NamedTuple):
    """What voom learns from all of a study's features."""

    expressed_g: np.ndarray
    lowest: float
    highest: float
    root_sd: np.ndarray


_COUNT_MODELS = SummaryKind("voom", _CountModel)


def _learn_counts(view: StudyView, given: tuple[Libraries, np.ndarray, float]) -> _CountModel:
    """The task: filter a study's features, and fit the trend of their variances about the contrast."""
    libraries, design_sc, needed = given
    samples, features = view.reader.shape
    width = max(1, TILE_VALUES // (samples * BLOCK)) * BLOCK
    expressed = []
    means = []
    variances = []
    for first in range(0, features, width):
        log_cpm_sg = libraries.log_cpm(view.reader.read(slice(first, first + width)))
        expressed.append(voom.expressed(log_cpm_sg, libraries.size_s, libraries.factor_s, needed))
        log_cpm_sg = log_cpm_sg.compress(expressed[-1], axis=1)
        means.append(np.nanmean(log_cpm_sg, axis=0))
        variances.append(least_squares(log_cpm_sg, design_sc).residual_variance)
    log_count_g = np.concatenate(means) + voom.log_millions(libraries.effective_size_s).mean()
    return _CountModel(np.concatenate(expressed), *voom.VarianceTrend.fit(log_count_g, np.concatenate(variances)))


@dataclass(frozen=True)
class _CountStudy:
    """One tissue of a study of counts, within the aligned samples."""

    rows: np.ndarray
    libraries: Libraries
    design_sc: np.ndarray
    expressed_g: np.ndarray
    """Over the aligned features."""
    trend: voom.VarianceTrend

    def weigh(self, values_sg: np.ndarray, weights_sg: np.ndarray, features: slice) -> np.ndarray:
        """Put voom's values and weights in this study's rows, with gaps for weakly expressed features.

        A feature's weights average 1 in each study, as an array's do. That takes out the variance which the trend
        expects at a weight of 1, so it is returned, summed over each feature's measured samples.
        """
        log_cpm_sg = self.libraries.log_cpm(values_sg[self.rows])
        log_cpm_sg[:, ~self.expressed_g[features]] = np.nan
        fitted_sg = voom.fitted_values(log_cpm_sg, self.design_sc)
        own_sg = self.trend.weights(fitted_sg, voom.log_millions(self.libraries.effective_size_s))
        values_sg[self.rows] = log_cpm_sg
        mean_weight_g = own_sg.mean(axis=0)
        weights_sg[self.rows] = own_sg / mean_weight_g
        return np.nan_to_num(np.count_nonzero(~np.isnan(log_cpm_sg), axis=0) / mean_weight_g)


def _count_studies(context: Context[DifferentialSettings], comparison: Comparison) -> list[_CountStudy]:
    libraries = stored_libraries(context, comparison.samples)
    if np.isnan(libraries.size_s).all():
        return []
    views = [view for view in comparison.aligned.views(TISSUE) if not np.isnan(libraries.size_s[view.rows[0]])]
    is_slope = comparison.contrast.is_numeric
    all_levels_s = comparison.samples[LEVEL].to_numpy()
    arguments = []
    for view in views:
        level_s = all_levels_s[view.rows]
        columns_sc = level_s[:, None] if is_slope else level_s[:, None] == np.unique(level_s)[1:]
        design_sc = np.column_stack([np.ones(len(level_s)), columns_sc])
        arguments.append((libraries[view.rows], design_sc, smallest_group(level_s, is_slope)))
    models = context.cache.summarise(_COUNT_MODELS, _learn_counts, views, "Weighing counts", arguments).load()

    studies = []
    for view, (own, design_sc, _), model in zip(views, arguments, models, strict=True):
        expressed_g = view.on_common_features(model.expressed_g, False)
        trend = voom.VarianceTrend(model.lowest, model.highest, model.root_sd)
        studies.append(_CountStudy(view.rows, own, design_sc, expressed_g, trend))
    return studies


class _FittedPart(NamedTuple):
    columns: pd.DataFrame
    fit: MixedFit
    permuted: Permuted | None
    """For the features whose status is ``ok``."""


class _TileFitter:
    """The task: fit and test a tile of features. What they share is prepared once, on the driver."""

    def __init__(
        self,
        reader: Reader,
        comparison: Comparison,
        design: Design,
        count_studies: list[_CountStudy],
        settings: DifferentialSettings,
        draws: int,
    ) -> None:
        samples = comparison.samples
        self.reader = reader
        self.model = design.model()
        self.count_studies = count_studies
        self.satterthwaite = settings.tests_samples and settings.df != "residual"

        # Groups are tissues by sides, with the compared sides first.
        tissue_s, tissues = pd.factorize(samples[TISSUE], sort=True)
        sides = pd.Index(dict.fromkeys([*comparison.contrast.sides, *samples[SIDE].unique()]))
        self.group_shape = (len(tissues), len(sides))
        self.compared_sides = len(comparison.contrast.sides)
        self.group_s = tissue_s * len(sides) + sides.get_indexer(pd.Index(samples[SIDE]))
        selected = np.bincount(self.group_s, minlength=len(tissues) * len(sides))
        self.min_tissues = min(settings.min_tissues, int(self._tissues_with_both_sides(selected[:, None])[0]))
        self.test, self.test_name = _permutation_test(design, tissue_s, settings, draws)

    def __call__(self, tile: slice) -> list[_FittedPart]:
        """Fit a tile in parts, as each feature with gaps or weights needs its own cross-products of the design."""
        values_sg = self.reader.read(tile)
        cross_products = len(self.model.plan.filled)
        width = max(WIDTH, CROSS_VALUES // cross_products)
        parts = []
        for first in range(0, values_sg.shape[1], width):
            part_sg = np.ascontiguousarray(values_sg[:, first : first + width])
            features = slice(tile.start + first, tile.start + first + part_sg.shape[1])
            weights_sg = None
            trend_sum_g = np.zeros(part_sg.shape[1])
            if self.count_studies:
                weights_sg = np.ones_like(part_sg)
                for study in self.count_studies:
                    trend_sum_g += study.weigh(part_sg, weights_sg, features)
            parts.append(self._fit(part_sg, weights_sg, trend_sum_g))
        return parts

    def _fit(self, values_sg: np.ndarray, weights_sg: np.ndarray | None, trend_sum_g: np.ndarray) -> _FittedPart:
        sums = self.model.summarise(values_sg, weights_sg=weights_sg)
        fit = fit_mixed(self.model, sums, satterthwaite=self.satterthwaite)
        groups = group_moments(values_sg, self.group_s, self.group_shape[0] * self.group_shape[1])
        tissues_g = self._tissues_with_both_sides(groups.counts)
        status_g = np.where((fit.status == "ok") & (tissues_g < self.min_tissues), "too_few_tissues", fit.status)
        variance_g, distinct_groups_g = between_group_variance(groups)
        samples_g = groups.counts.sum(axis=0)
        columns = pd.DataFrame(
            {
                "reml": fit.reml,
                "singular": pd.Series(fit.singular, dtype="boolean").where(fit.status == "ok"),
                "samples": samples_g,
                "trend_variance": trend_sum_g / np.maximum(samples_g, 1),
                "tissues": tissues_g,
                "between_group_variance": variance_g,
                "distinct_groups": distinct_groups_g,
                "status": status_g,
            }
        )
        is_tested_g = status_g == "ok"
        if not self.test or not is_tested_g.any():
            return _FittedPart(columns, fit, None)
        if not is_tested_g.all():
            values_sg = values_sg.compress(is_tested_g, axis=1)
            weights_sg = None if weights_sg is None else weights_sg.compress(is_tested_g, axis=1)
        return _FittedPart(columns, fit, self.test(values_sg, fit.ratios[is_tested_g], weights_sg))

    def _tissues_with_both_sides(self, counts: np.ndarray) -> np.ndarray:
        """For each feature, from the counts of groups by features."""
        compared = counts.reshape(*self.group_shape, -1)[:, : self.compared_sides]
        return np.asarray(np.count_nonzero(compared.min(axis=1), axis=0))


def _permutation_test(
    design: Design, tissue_s: np.ndarray, settings: DifferentialSettings, draws: int
) -> tuple[SignFlip | Shuffle | None, str]:
    """The test that ``scheme`` asks for, and what to call its draws. There is none without ``draws``."""
    if not draws:
        return None, ""
    if settings.scheme == "shuffle":
        if design.estimand.case is None:
            raise InputError("The shuffle of labels needs a contrast of two levels; use --scheme sign-flip.")
        return Shuffle(design, tissue_s, draws, settings.seed), "shuffles of labels within tissues"

    # The widest replicates there are: tissues, else studies, else the model's own groups.
    units = {"tissues": tissue_s, "studies": levels_of(design.samples, ("study",))}
    for term, level_s in zip(design.formula.random, design.groups, strict=True):
        units[f"levels of {':'.join(term)}"] = level_s
    for name, unit_s in units.items():
        if unit_s.max() > 0:
            return SignFlip(design, unit_s, draws, settings.seed), f"sign flips of whole {name}"
    return Shuffle(design, None, draws, settings.seed), "shuffles of samples"
