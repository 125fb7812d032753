"""Cox's partial likelihood and its derivatives, for many models that differ in their last column.

Samples are sorted once, latest first, so each risk set's sums are a running total. Models go through
that pass ``WIDTH`` at a time, in SIMD lanes. The axis ``b`` is the batch of models and ``p`` their columns.
"""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from exprlake.errors import InputError
from exprlake.stats.jit import kernel, leaf
from exprlake.stats.lanes import WIDTH, clear, load, log, splat, store, workspace

Ties = Literal["efron", "breslow"]


@dataclass(frozen=True)
class FollowUp:
    """Times and events in the order of the pass. ``order`` gives each one's place among the caller's samples."""

    order: np.ndarray
    time: np.ndarray
    event: np.ndarray
    opens_stratum: np.ndarray
    tied_events: np.ndarray
    """At the last of the events that share a time, how many they are; elsewhere 0."""
    ties: Ties

    @classmethod
    def of(cls, time: ArrayLike, event: ArrayLike, strata: ArrayLike | None = None, ties: Ties = "efron") -> Self:
        """From each sample's time, its event (1, or 0 if censored) and, optionally, its stratum."""
        time = np.asarray(time, dtype=np.float64)
        event = np.asarray(event, dtype=np.float64)
        if not np.isfinite(time).all() or (time < 0).any():
            raise InputError("Survival times must be known and not negative.")
        if not np.isin(event, (0, 1)).all():
            raise InputError("An event must be 1, or 0 for a censored time.")
        if not event.any():
            raise InputError("There are no events, so no hazard can be estimated.")
        stratum = np.zeros(len(time)) if strata is None else np.unique(strata, return_inverse=True)[1]
        order = np.lexsort((event, -time, stratum))
        time = time[order]
        event = event[order] == 1
        opens_stratum = np.diff(stratum[order], prepend=-1) != 0
        firsts = np.flatnonzero(opens_stratum | (np.diff(time, prepend=-1) != 0))
        tied_events = np.zeros(len(time), dtype=np.int64)
        tied_events[np.append(firsts[1:], len(time)) - 1] = np.add.reduceat(event.astype(np.int64), firsts)
        return cls(order, time, event, opens_stratum, tied_events, ties)

    @property
    def events(self) -> int:
        return int(self.event.sum())


class Derivatives(NamedTuple):
    """Each model's log partial likelihood, its gradient, and minus its second derivatives."""

    loglik_b: np.ndarray
    gradient_bp: np.ndarray
    information_bpp: np.ndarray


class Likelihood:
    """Of models with the covariates and one row of scores. Columns are standardised; ``scales_bp`` undoes it."""

    def __init__(self, follow_up: FollowUp, covariates_sp: ArrayLike, scores_bs: ArrayLike) -> None:
        self.follow_up = follow_up
        covariates_ps, scales_p = _standardised(np.transpose(covariates_sp), follow_up.order)
        self.covariates_sp = np.array(covariates_ps.T, order="C")
        self.scores_bs, scales_b = _standardised(scores_bs, follow_up.order)
        self.scales_bp = np.column_stack([np.tile(scales_p, (len(scales_b), 1)), scales_b])

    def at(self, beta_bp: np.ndarray, models: np.ndarray, weight_s: np.ndarray | None = None) -> Derivatives:
        """Evaluate some of the models.

        Parameters
        ----------
        beta_bp : (chosen models, columns)
            Coefficients of the standardised columns.
        models : (chosen models,)
            Each one's row of scores.
        weight_s : (samples,)
            In the order of the pass. It multiplies what each event adds, and must be equal for tied events.
        """
        follow_up = self.follow_up
        count, columns = beta_bp.shape
        derivatives = Derivatives(np.empty(count), np.empty((count, columns)), np.empty((count, columns, columns)))
        weight_s = np.ones(len(follow_up.order)) if weight_s is None else weight_s
        efron = follow_up.ties == "efron"
        risk_sets = follow_up.event, follow_up.opens_stratum, follow_up.tied_events, weight_s, efron
        _evaluate(self.covariates_sp, self.scores_bs, models, np.ascontiguousarray(beta_bp), risk_sets, *derivatives)
        return derivatives


