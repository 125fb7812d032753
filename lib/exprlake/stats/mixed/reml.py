"""Finding each feature's REML variance ratios, by Newton's method with the ratios kept from going below zero.

When terms rest on few groups, two of them can each explain the same differences (a tissue that two
studies measured, say), and the criterion has an optimum for either reading. About one gene in 25 of a
32-study compendium is like that. With many groups the readings merge, and one descent is enough.
"""

import itertools
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.mixed.elimination import Elimination
from exprlake.stats.mixed.model import Sums
from exprlake.stats.mixed.passes import Surface, surface

START = 0.5
"""The ratio from which a descent starts."""
MAX_RATIO = 1e9
TOLERANCE = 1e-6
"""Of the criterion. The step that promises less is still taken, so the error left is far smaller."""
EXACT_FROM_PASS = 7
MAX_PASSES = 100
NEAR = 0.02
"""A restart this close to the known optimum, in units of the criterion, is heading for it."""
FEW_GROUPS = 30
WEAK_Z = 1.5
"""A ratio under this many standard errors is not clearly above zero."""
CORNER = 5.0
"""The ratio of the terms that a restart switches on."""
RIDGE = 1e-8


class Optimum(NamedTuple):
    """Where each feature's descent ended."""

    ratios: np.ndarray
    criterion: np.ndarray
    converged: np.ndarray
    trace: np.ndarray
    information: np.ndarray
    """Features by terms by terms: about the expected second derivatives of the criterion."""


