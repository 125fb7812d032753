"""Normalising arrays together: to their mean quantiles, and then transposed into blocks of probe sets."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Self, TypeVar

import numpy as np

from exprlake.cluster.executors import Executors
from exprlake.compendium.scratch import Scratch
from exprlake.stats.arrays.stacks import offsets_of
from exprlake.stats.quantile import QuantileSum, normalize_quantiles, pooled_target, quantile_sum

ARRAYS_AT_ONCE = 32
MAX_QUANTILE_SUMS = 64
BLOCK_VALUES = 2**22
Answer = TypeVar("Answer")


@dataclass(frozen=True)
class Normalised:
    """Log2 values in scratch: a file per run of arrays, with a part per block of sets."""

    scratch: Scratch
    sizes_g: np.ndarray
    blocks: list[slice]
    files: Sequence[str] = ()

    @classmethod
    def of(
        cls, executors: Executors, scratch: Scratch, corrected: Sequence[str], sizes_g: np.ndarray
    ) -> tuple[Self, np.ndarray]:
        """From each array's background-corrected values. Also returns the target."""
        runs = [corrected[rows] for rows in runs_of(len(corrected), ARRAYS_AT_ONCE)]
        # Few sums reach the driver, and how they are grouped depends on the number of arrays alone.
        group_size = max(ARRAYS_AT_ONCE, math.ceil(len(corrected) / MAX_QUANTILE_SUMS))
        groups = [corrected[rows] for rows in runs_of(len(corrected), group_size)]
        target_p = pooled_target(executors.map(partial(_sum, scratch), groups, "Averaging quantiles"))
        block_g = offsets_of(sizes_g)[:-1] * len(corrected) // BLOCK_VALUES
        _, starts = np.unique(block_g, return_index=True)
        blocks = [slice(start, stop) for start, stop in itertools.pairwise([*starts.tolist(), len(sizes_g)])]
        plan = cls(scratch, sizes_g, blocks)
        files = executors.map(partial(plan._normalise, target_p), runs, "Normalising")
        return replace(plan, files=files), target_p

    def map(self, executors: Executors, fit: Callable[[np.ndarray, np.ndarray], Answer], label: str) -> list[Answer]:
        """``fit(y_ps, sizes_g)`` for each block."""
        return executors.map(partial(self._fit, fit), range(len(self.blocks)), label)

    def _normalise(self, target_p: np.ndarray, paths: Sequence[str]) -> str:
        y_sp = np.empty((len(paths), len(target_p)), np.float32)
        offsets = offsets_of(self.sizes_g)
        for row, path in enumerate(paths):
            normalize_quantiles(self.scratch.get(path)[None], target_p, out=y_sp[row : row + 1])
        np.log2(y_sp, out=y_sp)
        return self.scratch.put(y_sp[:, offsets[block.start] : offsets[block.stop]] for block in self.blocks)

    def _fit(self, fit: Callable[[np.ndarray, np.ndarray], Answer], block: int) -> Answer:
        sizes_g = self.sizes_g[self.blocks[block]]
        y_sp = np.vstack([self.scratch.get(path, block).reshape(-1, sizes_g.sum()) for path in self.files])
        return fit(y_sp.T, sizes_g)


def runs_of(count: int, length: int) -> Iterator[slice]:
    """Slices that cover ``count`` items, ``length`` at a time."""
    return (slice(first, first + length) for first in range(0, count, length))


def _sum(scratch: Scratch, paths: Sequence[str]) -> QuantileSum:
    totals = (quantile_sum(scratch.get(path)[None]).total for path in paths)
    return QuantileSum(reduce(np.add, totals), len(paths))
