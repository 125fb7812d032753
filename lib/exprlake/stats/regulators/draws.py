"""Random draws inside kernels, where NumPy's generators are several times slower."""

import numpy as np

from exprlake.stats.jit import leaf


def state_from(generator: np.random.Generator) -> np.ndarray:
    """Draw the state, of shape (1,), that ``random_below`` and ``draw_next`` advance in place."""
    return generator.integers(2**64, size=1, dtype=np.uint64)


@leaf
def random_below(state: np.ndarray, bound: int) -> int:
    """Return a uniform integer from 0 to ``bound - 1``, by SplitMix64."""
    state[0] += np.uint64(0x9E3779B97F4A7C15)
    z = state[0]
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return int(np.int64((z >> np.uint64(32)) * np.uint64(bound) >> np.uint64(32)))


@leaf
def draw_next(state: np.ndarray, items: np.ndarray, drawn: int) -> int:
    """One step of a shuffle: move a random one of ``items[drawn:]`` to that place, and return it."""
    other = drawn + random_below(state, len(items) - drawn)
    items[drawn], items[other] = items[other], items[drawn]
    return items[drawn]
