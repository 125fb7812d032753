"""Passes over a block of features, each at its own variance ratios."""

from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.lanes import WIDTH, add, clear, load, store, workspace
from exprlake.stats.mixed.elimination import Elimination
from exprlake.stats.mixed.factor import (
    Factor,
    allocate,
    backward,
    factorise,
    forward,
    inner,
    solve_response,
    traces,
    unload,
)
from exprlake.stats.mixed.model import Sums


class Surface(NamedTuple):
    """What the REML criterion and its derivatives are made of. Features are the first axis."""

    log_det: np.ndarray
    residual: np.ndarray
    """``y'Py``."""
    trace: np.ndarray
    """``tr(Z_k' P Z_k)``, the derivative of ``log_det``."""
    norm: np.ndarray
    """``|Z_k' P y|^2``, minus the derivative of ``residual``."""
    curvature: np.ndarray
    """``y'P Z_k Z_k' P Z_l Z_l' P y``, half the second derivative of ``residual``."""


@kernel
def surface(plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, whole: bool) -> Surface:
    """Evaluate at ``ratios``, a row per feature. Unless ``whole``, only ``log_det`` and ``trace``."""
    count, terms = ratios.shape
    size = len(plan.start) - 1
    factor = allocate(plan, terms)
    response = workspace(size)
    projected = workspace(size)
    spread = workspace(terms * size)

    # One block's results, by lane, and those of all features.
    pair = workspace(2)
    trace = workspace(terms)
    norm = workspace(terms)
    curvature = workspace(terms * terms)
    pairs = np.empty((count, 2))
    all_traces = np.empty((count, terms))
    norms = np.empty((count, terms))
    curvatures = np.empty((count, terms * terms))
    for first in range(0, count, WIDTH):
        store(pair, 0, factorise(plan, sums, features, ratios, first, factor))
        if whole:
            store(pair, 1, solve_response(plan, sums, factor, response))
            backward(plan, factor, response, projected, norm)
            _curvature(plan, factor, projected, spread, curvature)
        traces(plan, factor, trace)
        unload(pair, pairs, first)
        unload(trace, all_traces, first)
        unload(norm, norms, first)
        unload(curvature, curvatures, first)
    return Surface(pairs[:, 0].copy(), pairs[:, 1].copy(), all_traces, norms, curvatures.reshape(count, terms, terms))


@leaf
def _curvature(plan: Elimination, factor: Factor, r: np.ndarray, spread: np.ndarray, out: np.ndarray) -> None:
    """With ``r = Z'Py`` and ``v_k = W'Z_k r_k`` (in ``spread``), this is ``r_k' v_l - v_k' C^-1 v_l``."""
    size = len(r)
    random_columns = len(plan.term)
    terms = len(factor.ratios)
    clear(spread)
    clear(out)
    for j in range(len(plan.filled)):
        row = np.int64(plan.row[plan.filled[j]])
        column = np.int64(plan.column[plan.filled[j]])
        if column < random_columns:
            add(spread, plan.term[column] * size + row, load(factor.cross, j) * load(r, column))
        if column < row < random_columns:
            add(spread, plan.term[row] * size + column, load(factor.cross, j) * load(r, row))
    for k in range(terms):
        v = spread[k * size : (k + 1) * size]
        for i in range(random_columns):
            if plan.term[i] <= k:
                add(out, k * terms + plan.term[i], load(r, i) * load(v, i))
        add(out, k * terms + k, 0.0 - forward(plan, factor, v))
        for other in range(k):
            total = load(out, k * terms + other) - inner(factor, v, spread[other * size : (other + 1) * size])
            store(out, k * terms + other, total)
            store(out, other * terms + k, total)


class Coefficient(NamedTuple):
    """The last fixed coefficient of each feature, with what the criterion is made of."""

    log_det: np.ndarray
    residual: np.ndarray
    estimate: np.ndarray
    variance: np.ndarray
    """In units of the residual variance."""
    variance_slope: np.ndarray
    """Features by terms: the derivative of ``variance``."""


@kernel
def last_coefficient(plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray) -> Coefficient:
    """Estimate the last fixed coefficient at ``ratios``, a row per feature."""
    count, terms = ratios.shape
    size = len(plan.start) - 1
    factor = allocate(plan, terms)
    response = workspace(size)
    selector = workspace(size)
    unused = workspace(size)
    scalars = workspace(4)
    slope = workspace(terms)
    all_scalars = np.empty((count, 4))
    slopes = np.empty((count, terms))
    for first in range(0, count, WIDTH):
        store(scalars, 0, factorise(plan, sums, features, ratios, first, factor))
        store(scalars, 1, solve_response(plan, sums, factor, response))
        clear(selector)
        store(selector, size - 1, 1.0)
        store(scalars, 3, forward(plan, factor, selector))
        store(scalars, 2, inner(factor, selector, response))
        backward(plan, factor, selector, unused, slope)
        unload(scalars, all_scalars, first)
        unload(slope, slopes, first)
    columns = all_scalars.T.copy()
    return Coefficient(columns[0], columns[1], columns[2], columns[3], slopes)


class Scores(NamedTuple):
    """Each feature's null fit: its residual ``y'Py``, and the score and information of the held-out columns."""

    residual: np.ndarray
    score: np.ndarray
    """Features by held-out columns: ``X_t' P y``."""
    slots: np.ndarray
    """Features by the slots asked for, which hold ``X_t' P X_u``."""


@kernel
def scores(
    plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, held_out: int, slots: np.ndarray
) -> Scores:
    """Compute the score statistics of the last ``held_out`` columns at ``ratios``, a row per feature.

    Those columns are never eliminated, so the factor is left holding their score and information.
    """
    count = len(features)
    size = len(plan.start) - 1
    factor = allocate(plan, ratios.shape[1])
    response = workspace(size)
    residual = workspace(1)
    picked = workspace(len(slots))
    residuals = np.empty((count, 1))
    score = np.empty((count, held_out))
    entries = np.empty((count, len(slots)))
    for first in range(0, count, WIDTH):
        factorise(plan, sums, features, ratios, first, factor)
        store(residual, 0, solve_response(plan, sums, factor, response))
        for j in range(len(slots)):
            store(picked, j, load(factor.slots, slots[j]))
        unload(residual, residuals, first)
        unload(response[size - held_out :], score, first)
        unload(picked, entries, first)
    return Scores(residuals[:, 0].copy(), score, entries)
