"""The sparse factor of ``C = W'W + diag(1 / ratio)``, for ``WIDTH`` features at once.

Nothing here divides by a ratio, so a variance of exactly zero is an ordinary case. For a random column
whose reduced diagonal is ``a``, the pivot is kept as ``shrink = 1 / (1 + ratio a)`` and
``inverse = ratio * shrink``. ``P`` is the REML projection.
"""

from typing import Any, NamedTuple

import numpy as np

from exprlake.stats.jit import kernel, leaf
from exprlake.stats.lanes import WIDTH, add, clear, load, log, splat, store, workspace
from exprlake.stats.mixed.elimination import Elimination
from exprlake.stats.mixed.model import Sums


class Factor(NamedTuple):
    """Workspaces, one lane per feature."""

    feature: np.ndarray
    pattern: np.ndarray
    """Each lane's pattern of gaps, whose rows of ``Sums`` are in ``cross`` and ``usable``."""
    cross: np.ndarray
    usable: np.ndarray
    ratios: np.ndarray
    slots: np.ndarray
    """The factor's entries, laid out as ``Elimination`` describes."""
    shrink: np.ndarray
    inverse: np.ndarray
    """With ``shrink``, each column's pivot, as the module's docstring defines them."""
    scratch: np.ndarray


@kernel
def allocate(plan: Elimination, terms: int) -> Factor:
    """Workspaces for a model with so many random terms."""
    size = len(plan.start) - 1
    return Factor(
        np.full(WIDTH, -1),
        np.full(WIDTH, -1),
        workspace(len(plan.filled)),
        workspace(size - len(plan.term)),
        workspace(terms),
        workspace(len(plan.row)),
        workspace(size),
        workspace(size),
        workspace(size),
    )


@leaf
def factorise(
    plan: Elimination, sums: Sums, features: np.ndarray, ratios: np.ndarray, first: int, factor: Factor
) -> Any:
    """Factor ``C`` for the features from place ``first`` on. Returns ``log det V + log det X'V^-1 X``."""
    has_other_gaps = False
    for lane in range(WIDTH):
        place = min(first + lane, len(features) - 1)
        for k in range(ratios.shape[1]):
            factor.ratios[k, lane] = ratios[place, k]
        factor.feature[lane] = features[place]
        has_other_gaps |= sums.pattern[features[place]] != factor.pattern[lane]
        factor.pattern[lane] = sums.pattern[features[place]]
    if has_other_gaps:
        _gather(sums.cross, factor.pattern, factor.cross)
        _gather(sums.usable, factor.pattern, factor.usable)

    slots = factor.slots
    start = plan.start
    target = plan.target
    random = len(plan.term)
    clear(slots)
    for j in range(len(plan.filled)):
        store(slots, plan.filled[j], load(factor.cross, j))

    log_det = splat(0.0)
    det = splat(1.0)
    step = 0
    for i in range(len(start) - 1):
        if i < random:
            weight = load(factor.ratios, plan.term[i])
            pivot = 1.0 + weight * load(slots, i)
        else:
            weight = load(factor.usable, i - random)
            pivot = (1.0 - weight) + weight * load(slots, i)
        shrink = 1.0 / pivot
        inverse = weight * shrink
        store(factor.shrink, i, shrink)
        store(factor.inverse, i, inverse)
        det *= pivot
        if i % 16 == 15 or i >= random:  # a logarithm per pivot would cost as much as the elimination
            log_det += log(det)
            det = splat(1.0)
        end = np.int64(start[i + 1])
        for a in range(np.int64(start[i]), end):
            multiplier = load(slots, a) * inverse
            for b in range(a, end):
                slot = target[np.uint64(step)]
                store(slots, slot, load(slots, slot) - multiplier * load(slots, b))
                step += 1
    return log_det


