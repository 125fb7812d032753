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
    count, terms, size = len(features), ratios.shape[1], len(plan.start) - 1
    f = allocate(plan, terms)
    z, projected, spread = workspace(size), workspace(size), workspace(terms * size)
    pair, trace, norm, curvature = workspace(2), workspace(terms), workspace(terms), workspace(terms * terms)
    pairs, all_traces, norms = np.empty((count, 2)), np.empty((count, terms)), np.empty((count, terms))
    curvatures = np.empty((count, terms * terms))
    for first in range(0, count, WIDTH):
        store(pair, 0, factorise(plan, sums, features, ratios, first, f))
        if whole:
            store(pair, 1, solve_response(plan, sums, f, z))
            backward(plan, f, z, projected, norm)
            _curvature(plan, f, projected, spread, curvature)
        traces(plan, f, trace)
        unload(pair, pairs, first)
        unload(trace, all_traces, first)
        unload(norm, norms, first)
        unload(curvature, curvatures, first)
    return Surface(pairs[:, 0].copy(), pairs[:, 1].copy(), all_traces, norms, curvatures.reshape(count, terms, terms))


@leaf
def _curvature(plan: Elimination, f: Factor, r: np.ndarray, spread: np.ndarray, out: np.ndarray) -> None:
    """With ``r = Z'Py`` and ``v_k = W'Z_k r_k`` (in ``spread``), this is ``r_k' v_l - v_k' C^-1 v_l``."""
    size, random, terms = len(r), len(plan.term), len(f.ratios)
    clear(spread)
    clear(out)
    for j in range(len(plan.filled)):
        row, column = np.int64(plan.row[plan.filled[j]]), np.int64(plan.column[plan.filled[j]])
        if column < random:
            add(spread, plan.term[column] * size + row, load(f.cross, j) * load(r, column))
        if column < row < random:
            add(spread, plan.term[row] * size + column, load(f.cross, j) * load(r, row))
    for k in range(terms):
        v = spread[k * size : (k + 1) * size]
        for i in range(random):
            if plan.term[i] <= k:
                add(out, k * terms + plan.term[i], load(r, i) * load(v, i))
        add(out, k * terms + k, 0.0 - forward(plan, f, v))
        for other in range(k):
            total = load(out, k * terms + other) - inner(f, v, spread[other * size : (other + 1) * size])
            store(out, k * terms + other, total)
            store(out, other * terms + k, total)


class Contrasts(NamedTuple):
    log_det: np.ndarray
    residual: np.ndarray
    estimate: np.ndarray
    """Features by contrasts."""
    variance: np.ndarray
    """Features by contrasts, in units of the residual variance."""
    variance_slope: np.ndarray
    """Features by terms: the derivative of the first contrast's ``variance``."""


@kernel
def contrasts(
    plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, weights: np.ndarray
) -> Contrasts:
    """Estimate combinations of fixed and random effects, one per row of ``weights``."""
    count, terms, size, wanted = len(features), ratios.shape[1], len(plan.start) - 1, len(weights)
    f = allocate(plan, terms)
    z, c, spare = workspace(size), workspace(size), workspace(size)
    pair, estimate, variance, slope = workspace(2), workspace(wanted), workspace(wanted), workspace(terms)
    pairs, slopes = np.empty((count, 2)), np.empty((count, terms))
    estimates, variances = np.empty((count, wanted)), np.empty((count, wanted))
    for first in range(0, count, WIDTH):
        store(pair, 0, factorise(plan, sums, features, ratios, first, f))
        store(pair, 1, solve_response(plan, sums, f, z))
        for j in range(wanted):
            for i in range(size):
                store(c, i, weights[j, i])
            store(variance, j, forward(plan, f, c))
            store(estimate, j, inner(f, c, z))
            if j == 0:
                backward(plan, f, c, spare, slope)
        unload(pair, pairs, first)
        unload(estimate, estimates, first)
        unload(variance, variances, first)
        unload(slope, slopes, first)
    return Contrasts(pairs[:, 0].copy(), pairs[:, 1].copy(), estimates, variances, slopes)


class Scores(NamedTuple):
    residual: np.ndarray
    score: np.ndarray
    """Features by held-out columns: ``X_t' P y``."""
    slots: np.ndarray
    """Features by the slots asked for, which hold ``X_t' P X_u``."""


@kernel
def scores(
    plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, held_out: int, slots: np.ndarray
) -> Scores:
    """Columns that are never eliminated are left holding their score and information."""
    count, size = len(features), len(plan.start) - 1
    f = allocate(plan, ratios.shape[1])
    z, residual, picked = workspace(size), workspace(1), workspace(len(slots))
    residuals, score, entries = np.empty((count, 1)), np.empty((count, held_out)), np.empty((count, len(slots)))
    for first in range(0, count, WIDTH):
        factorise(plan, sums, features, ratios, first, f)
        store(residual, 0, solve_response(plan, sums, f, z))
        for j in range(len(slots)):
            store(picked, j, load(f.slots, slots[j]))
        unload(residual, residuals, first)
        unload(z[size - held_out :], score, first)
        unload(picked, entries, first)
    return Scores(residuals[:, 0].copy(), score, entries)
