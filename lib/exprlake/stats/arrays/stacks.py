"""Probe sets of equal size, stacked so that one NumPy call serves many."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

VALUES_AT_ONCE = 2**16
"""Few enough that a stack and its temporaries stay in the processor's cache."""


class Stack(NamedTuple):
    """Adjacent probe sets of one size, and where their probes lie."""

    sets: slice
    probes: slice
    size: int

    def of(self, values_p: np.ndarray) -> np.ndarray:
        """A view whose first axis is split into sets and their probes."""
        return values_p[self.probes].reshape(-1, self.size, *values_p.shape[1:])


def offsets_of(sizes_g: np.ndarray) -> np.ndarray:
    """Where each set's probes start, and where the last one's end."""
    return np.concatenate([[0], np.cumsum(sizes_g)])


def stacks(sizes_g: np.ndarray, arrays: int = 1) -> Iterator[Stack]:
    """Divide the probe sets into stacks, each small enough for the cache when there are so many ``arrays``.

    >>> [(stack.sets.start, stack.sets.stop, stack.size) for stack in stacks(np.array([11, 11, 16]))]
    [(0, 2, 11), (2, 3, 16)]
    """
    offsets = offsets_of(sizes_g)
    size_changes = np.flatnonzero(np.diff(sizes_g, prepend=0, append=0))
    for start, end in itertools.pairwise(size_changes.tolist()):
        size = int(sizes_g[start])
        step = max(1, VALUES_AT_ONCE // (size * arrays))
        for first in range(start, end, step):
            last = min(first + step, end)
            yield Stack(slice(first, last), slice(offsets[first], offsets[last]), size)
