"""Describing and checking survival models: curves, concordance, proportional hazards and backward selection."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc

from exprlake.stats.jit import leaf
from exprlake.stats.survival.cox import Z_95, fit_cox, inverted, likelihood_ratio_p
from exprlake.stats.survival.likelihood import FollowUp, Likelihood


def kaplan_meier(time: ArrayLike, event: ArrayLike) -> pd.DataFrame:
    """The survival curve of patients with these times and events (1, or 0 if censored).

    Returns
    -------
    A row for each distinct time, with Greenwood's 95% limits on the log scale, as R's ``survfit`` gives them.
    """
    times, place, leaving = np.unique(np.asarray(time, dtype=np.float64), return_inverse=True, return_counts=True)
    events = np.bincount(place, np.asarray(event, dtype=np.float64), len(times)).astype(np.int64)
    at_risk = np.cumsum(leaving[::-1])[::-1]
    survival = np.cumprod(1 - events / at_risk)
    survivors = np.where(at_risk > events, at_risk - events, np.nan)
    margin = np.exp(Z_95 * np.sqrt(np.cumsum(events / (at_risk * survivors))))
    counts = {"time": times, "at_risk": at_risk, "events": events, "censored": leaving - events}
    limits = {"lower": survival / margin, "upper": np.minimum(survival * margin, 1)}
    return pd.DataFrame(counts | {"survival": survival} | limits)


def concordance(follow_up: FollowUp, risks_bs: np.ndarray) -> np.ndarray:
    """Harrell's C-index of each row of risks, in a cohort of one stratum.

    It is the share of comparable pairs in which the patient who fails first has the higher risk, with equal risks
    counting half. A pair is comparable if one fails while the other is known to go on.

    >>> concordance(FollowUp.of([1, 2, 3], [1, 1, 0]), np.array([[3.0, 1.0, 2.0]])).round(3)
    array([0.667])
    """
    risks_bs = np.ascontiguousarray(np.asarray(risks_bs, np.float64)[:, follow_up.order])
    # In this order the patients who outlast an event come before it and before the events that tie with it.
    failures = np.flatnonzero(follow_up.event)
    failure_times = -follow_up.time[failures]
    outlasting = failures[np.searchsorted(failure_times, failure_times)]
    wins_b = np.zeros(len(risks_bs))
    _count_wins(risks_bs, failures, outlasting, wins_b)
    return wins_b / (outlasting.sum() or np.nan)


@leaf
def _count_wins(risks_bs: np.ndarray, failures: np.ndarray, outlasting: np.ndarray, wins_b: np.ndarray) -> None:
    for b in range(len(risks_bs)):
        halves = np.int64(0)
        for i in range(len(failures)):
            risk = risks_bs[b, failures[i]]
            for other in range(outlasting[i]):
                halves += np.int64(risk > risks_bs[b, other]) + np.int64(risk >= risks_bs[b, other])
        wins_b[b] = halves / 2


def proportional_hazards_p(
    follow_up: FollowUp, covariates_sp: np.ndarray, scores_bs: np.ndarray, reached_bp: np.ndarray, term_p: Sequence[str]
) -> dict[str, np.ndarray]:
    """For each term, the p-value in each model of ``fit_each`` that its effect does not drift with time.

    This is Grambsch and Therneau's score test on the Kaplan-Meier time scale, as in R's ``cox.zph``.

    Parameters
    ----------
    follow_up, covariates_sp, scores_bs
        As given to ``fit_each``.
    reached_bp
        The coefficients that it reached.
    term_p
        Each column's term, with the score's last.
    """
    _, place, leaving = np.unique(follow_up.time, return_inverse=True, return_counts=True)
    surviving = np.cumprod(1 - np.bincount(place, follow_up.event) / np.cumsum(leaving[::-1])[::-1])
    clock_s = 1 - np.append(1, surviving)[place]
    clock_s -= clock_s[follow_up.event].mean()

    likelihood = Likelihood(follow_up, covariates_sp, scores_bs)
    beta_bp = reached_bp * likelihood.scales_bp
    models = np.arange(len(scores_bs))
    plain, timed, squared = (likelihood.at(beta_bp, models, clock_s**power) for power in range(3))
    explained_bpp = timed.information_bpp @ inverted(plain.information_bpp, follow_up.events) @ timed.information_bpp
    remaining_bpp = squared.information_bpp - explained_bpp

    p_values = {}
    for term in dict.fromkeys(term_p):
        columns = np.flatnonzero([name == term for name in term_p])
        drift_bp = timed.gradient_bp[:, columns]
        inverse_bpp = inverted(remaining_bpp[:, columns][:, :, columns], follow_up.events)
        statistic_b = np.einsum("bi,bij,bj->b", drift_bp, inverse_bpp, drift_bp)
        freedom_b = np.count_nonzero(np.einsum("bii->bi", inverse_bpp) > 0, axis=1)
        p_values[term] = np.where(freedom_b > 0, chdtrc(np.maximum(freedom_b, 1), statistic_b), np.nan)
    return p_values


def term_p_values(follow_up: FollowUp, covariates_sp: np.ndarray, term_p: Sequence[str]) -> dict[str, float]:
    """The likelihood-ratio test of leaving out each term, as R's ``drop1``. ``term_p`` names each column's term."""
    whole = fit_cox(follow_up, covariates_sp)
    terms = np.array(term_p, dtype=object)
    without = {term: fit_cox(follow_up, covariates_sp[:, terms != term]) for term in dict.fromkeys(term_p)}
    return {term: float(likelihood_ratio_p(whole, smaller)) for term, smaller in without.items()}


def backward_stepwise(
    follow_up: FollowUp,
    covariates_sp: np.ndarray,
    term_p: Sequence[str],
    p_remove: float = 0.05,
    forced: Collection[str] = (),
) -> np.ndarray:
    """Remove the weakest term again and again while its p-value is above ``p_remove``, sparing the ``forced`` ones.

    Returns
    -------
    Whether each column of ``covariates_sp`` stays.
    """
    terms = np.array(term_p, dtype=object)
    kept_p = np.ones(len(term_p), dtype=bool)
    while True:
        tests = term_p_values(follow_up, covariates_sp[:, kept_p], list(terms[kept_p]))
        # A term that only repeats others has no test, and goes first.
        weak = {term: 2.0 if np.isnan(p) else p for term, p in tests.items() if term not in forced}
        if max(weak.values(), default=0) <= p_remove:
            return kept_p
        kept_p &= terms != max(reversed(weak), key=weak.__getitem__)