def _standardised(rows: ArrayLike, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rows = np.asarray(rows, dtype=np.float64)
    if rows.ndim != 2 or rows.shape[1] != len(order):
        raise InputError(f"Covariates and scores must be matrices with a value for each of the {len(order)} samples.")
    rows = rows.take(order, axis=1)
    rows -= rows.mean(axis=1, keepdims=True)
    scales = np.sqrt(np.einsum("bs,bs->b", rows, rows) / len(order))
    if not np.isfinite(scales).all():
        raise InputError("Covariates and scores must have no missing or infinite values.")
    scales[scales == 0] = 1
    rows *= 1 / scales[:, None]
    return rows, scales


@kernel(inline="always")
def _exp(x: Any) -> Any:
    """Ten terms at x / 256, squared eight times: good to 1e-13 for |x| < 50, and it stays in the registers."""
    small = x * (1 / 256)
    total = splat(1.0)
    for term in range(10, 0, -1):
        total = 1.0 + small * (1 / term) * total
    for _ in range(8):
        total = total * total
    return total


@kernel
def _evaluate(
    covariates_sp: np.ndarray,
    scores_bs: np.ndarray,
    models: np.ndarray,
    beta_bp: np.ndarray,
    risk_sets: tuple,
    loglik_b: np.ndarray,
    gradient_bp: np.ndarray,
    information_bpp: np.ndarray,
) -> None:
    samples = len(covariates_sp)
    columns = beta_bp.shape[1]
    cells = (columns + 1) * (columns + 2) // 2
    scores = workspace(samples)
    beta = workspace(columns)
    x = workspace(columns + 1)
    at_risk = workspace(cells)
    tied = workspace(cells)
    totals = workspace(cells)
    for first in range(0, len(models), WIDTH):
        lanes = min(WIDTH, len(models) - first)
        for lane in range(lanes):
            model = models[first + lane]
            for s in range(samples):
                scores[s, lane] = scores_bs[model, s]
            for i in range(columns):
                beta[i, lane] = beta_bp[first + lane, i]
        _pass(covariates_sp, scores, beta, risk_sets, x, at_risk, tied, totals)
        for lane in range(lanes):
            b = first + lane
            cell = columns + 1
            loglik_b[b] = totals[0, lane]
            for i in range(columns):
                gradient_bp[b, i] = totals[i + 1, lane]
                for j in range(i, columns):
                    information_bpp[b, i, j] = information_bpp[b, j, i] = totals[cell, lane]
                    cell += 1


@leaf
def _pass(
    covariates_sp: np.ndarray,
    scores: np.ndarray,
    beta: np.ndarray,
    risk_sets: tuple,
    x: np.ndarray,
    at_risk: np.ndarray,
    tied: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Walk the samples once, latest first, and fill in ``totals`` for ``WIDTH`` models.

    ``at_risk`` and ``tied`` sum the upper triangle of ``exp(eta) x x'`` with ``x = (1, columns)``, over the risk set
    and over the events that have yet to enter it. ``totals`` has the same shape: the log-likelihood, the gradient,
    then the information. ``x`` is work space, and also holds each term of the first two on its way there.
    """
    event, opens_stratum, tied_events, weight_s, efron = risk_sets
    columns = len(beta)
    clear(totals)
    for s in range(len(event)):
        if opens_stratum[s]:
            clear(at_risk)
        store(x, 0, 1.0)
        store(x, columns, load(scores, s))
        eta = load(beta, columns - 1) * load(scores, s)
        for i in range(columns - 1):
            store(x, i + 1, covariates_sp[s, i])
            eta += load(beta, i) * covariates_sp[s, i]
        hazard = _exp(eta)
        sums = tied if event[s] else at_risk
        cell = 0
        for i in range(columns + 1):
            weighted = hazard * load(x, i)
            for j in range(i, columns + 1):
                store(sums, cell, load(sums, cell) + weighted * load(x, j))
                cell += 1
        if event[s]:
            store(x, 0, eta)
            for i in range(columns + 1):
                store(totals, i, load(totals, i) + weight_s[s] * load(x, i))

        # Efron's rule lets tied events into the risk set a share at a time; Breslow's all at once.
        for entered in range(tied_events[s]):
            share = 1 / tied_events[s] if efron else 1.0 * (entered == 0)
            for cell in range(len(tied)):
                store(at_risk, cell, load(at_risk, cell) + share * load(tied, cell))
            inverse = 1.0 / load(at_risk, 0)
            cell = columns + 1
            store(x, 0, log(load(at_risk, 0)))
            for i in range(1, columns + 1):
                store(x, i, load(at_risk, i) * inverse)
            for i in range(columns + 1):
                store(totals, i, load(totals, i) - weight_s[s] * load(x, i))
            for i in range(1, columns + 1):
                for j in range(i, columns + 1):
                    covariance = load(at_risk, cell) * inverse - load(x, i) * load(x, j)
                    store(totals, cell, load(totals, cell) + weight_s[s] * covariance)
                    cell += 1
        if tied_events[s]:
            clear(tied)
