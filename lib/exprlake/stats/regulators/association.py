"""How closely scores track a status."""

from collections.abc import Sequence

import numpy as np

from exprlake.stats.centring import row_medians
from exprlake.stats.permutation import spans
from exprlake.stats.ranks import mann_whitney_u

CLEAR_T = 4.0


def tau_and_auc(scores_ks: np.ndarray, status_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Measure how well each row of scores tells the subtype from the rest.

    Parameters
    ----------
    scores_ks : (clusters, samples)
    status_s : (samples,)
        True for the subtype.

    Returns
    -------
    tau, auc : (clusters,)
        Kendall's tau-b, and the area under the ROC curve. A constant row gets 0 and 0.5.

    Examples
    --------
    >>> tau, auc = tau_and_auc(np.array([[1.0, 3.0, 2.0, 4.0]]), np.array([False, False, True, True]))
    >>> tau.round(2), auc
    (array([0.41]), array([0.75]))
    """
    wins_k = mann_whitney_u(scores_ks, status_s)
    tie_sizes = (np.unique(row, return_counts=True)[1] for row in scores_ks)
    untied_pairs_k = np.array([(len(status_s) ** 2 - sizes @ sizes) / 2 for sizes in tie_sizes])
    mixed_pairs = int(status_s.sum()) * int((~status_s).sum())
    tau_k = (2 * wins_k - mixed_pairs) / np.sqrt(mixed_pairs * np.maximum(untied_pairs_k, 1))
    return tau_k, wins_k / mixed_pairs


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