def criterion(log_det: np.ndarray, residual: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Minus twice the restricted log-likelihood, with the residual variance profiled out, as in lme4."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return log_det + freedom * (1 + np.log(2 * np.pi * residual / freedom))


def optimise(
    plan: Elimination, sums: Sums, features: np.ndarray, start: np.ndarray, known: Optimum | None = None
) -> Optimum:
    """Projected Newton from ``start`` (features by terms). Features leave the block as they converge.

    A feature that is heading for its ``known`` optimum is given up, as not converged.
    """
    count, terms = start.shape
    freedom = sums.freedom[sums.pattern[features]]
    best = start.copy()
    trial = start.copy()
    lowest = np.full(count, np.inf)
    trace = np.zeros((count, terms))
    information = np.zeros((count, terms, terms))
    converged = np.full(count, terms == 0)
    active = np.flatnonzero(~converged)
    for number in range(MAX_PASSES):
        if not len(active):
            break
        at = surface(plan, sums, features[active], trial[active], True)
        if number == 0:
            # Where the fixed effects absorb a term the criterion ignores it, but a standard error would not.
            absorbed = at.trace < 1e-9 * freedom[:, None]
            trial[absorbed] = 0
        value = criterion(at.log_det, at.residual, freedom[active])
        better = np.isfinite(value) & (value <= lowest[active] + 1e-9)

        worse = active[~better]
        trial[worse] = best[worse] + (trial[worse] - best[worse]) / 3
        moved = active[better]
        best[moved] = trial[moved]
        lowest[moved] = value[better]

        at = Surface(*(part[better] for part in at))
        pull = at.norm * (freedom[moved] / at.residual)[:, None]
        if number < EXACT_FROM_PASS:
            hessian = _scoring_matrix(at, pull, freedom[moved])
        else:
            hessian = _positive(exact_hessian(plan, sums, features[moved], best[moved], at))
        hessian *= ~absorbed[moved, :, None] & ~absorbed[moved, None, :]
        trace[moved] = at.trace
        information[moved] = hessian
        gradient = at.trace - pull
        step = bounded_steps(gradient, hessian, best[moved])
        trial[moved] = np.clip(best[moved] + step, 0, MAX_RATIO)

        finished = moved[-np.einsum("gk,gk->g", gradient, trial[moved] - best[moved]) < TOLERANCE]
        best[finished] = trial[finished]
        converged[finished] = True
        active = active[~converged[active] & np.isfinite(lowest[active])]
        if known is not None:
            gap = trial[active] - known.ratios[active]
            near = np.einsum("gk,gkl,gl->g", gap, known.information[active], gap) < NEAR
            active = active[~near | (lowest[active] < known.criterion[active])]
    return Optimum(best, lowest, converged, trace, information)


def exact_hessian(plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, at: Surface) -> np.ndarray:
    """The criterion's second derivatives. Only the traces' slopes are taken by finite differences."""
    freedom = sums.freedom[sums.pattern[features]]
    slopes = np.empty(at.curvature.shape)
    for k in range(ratios.shape[1]):
        # A trace changes on the scale of the ratio plus one over the size of a group.
        delta = 1e-5 * (ratios[:, k] + 1 / np.maximum(at.trace[:, k], 1e-2))
        nudged = ratios.copy()
        nudged[:, k] += delta
        slopes[:, k] = (surface(plan, sums, features, nudged, False).trace - at.trace) / delta[:, None]
    share = at.norm / at.residual[:, None]
    from_residual = 2 * at.curvature / at.residual[:, None, None] - _outer(share)
    return (slopes + slopes.transpose(0, 2, 1)) / 2 + freedom[:, None, None] * from_residual


def scaled_eigen(hessian: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Eigenvalues and vectors after scaling to a unit diagonal, and the scale."""
    scale = np.sqrt(np.abs(np.einsum("gkk->gk", hessian)))
    scale[scale == 0] = 1
    values, vectors = np.linalg.eigh(np.nan_to_num(hessian / _outer(scale)))
    return values, vectors, scale


def _scoring_matrix(at: Surface, pull: np.ndarray, freedom: np.ndarray) -> np.ndarray:
    """Average information, rescaled towards expected information: a balanced design then takes one step."""
    share = at.norm / at.residual[:, None]
    average = freedom[:, None, None] * (at.curvature / at.residual[:, None, None] - _outer(share))
    return average * _outer(np.sqrt(np.abs(at.trace) / np.maximum(pull, 1e-200)))


def _positive(hessian: np.ndarray) -> np.ndarray:
    values, vectors, scale = scaled_eigen(hessian)
    return np.einsum("gik,gk,gjk->gij", vectors, np.maximum(np.abs(values), 1e-6), vectors) * _outer(scale)


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows[:, :, None] * rows[:, None, :]


def global_optimum(plan: Elimination, sums: Sums, features: np.ndarray, terms: int) -> Optimum:
    """Descend from one start and, for the features whose criterion may have a better optimum, from several more."""
    best = optimise(plan, sums, features, np.full((len(features), terms), START))
    if not terms:
        return best
    doubtful = np.flatnonzero(_doubtful(best))
    if not len(doubtful):
        return best
    starts = _starts(best.ratios[doubtful])
    repeated = np.repeat(doubtful, len(starts))  # neighbours share their gaps, which spares loading them
    others = optimise(
        plan,
        sums,
        features[repeated],
        np.stack(starts, axis=1).reshape(-1, terms),
        Optimum(*(part[repeated] for part in best)),
    )
    reached = np.where(others.converged, others.criterion, np.inf).reshape(len(doubtful), -1)
    wins = np.flatnonzero(reached.min(axis=1) < best.criterion[doubtful] - 1e-5)
    for ours, theirs in zip(best, others, strict=True):
        ours[doubtful[wins]] = theirs[wins * len(starts) + reached.argmin(axis=1)[wins]]
    return best


def _doubtful(optimum: Optimum) -> np.ndarray:
    """Features with a variance that is not clearly above zero, and most terms on few effective groups."""
    values, vectors, scale = scaled_eigen(optimum.information)
    groups = (optimum.trace / scale) ** 2
    variance = 2 * np.einsum("gkj,gj->gk", vectors**2, 1 / np.maximum(values, 1e-9)) / scale**2
    weak = (optimum.ratios**2 < WEAK_Z**2 * variance).any(axis=1)
    return ~optimum.converged | (weak & (np.median(groups, axis=1) < FEW_GROUPS))


def _starts(ratios: np.ndarray) -> list[np.ndarray]:
    """The optimum with each term switched off or on, one exchange, then corners where few terms are on or off."""
    count, terms = ratios.shape
    switched = np.where(ratios > 0, 0, 1 + ratios.sum(axis=1, keepdims=True))
    starts = [np.where(np.arange(terms) == k, switched, ratios) for k in range(terms)]
    starts.append(_exchanged(ratios))
    for size in sorted({0, 1, 2, terms - 1}):
        for chosen in itertools.combinations(range(terms), size):
            starts.append(np.tile(CORNER * np.isin(np.arange(terms), chosen), (count, 1)))
    return starts


def _exchanged(ratios: np.ndarray) -> np.ndarray:
    """The smallest positive ratio handed to the terms at zero, which may explain the same differences."""
    smallest = np.where(ratios > 0, ratios, ratios.max(axis=1, keepdims=True)).min(axis=1, keepdims=True)
    return np.select([ratios == 0, ratios == smallest], [smallest, 0.0], ratios)


@kernel
def bounded_steps(gradients: np.ndarray, hessians: np.ndarray, ratios: np.ndarray) -> np.ndarray:
    """Per feature, the ``d`` that minimises ``g'd + d'Hd / 2`` subject to ``ratios + d >= 0``.

    An active-set method: clipping a free step instead can point uphill, and stalls.
    """
    count, terms = ratios.shape
    steps = np.zeros((count, terms))
    free = np.empty(terms, dtype=np.bool_)
    system = np.empty((terms, terms + 1))
    for i in range(count):
        gradient = gradients[i]
        hessian = hessians[i]
        ratio = ratios[i]
        step = steps[i]
        for k in range(terms):
            free[k] = ratio[k] > 0 and hessian[k, k] > 0
        for _ in range(4 * terms + 4):
            _solve_free(gradient, hessian, step, free, system)

            # Move as far as the first ratio that would turn negative allows, and hold that one at zero.
            reach = 1.0
            blocking = -1
            for k in range(terms):
                if free[k] and ratio[k] + step[k] + reach * system[k, terms] < 0:
                    reach = -(ratio[k] + step[k]) / system[k, terms]
                    blocking = k
            for k in range(terms):
                step[k] += reach * system[k, terms]
            if blocking >= 0:
                step[blocking] = -ratio[blocking]
                free[blocking] = False
                continue

            # Release the held ratio that most wants to rise.
            steepest = -1e-7
            released = -1
            for k in range(terms):
                if not free[k] and hessian[k, k] > 0:
                    slope = _slope(gradient, hessian, step, k) / np.sqrt(hessian[k, k])
                    if slope < steepest:
                        steepest = slope
                        released = k
            if released < 0:
                break
            free[released] = True
    return steps


@leaf
def _slope(gradient: np.ndarray, hessian: np.ndarray, step: np.ndarray, k: int) -> float:
    slope = gradient[k]
    for j in range(len(step)):
        slope += hessian[k, j] * step[j]
    return slope


@leaf
def _solve_free(
    gradient: np.ndarray, hessian: np.ndarray, step: np.ndarray, free: np.ndarray, system: np.ndarray
) -> None:
    """Leave in the last column of ``system`` the Newton move of the free ratios, by Gauss-Jordan."""
    terms = len(step)
    for k in range(terms):
        for j in range(terms):
            system[k, j] = hessian[k, j] if free[k] and free[j] else 0.0
        # The ridge keeps terms that a feature's samples cannot tell apart from making this singular.
        system[k, k] = hessian[k, k] * (1 + RIDGE) if free[k] else 1.0
        system[k, terms] = -_slope(gradient, hessian, step, k) if free[k] else 0.0
    for k in range(terms):
        for j in range(terms):
            if j != k:
                multiplier = system[j, k] / system[k, k]
                for column in range(k, terms + 1):
                    system[j, column] -= multiplier * system[k, column]
    for k in range(terms):
        system[k, terms] /= system[k, k]
