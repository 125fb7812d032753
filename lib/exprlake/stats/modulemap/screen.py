"""Every set in every array: are more of its genes induced, or repressed, than chance would give?

Few tests pass, so a table of the least count that can pass picks out those whose tail is worth summing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.stats.fdr import benjamini_hochberg
from exprlake.stats.hypergeometric import at_least
from exprlake.stats.jit import kernel
from exprlake.stats.modulemap.calls import DIRECTIONS, MEASURED, Calls, bits_in

CELLS_AT_ONCE = 2**16
_ROUNDING = 1 + 1e-9
_RUN = 16


@dataclass(frozen=True)
class SetTests:
    """The hypergeometric tests of sets in arrays: those that were kept, and how many were made."""

    pairs: pd.DataFrame
    """The tests with small p-values: set, direction, array, hits, opposite (genes that moved the other way), size
    (the set's measured genes) and p_value."""
    tests: int
    """How many tests there were: two wherever an array measured any gene of a set."""

    @classmethod
    def join(cls, parts: Sequence["SetTests"]) -> Self:
        return cls(pd.concat([part.pairs for part in parts], ignore_index=True), sum(part.tests for part in parts))

    def significant(self, fdr: float) -> Self:
        """The pairs that pass Benjamini-Hochberg over all tests, with their ``q_value``."""
        q_values = benjamini_hochberg(self.pairs["p_value"], self.tests)
        return type(self)(_rows({**self.pairs, "q_value": q_values}, q_values <= fdr), self.tests)

    def cutoff(self, fdr: float) -> float:
        """The p-value at which Benjamini-Hochberg stopped, if these are the significant pairs."""
        return fdr * len(self.pairs) / max(self.tests, 1)


def screen(calls: Calls, members_sg: sparse.csr_array, ceiling: float, hidden_s: np.ndarray | None = None) -> SetTests:
    """Test every set in every array and direction by the hypergeometric tail, among the genes that the array measured.

    Parameters
    ----------
    members_sg
        Sets by the genes of ``calls``.
    ceiling
        Only the tests with p-values up to this are returned.
    hidden_s
        For each set, the start and stop of a range of arrays in which it is not tested.
    """
    critical = critical_counts(calls.totals, int(np.diff(members_sg.indptr).max(initial=0)), ceiling * _ROUNDING)
    step = max(1, CELLS_AT_ONCE // calls.arrays)
    chunks = [np.empty((6, 0), np.int32)]
    tests = 0
    for first in range(0, members_sg.shape[0], step):
        counts = calls.counts(members_sg.indptr[first : first + step + 1], members_sg.indices)
        if hidden_s is not None:
            ranges = hidden_s[first : first + step]
            for hidden in np.flatnonzero(ranges[:, 1]):
                counts[hidden, :, ranges[hidden, 0] : ranges[hidden, 1]] = 0
        reached = reaching(np.ascontiguousarray(counts), critical)
        s, d, a = np.unravel_index(np.flatnonzero(reached), reached.shape)
        chunk = [first + s, d, a, counts[s, d, a], counts[s, 1 - d, a], counts[s, MEASURED, a]]
        chunks.append(np.array(chunk, np.int32))
        tests += 2 * int(np.count_nonzero(counts[:, MEASURED]))

    s, d, a, hits, opposite, size = np.hstack(chunks)
    p_values = at_least(hits, calls.totals[MEASURED, a], calls.totals[d, a], size)
    columns = {"set": s, "direction": d.astype(np.int8), "array": a, "hits": hits, "opposite": opposite, "size": size}
    return SetTests(_rows(columns | {"p_value": p_values}, p_values <= ceiling), tests)


def arrays_moved(pairs: pd.DataFrame, sets: int) -> dict[str, np.ndarray]:
    """For each direction, in how many arrays each set is among the ``pairs``."""
    counts = np.bincount(2 * pairs["set"].to_numpy() + pairs["direction"].to_numpy(), minlength=2 * sets)
    return dict(zip(DIRECTIONS, counts.reshape(sets, 2).T, strict=True))


def _rows(columns: Mapping[Any, Any], kept: np.ndarray) -> pd.DataFrame:
    """Quicker than masking a frame, and with one copy."""
    return pd.DataFrame({name: np.asarray(column)[kept] for name, column in columns.items()}, copy=False)


@kernel
def critical_counts(totals: np.ndarray, largest: int, level: float) -> np.ndarray:
    """The least count whose upper tail is ``level`` or less, by set size up to ``largest``, direction and array.

    One more draw raises that count by 0 or 1, so its tail and the mass just below it follow by recurrence. An entry
    serves a run of sizes: it has the count for the first, above a bit for each step that raises it.
    """
    arrays = totals.shape[1]
    critical = np.empty((largest // _RUN + 1, 2, arrays), np.uint32)
    state = np.zeros((3, arrays))
    below = state[0]
    mass = state[1]
    tail = state[2]
    for d in range(2):
        state.fill(0.0)
        mass.fill(1.0)
        for drawn in range(largest + 1):
            entries = critical[drawn // _RUN, d]
            step = drawn % _RUN
            for a in range(0 if step else arrays):
                entries[a] = np.uint32(below[a] + 1) << _RUN
            for a in range(arrays):
                chance = (totals[d, a] - below[a]) / (totals[MEASURED, a] - drawn)
                wider = tail[a] + mass[a] * chance
                rises = wider > level
                mass[a] *= (drawn + 1) * (chance / (below[a] + 1) if rises else (1 - chance) / (drawn + 1 - below[a]))
                tail[a] = wider - mass[a] if rises else wider
                below[a] += rises
                entries[a] |= np.uint32(rises) << step
    return critical


@kernel
def reaching(counts: np.ndarray, critical: np.ndarray) -> np.ndarray:
    """Whether each count is critical for its set's size: sets by directions by arrays."""
    reached = np.empty((len(counts), 2, counts.shape[2]), np.bool_)
    for s in range(len(counts)):
        for d in range(2):
            for a in range(counts.shape[2]):
                size = max(counts[s, MEASURED, a], 0)
                entry = critical[size // _RUN, d, a]
                rises = bits_in(np.uint64(entry & (1 << size % _RUN) - 1))
                reached[s, d, a] = counts[s, d, a] >= (entry >> _RUN) + rises
    return reached
