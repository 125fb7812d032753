"""Correlations from 16-bit integers, which a processor multiplies twice as fast as float32, and adds exactly.

Rounding turns a unit vector by about 1e-5, and its length is restored afterwards. So a correlation is off by about
that much, without bias, and by less as it nears 1.
"""

import math
from typing import Any

import numpy as np
from numba import types

from exprlake.stats.coexpression.scores import REORDER_SUMS
from exprlake.stats.jit import cgutils, cpu_has, intrinsic, ir, kernel, leaf

TILE = 256
"""Genes in a strip. A tile is two strips' pairs."""
ROWS = 4
PANEL = 64 if cpu_has("avx512bw") else 16
"""The sums of a patch of ``ROWS`` by ``PANEL`` pairs stay in registers."""
_FULL_SCALE = 32767


def aligned_zeros(shape: tuple[int, ...], dtype: type = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    spare = np.zeros(size + 64, np.uint8)
    return spare[-spare.ctypes.data % 64 :][:size].view(dtype).reshape(shape)


@kernel(fastmath=REORDER_SUMS)
def quantise(scores_gs: np.ndarray, panels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Pack unit-length scores as panels by sample pairs by genes, two integers to an int32, with 0 for a gap.

    Returns each gene's inverse length, which is NaN if it has no values, and its number of gaps.
    """
    genes = len(panels) * PANEL
    samples = scores_gs.shape[1]
    scale_g = np.full(genes, np.nan, np.float32)
    gaps_g = np.full(genes, samples, np.int32)
    rounded = np.zeros(samples + samples % 2, np.int16)
    paired = rounded.view(np.int32)
    for g in range(len(scores_gs)):
        squares = gaps = np.int32(0)
        for s in range(samples):
            missing = np.isnan(scores_gs[g, s])
            value = np.int32(np.rint(np.float32(0) if missing else scores_gs[g, s] * np.float32(_FULL_SCALE)))
            rounded[s] = value
            squares = np.int32(squares + value * value)
            gaps = np.int32(gaps + missing)
        scale_g[g] = 1 / np.sqrt(squares) if squares else np.nan
        gaps_g[g] = gaps
        for k in range(len(paired)):
            panels[g // PANEL, k, g % PANEL] = paired[k]
    return scale_g, gaps_g


def unpacked(panels: np.ndarray) -> np.ndarray:
    """A strip's integers, as samples by genes."""
    return panels.view(np.int16).reshape(len(panels), -1, PANEL, 2).transpose(1, 3, 0, 2).reshape(-1, TILE)


@leaf
def multiply(left: np.ndarray, scale_a: np.ndarray, right: np.ndarray, scale_b: np.ndarray, r_ab: np.ndarray) -> None:
    """Fill ``r_ab`` with the correlations of two runs of panels."""
    for b in range(0, len(scale_b), PANEL):
        for a in range(0, len(scale_a), ROWS):
            _patch(left[a // PANEL, :, a % PANEL :], scale_a[a:], right[b // PANEL], scale_b[b:], r_ab[a:, b:])


@intrinsic
def _patch(_: Any, left: Any, scale_a: Any, right: Any, scale_b: Any, r_ab: Any) -> Any:
    """``ROWS`` by ``PANEL`` correlations. Loops that Numba vectorises would keep the sums in memory."""
    int32 = ir.IntType(32)
    integers = ir.VectorType(int32, PANEL)
    floats = ir.VectorType(ir.FloatType(), PANEL)

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        left, scale_a, right, scale_b, r_ab = (
            context.make_array(kind)(context, builder, value)
            for kind, value in zip(signature.args, arguments, strict=True)
        )

        def pointer(array: Any, row: Any, column: int, kind: Any) -> Any:
            offset = builder.mul(row, builder.extract_value(array.strides, 0))
            return cgutils.pointer_add(builder, builder.gep(array.data, [int32(column)]), offset, kind.as_pointer())

        def pick(vector: Any, lanes: Any) -> Any:
            return builder.shuffle_vector(vector, vector, integers([int32(lane) for lane in lanes]))

        def spread(value: Any, kind: Any) -> Any:
            return pick(builder.insert_element(kind(ir.Undefined), value, int32(0)), [0] * PANEL)

        def unpaired(vector: Any) -> Any:
            halves = builder.bitcast(vector, ir.VectorType(ir.IntType(16), 2 * PANEL))
            return builder.sext(halves, ir.VectorType(int32, 2 * PANEL))

        sums = [cgutils.alloca_once_value(builder, integers(None)) for _ in range(ROWS)]
        with cgutils.for_range(builder, builder.extract_value(right.shape, 0)) as loop:
            columns = unpaired(builder.load(pointer(right, loop.index, 0, integers), align=4))
            for row, total in enumerate(sums):
                # LLVM knows this pattern as one instruction: multiply, and add neighbours.
                own = unpaired(spread(builder.load(pointer(left, loop.index, row, int32)), integers))
                products = builder.mul(own, columns)
                both = builder.add(*(pick(products, range(first, 2 * PANEL, 2)) for first in (0, 1)))
                builder.store(builder.add(builder.load(total), both), total)
        column_scales = builder.load(builder.bitcast(scale_b.data, floats.as_pointer()), align=4)
        for row, total in enumerate(sums):
            scales = builder.fmul(column_scales, spread(builder.load(builder.gep(scale_a.data, [int32(row)])), floats))
            r = builder.fmul(builder.sitofp(builder.load(total), floats), scales)
            builder.store(r, pointer(r_ab, cgutils.intp_t(row), 0, floats), align=4)

    return types.void(left, scale_a, right, scale_b, r_ab), build
