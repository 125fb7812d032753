"""From the studies' effects to one row for each feature: its pooled estimate, and the default test.

Axes: ``d`` study within a tissue, ``t`` tissue, ``g`` feature.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import special

from exprlake.analyses.context import Context
from exprlake.analyses.differential.settings import DifferentialSettings
from exprlake.analyses.differential.studies import ObservedEffects
from exprlake.stats.fdr import benjamini_hochberg, plug_in_fdr, safe_null_share
from exprlake.stats.pooling import pooled_test
from exprlake.stats.random_effects import prediction_margin, random_effects
from exprlake.stats.resampling import Permuted, flip_scores

MIN_STUDIES_TO_PREDICT = 3
OPPOSED_CORRELATION = -0.1
"""A study with clear effects is flagged if their correlation with the others' is below this."""


class PermutationTest(NamedTuple):
    """The outcome of a permutation test, by sign flips or by shuffles of labels."""

    name: str
    """What a draw is, such as ``sign flips of whole tissues``."""
    features: np.ndarray
    """The features that ``permuted`` is about."""
    permuted: Permuted
    floor: float
    """The smallest p-value that a feature's own draws can give."""


@dataclass
class Estimates:
    """The tables of a run as they are filled in. ``effects`` has a row for each aligned feature, in their order."""

    effects: pd.DataFrame
    tissues: dict[str, Any]
    """The columns of ``differential_tissues``."""
    variances_g: dict[str, np.ndarray]
    """Each feature's variance components, by the name of their term."""
    agreement: pd.DataFrame
    facts: dict[str, Any] = field(default_factory=dict)


def pool_estimates(observed: ObservedEffects, features: pa.Array, settings: DifferentialSettings) -> Estimates:
    """Pool the log2 effects by random effects within each tissue, and then over tissues.

    Parameters
    ----------
    observed
        The effects and their standard errors, studies by features, with each tissue's studies adjacent.
    features
        The names of the aligned features.
    settings
        Gives ``min_tissues`` and ``min_studies``, which are lowered if no feature has so many.

    Returns
    -------
    The estimates, with a ``status`` of ``ok`` for the features that can be tested. The p-values and the studies'
    agreement are left for ``apply_default_test``.
    """
    rows_of_tissue = observed.studies.groupby("tissue", sort=False).indices
    spans = [slice(rows[0], rows[-1] + 1) for rows in rows_of_tissue.values()]
    within = [random_effects(observed.estimate_dg[span], observed.std_error_dg[span]) for span in spans]
    estimate_tg, std_error_tg, variance_tg, _, studies_tg = map(np.stack, zip(*within, strict=True))
    over_tissues = random_effects(estimate_tg, std_error_tg)
    over_studies = within[0] if len(within) == 1 else random_effects(observed.estimate_dg, observed.std_error_dg)

    studies_g = over_studies.studies
    tissues_g = over_tissues.studies
    min_tissues = min(settings.min_tissues, tissues_g.max())
    min_studies = min(settings.min_studies, studies_g[tissues_g >= min_tissues].max())
    faults = {
        "not_estimable": studies_g == 0,
        "too_few_tissues": tissues_g < min_tissues,
        "too_few_studies": studies_g < min_studies,
    }
    margin_g = prediction_margin(over_tissues.std_error, over_studies.between_variance, studies_g)
    margin_g[studies_g < MIN_STUDIES_TO_PREDICT] = np.nan
    effects = pd.DataFrame(
        {
            "estimate": over_tissues.estimate,
            "std_error": over_tissues.std_error,
            "studies": studies_g,
            "tissues": tissues_g,
            "samples": observed.samples_g,
            "mean_expression": observed.mean_expression_g,
            "i2": over_studies.i_squared,
            "prediction_low": over_tissues.estimate - margin_g,
            "prediction_high": over_tissues.estimate + margin_g,
            "status": np.select(list(faults.values()), list(faults), "ok"),
        }
    )

    feature, tissue = np.nonzero(studies_tg.T)
    tissues = {
        "feature": features.take(feature),
        "tissue": pa.array(list(rows_of_tissue)).take(tissue),
        "estimate": estimate_tg[tissue, feature],
        "std_error": std_error_tg[tissue, feature],
        "studies": studies_tg[tissue, feature],
    }

    # The variance between studies is the mean of the tissues', weighted by their degrees of freedom.
    df_tg = np.maximum(studies_tg - 1, 0)
    with np.errstate(invalid="ignore"):
        between_studies_g = np.nansum(variance_tg * df_tg, axis=0) / df_tg.sum(axis=0)
    variances_g = {"effect between tissues": over_tissues.between_variance, "effect between studies": between_studies_g}
    agreement = observed.studies.assign(scale=np.nan, agreement=np.nan, opposed=False)
    facts = {"min_tissues": int(min_tissues), "min_studies": int(min_studies)}
    return Estimates(effects, tissues, variances_g, agreement, facts)


