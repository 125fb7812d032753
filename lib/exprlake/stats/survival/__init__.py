"""Survival analysis: Cox models singly or by the thousand, their reduction and checks, Kaplan-Meier and pooling.

follow_up = FollowUp.of(time, event)
fit = fit_cox(follow_up, covariates_sp)
fits = fit_each(follow_up, covariates_sp, scores_bs)  # the covariates plus one score at a time

Axes: ``s`` sample, ``b`` model of a batch, ``p`` column of a model, ``d`` cohort.
"""

from exprlake.stats.survival.checks import (
    backward_stepwise,
    concordance,
    kaplan_meier,
    proportional_hazards_p,
    term_p_values,
)
from exprlake.stats.survival.cox import CoxFit, fit_cox, fit_each, hazard_ratios, likelihood_ratio_p
from exprlake.stats.survival.likelihood import FollowUp
from exprlake.stats.survival.pooling import Pooled, between_variance, pooled_from_sums, pooling_terms, random_effects

__all__ = [
    "CoxFit",
    "FollowUp",
    "Pooled",
    "backward_stepwise",
    "between_variance",
    "concordance",
    "fit_cox",
    "fit_each",
    "hazard_ratios",
    "kaplan_meier",
    "likelihood_ratio_p",
    "pooled_from_sums",
    "pooling_terms",
    "proportional_hazards_p",
    "random_effects",
    "term_p_values",
]