@leaf
def forward(plan: Elimination, factor: Factor, z: np.ndarray) -> Any:
    """Forward substitution in place. Returns ``z' C^-1 z`` of the ``z`` that came in."""
    slots = factor.slots
    row = plan.row
    start = plan.start
    total = splat(0.0)
    for i in range(len(start) - 1):
        scaled = load(z, i) * load(factor.inverse, i)
        total += scaled * load(z, i)
        for a in range(np.int64(start[i]), np.int64(start[i + 1])):
            store(z, row[a], load(z, row[a]) - scaled * load(slots, a))
    return total


@leaf
def inner(factor: Factor, a: np.ndarray, b: np.ndarray) -> Any:
    """``a' C^-1 b``, from both after ``forward``."""
    total = splat(0.0)
    for i in range(len(a)):
        total += load(a, i) * load(factor.inverse, i) * load(b, i)
    return total


@leaf
def backward(plan: Elimination, factor: Factor, z: np.ndarray, per_ratio: np.ndarray, norms: np.ndarray) -> None:
    """Finish the solve in place.

    ``per_ratio`` gets each random effect over its ratio (``Z'Py`` when solving for ``W'y``), and ``norms``
    the sum of its squares in each term.
    """
    slots = factor.slots
    row = plan.row
    start = plan.start
    clear(norms)
    for i in range(len(start) - 2, -1, -1):
        rest = load(z, i)
        for a in range(np.int64(start[i]), np.int64(start[i + 1])):
            rest -= load(slots, a) * load(z, row[a])
        store(z, i, rest * load(factor.inverse, i))
        if i < len(plan.term):
            rest *= load(factor.shrink, i)
            store(per_ratio, i, rest)
            add(norms, plan.term[i], rest * rest)


@leaf
def traces(plan: Elimination, factor: Factor, out: np.ndarray) -> None:
    """``tr(Z_k' P Z_k)`` for each term, by Takahashi's recurrence. The selected inverse replaces the factor."""
    slots = factor.slots
    product = factor.scratch
    start = plan.start
    target = plan.target
    clear(out)
    first_step = np.int64(len(target))
    for i in range(len(start) - 2, -1, -1):
        begin = np.int64(start[i])
        length = np.int64(start[i + 1]) - begin
        first_step -= length * (length + 1) // 2
        step = first_step
        for a in range(length):
            store(product, a, 0.0)
        shrink = load(factor.shrink, i)
        inverse = load(factor.inverse, i)
        quadratic = splat(0.0)
        for a in range(length):
            entry = load(slots, begin + a)
            total = load(product, a) + load(slots, target[np.uint64(step)]) * entry
            step += 1
            for b in range(a + 1, length):
                known = load(slots, target[np.uint64(step)])
                total += known * load(slots, begin + b)
                store(product, b, load(product, b) + known * entry)
                step += 1
            quadratic += total * entry
            store(slots, begin + a, 0.0 - inverse * total)
        if i < len(plan.term):
            add(out, plan.term[i], shrink * (load(slots, i) - shrink * quadratic))
        store(slots, i, inverse + inverse * inverse * quadratic)


@leaf
def solve_response(plan: Elimination, sums: Sums, factor: Factor, z: np.ndarray) -> Any:
    """Load the factored features' ``W'y`` into ``z`` and substitute forward. Returns ``y'Py``."""
    _gather(sums.wy, factor.feature, z)
    for lane in range(WIDTH):
        factor.scratch[0, lane] = sums.yy[factor.feature[lane]]
    return load(factor.scratch, 0) - forward(plan, factor, z)


@leaf
def _gather(table: np.ndarray, chosen: np.ndarray, rows: np.ndarray) -> None:
    """Copy each chosen row of ``table`` to its lane."""
    for j in range(len(rows)):
        for lane in range(WIDTH):
            rows[j, lane] = table[np.uint64(chosen[lane]), j]


@leaf
def unload(rows: np.ndarray, out: np.ndarray, first: int) -> None:
    """Copy each lane to its feature's row of ``out``."""
    for lane in range(min(WIDTH, len(out) - first)):
        for j in range(len(rows)):
            out[first + lane, j] = rows[j, lane]