def apply_default_test(
    context: Context[DifferentialSettings], observed: ObservedEffects, estimates: Estimates, draws: int
) -> PermutationTest | None:
    """Fill in the p-values and q-values: the pooled test's or, for a single study, the moderated t test's."""
    if len(observed.views) == 1:
        return _test_one_study(context, observed, estimates, draws)

    effects = estimates.effects
    tested = np.flatnonzero(effects["status"] == "ok")
    tissue_d = observed.studies["tissue"].factorize()[0]
    variance_d = observed.studies["variance"].to_numpy(float)
    standardised_dg = observed.standardised_dg
    if len(tested) < len(effects):
        standardised_dg = standardised_dg.take(tested, axis=1)
    test = pooled_test(standardised_dg, variance_d, tissue_d)

    null_share = safe_null_share(test.p_value_g)
    effects.loc[tested, "statistic"] = test.statistic_g
    effects.loc[tested, "p_value"] = test.p_value_g
    effects.loc[tested, "q_value"] = null_share * benjamini_hochberg(test.p_value_g)
    effects.loc[tested, "leave_one_out_q"] = null_share * benjamini_hochberg(test.leave_one_out_p_g)
    effects.loc[effects["studies"] < 2, "leave_one_out_q"] = np.nan
    estimates.facts |= {"method": "pooled", "null_share": null_share}

    is_opposed_d = (test.agreement_d < OPPOSED_CORRELATION) & (test.scale_d**2 > variance_d)
    estimates.agreement = observed.studies.assign(scale=test.scale_d, agreement=test.agreement_d, opposed=is_opposed_d)
    if not draws:
        return None
    name = f"sign flips of whole {'tissues' if tissue_d.max() > 0 else 'studies'}"
    return PermutationTest(name, tested, *flip_scores(test.scores_gt, draws, context.settings.seed))


def _test_one_study(
    context: Context[DifferentialSettings], observed: ObservedEffects, estimates: Estimates, draws: int
) -> PermutationTest | None:
    effects = estimates.effects
    effects["df"] = observed.first_df_g
    apply_t_test(effects)
    estimates.facts["method"] = "one study"
    if not draws:
        return None

    view = observed.views[0]
    fitter = observed.fitter
    seed = context.settings.seed
    task = (view, observed.labels[0])
    answers = context.map(lambda task: fitter.shuffle(*task, draws, seed), [task], "Shuffling labels", view.size)
    own_features, permuted = answers[0]
    common_of_own = np.empty(view.reader.shape[1], int)
    common_of_own[view.positions[view.positions >= 0]] = np.flatnonzero(view.positions >= 0)
    return PermutationTest("shuffles of labels", common_of_own[own_features], permuted, 1 / (1 + draws))


def apply_t_test(effects: pd.DataFrame) -> None:
    """Fill in the test of ``estimate`` over ``std_error`` on ``df``, for the features whose status is ``ok``."""
    t_g = (effects["estimate"] / effects["std_error"]).where(effects["status"] == "ok").to_numpy()
    p_value_g = np.maximum(2 * special.stdtr(effects["df"].to_numpy(float), -np.abs(t_g)), 1e-300)
    effects["p_value"] = p_value_g
    effects["q_value"] = benjamini_hochberg(p_value_g)
    effects["statistic"] = -np.sign(t_g) * special.ndtri(p_value_g / 2)


def add_permutation_test(estimates: Estimates, test: PermutationTest, fdr: float) -> None:
    """Fill in the permutation columns, and the facts about the test as a whole."""
    effects = estimates.effects
    permuted = test.permuted
    pooled_p_g = permuted.pooled_p(permuted.observed)
    columns = pd.DataFrame(
        {"permutation_p": permuted.p_value, "pooled_p": pooled_p_g, "draws": permuted.draws}, index=test.features
    )
    effects[list(columns)] = columns.reindex(effects.index).where(effects["status"] == "ok", axis=0)
    effects["permutation_q"] = benjamini_hochberg(effects["permutation_p"])

    # The pooled null's p-values are uniform but for ties, so its quantiles come from its histogram.
    counts = permuted.histogram[::-1]
    tail = np.cumsum(counts[counts > 0]) / max(counts.sum(), 1)
    shares = np.geomspace(1 / len(pooled_p_g), 1, 200)
    estimates.facts |= {
        "test": test.name,
        "draws": int(permuted.draws.max()),
        "floor": test.floor,
        "plug_in_fdr": plug_in_fdr(pooled_p_g, permuted.pooled_p(permuted.whole_gp), fdr),
        "pooled_calls": int(np.sum(benjamini_hochberg(pooled_p_g) <= fdr)),
        "relabelled_shares": shares,
        "relabelled_quantiles": np.append(tail, 1.0)[np.searchsorted(tail, shares)],
    }


def ranked(effects: pd.DataFrame, settings: DifferentialSettings) -> pd.DataFrame:
    """The features best first, with ``significant`` and ``rank``."""
    deciding_q = "permutation_q" if settings.call_by == "permutation" else "q_value"
    effects = effects.assign(significant=effects[deciding_q] <= settings.fdr)
    keys = (-effects["estimate"].abs().fillna(0), effects["p_value"].fillna(2), ~effects["significant"])
    effects = effects.iloc[np.lexsort(keys)]  # the last key sorts first
    return effects.assign(rank=np.where(effects["status"] == "ok", np.arange(1, len(effects) + 1), np.nan))
