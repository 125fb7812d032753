"""How closely scores track a status."""

from collections.abc import Sequence

import numpy as np

from exprlake.stats.centring import row_medians
from exprlake.stats.permutation import spans
from exprlake.stats.ranks import mann_whitney_u

CLEAR_T = 4.0


def tau_and_auc(scores_cs: np.ndarray, status_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each row's Kendall tau-b against a true or false status, and its area under the ROC curve.

    A constant row gets 0 and 0.5.
    """
    wins = mann_whitney_u(scores_cs, status_s)
    ties = (np.unique(row, return_counts=True)[1] for row in scores_cs)
    untied = np.array([(len(status_s) ** 2 - counts @ counts) / 2 for counts in ties])
    pairs = int(status_s.sum()) * int((~status_s).sum())
    return (2 * wins - pairs) / np.sqrt(pairs * np.maximum(untied, 1)), wins / pairs


def level_studies(values_gs: np.ndarray, sizes: Sequence[int], status_s: np.ndarray) -> None:
    """In place, shift each row in each study to the mean of the studies' medians, sparing the subtype's effect.

    A study with more of the subtype has a higher median for a marker, and levelling that would hide part of the
    effect. So the effect, as estimated within studies, is taken out before the medians are found. That is done only
    where it is clear, since to spare a chance difference would strengthen it.

    Parameters
    ----------
    values_gs : (rows, samples)
        With no gaps, and the samples study after study.
    sizes
        How many samples each study has.
    status_s : (samples,)
        True for the subtype.
    """
    studies = spans(sizes)
    centred_s = np.concatenate([status_s[study] - status_s[study].mean() for study in studies]).astype(values_gs.dtype)
    information = centred_s @ centred_s
    effect_g = values_gs @ centred_s / information
    within_g = sum(values_gs[:, study].var(axis=1) * size for study, size in zip(studies, sizes, strict=True))
    residual_variance_g = (within_g - effect_g**2 * information) / max(len(status_s) - len(sizes) - 1, 1)
    is_clear_g = effect_g**2 * information > CLEAR_T**2 * residual_variance_g
    spared_g = np.where(is_clear_g, effect_g, 0)

    medians_dg = np.array([row_medians(values_gs[:, study] - np.outer(spared_g, status_s[study])) for study in studies])
    values_gs += np.repeat(medians_dg.mean(axis=0) - medians_dg, sizes, axis=0).T
