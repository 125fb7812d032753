"""Correlations over the samples that both genes have, at a cost that grows with the number of gaps.

With 0 in the gaps, products are right already. But each gene loses that part of its length which lies in the other's.
"""

from typing import Any

import numpy as np
from numba import types
from numpy import float32

from exprlake.stats.coexpression.products import TILE, aligned_zeros, unpacked
from exprlake.stats.coexpression.scores import MIN_SHARED
from exprlake.stats.jit import cgutils, intrinsic, ir, leaf

Gaps = tuple[np.ndarray, np.ndarray, np.ndarray]
"""Of a strip of genes: where each one's gaps start in a list, that list of samples, and two planes of terms.

The planes are the squared scores and ones, samples by genes, with 0 for a gap and their totals as a last row.
"""
MIN_KEPT = 0.01
"""If a gene keeps less of its squared length, rounding could spoil the correlation."""


def gaps_of(scores_gs: np.ndarray, panels: np.ndarray, scale_g: np.ndarray) -> Gaps:
    """The ``Gaps`` of one strip. A gene without values lists none, as its correlations are NaN already."""
    genes, samples = scores_gs.shape
    usable_g = ~np.isnan(scale_g)
    gene, sample = np.divmod(np.flatnonzero(np.isnan(scores_gs) & usable_g[:genes, None]), samples)
    starts = gene.searchsorted(np.arange(TILE + 1))
    squares_sg, measured_sg = terms = aligned_zeros((2, samples + 1, TILE))
    np.square(unpacked(panels)[:samples] * scale_g, out=squares_sg[:-1])
    squares_sg[-1] = 1
    measured_sg[:-1] = usable_g
    measured_sg[sample, gene] = 0
    measured_sg[-1] = (samples - np.diff(starts)) * usable_g
    return starts, sample, terms


@leaf
def over_shared_samples(
    left: Gaps, right: Gaps, r_ab: np.ndarray, weights_ab: np.ndarray, work: np.ndarray
) -> np.int32:
    """Correct ``r_ab``, and fill in ``sqrt(n - 3)``. Pairs under ``MIN_KEPT`` are set to infinity, and counted."""
    starts_a, gaps_a, terms_a = left
    starts_b, gaps_b, terms_b = right
    min_shared = float32(min(MIN_SHARED, terms_a.shape[1] - 1))
    kept_ba = work
    left_b = work[TILE]
    right_b = work[TILE + 1]
    for b in range(TILE):
        _total_without(terms_a[0], gaps_b[starts_b[b] : starts_b[b + 1]], kept_ba[b])
    doubtful = np.int32(0)
    for a in range(TILE):
        r_b = r_ab[a]
        shared_b = weights_ab[a]
        gaps = gaps_a[starts_a[a] : starts_a[a + 1]]
        for b in range(TILE):
            left_b[b] = kept_ba[b, a]
        _total_without(terms_b[0], gaps, right_b)
        _total_without(terms_b[1], gaps, shared_b)
        for b in range(len(r_b)):
            enough = shared_b[b] >= min_shared
            faint = min(left_b[b], right_b[b]) < float32(MIN_KEPT)
            r = r_b[b] / np.sqrt(left_b[b] * right_b[b])
            r_b[b] = (float32(np.inf) if faint else r) if enough else float32(np.nan)
            shared_b[b] = np.sqrt(shared_b[b] - float32(3))
            doubtful = np.int32(doubtful + (enough & faint))
    return doubtful


@intrinsic
def _total_without(_: Any, terms: Any, rows: Any, out: Any) -> Any:
    """``out = terms[-1] - terms[rows].sum(axis=0)``, with a whole row of ``TILE`` sums kept in registers."""
    pointer = ir.VectorType(ir.FloatType(), TILE).as_pointer()

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        terms, rows, out = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def row(number: Any) -> Any:
            return builder.load(builder.gep(builder.bitcast(terms.data, pointer), [number]), align=4)

        last = builder.sub(builder.extract_value(terms.shape, 0), cgutils.intp_t(1))
        total = cgutils.alloca_once_value(builder, row(last))
        with cgutils.for_range(builder, rows.nitems) as loop:
            chosen = row(builder.load(builder.gep(rows.data, [loop.index])))
            builder.store(builder.fsub(builder.load(total), chosen), total)
        builder.store(builder.load(total), builder.bitcast(out.data, pointer), align=4)

    return types.void(terms, rows, out), build
