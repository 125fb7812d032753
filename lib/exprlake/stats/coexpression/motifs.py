"""The best sites of position weight matrices in a set of sequences, on both strands."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from exprlake.stats.jit import leaf

WORD = 4
"""Bases scored by one look-up."""
LETTERS = 5
"""A, C, G, T, and one for all that is masked or unknown."""
BATCH = 2**16
"""Sites that are listed before each matrix's floor is raised to its worst kept site."""


def log_odds(counts_pb: np.ndarray) -> np.ndarray:
    """Bits against equal base frequencies, from counts or frequencies of A, C, G and T by position.

    A hundredth of each position is spread evenly. Steps of 1/256 bit add without rounding, so ties are exact.
    """
    shares = 0.99 * counts_pb / counts_pb.sum(axis=1, keepdims=True) + 0.01 / 4
    return np.round(256 * np.log2(4 * shares)) / 256


def best_sites(sequences: Sequence[bytes], matrices: Sequence[np.ndarray], keep: int) -> list[np.ndarray]:
    """For each matrix of log odds, the sequences of its ``keep`` best sites that score above 0, best first.

    Only upper-case A, C, G and T can be part of a site. Of equal sites the earlier wins.
    """
    tables = _word_tables(matrices)
    padding = b"N" * (WORD * len(tables))
    code = bytes(b"ACGT".find(letter) % LETTERS for letter in range(256))
    bases = np.frombuffer(b"N".join([*sequences, padding]).translate(code), np.uint8)
    floors = np.zeros(len(matrices), np.float32)
    best = [np.empty((0, 2))] * len(matrices)  # for each matrix, its sites' places and scores
    hits = np.empty((BATCH + len(matrices), 3))
    sums = np.empty(2 * len(matrices), np.float32)
    end = len(bases) - len(padding)
    place = 0
    while place < end:
        place, count = _scan(bases, place, end, tables, floors, sums, hits)
        for m in range(len(matrices)):
            sites = np.vstack([best[m], hits[:count][hits[:count, 0] == m, 1:]])
            best[m] = sites[np.argsort(-sites[:, 1], kind="stable")[:keep]]
            floors[m] = best[m][-1, 1] if len(best[m]) == keep else 0
    ends = np.cumsum([len(sequence) + 1 for sequence in sequences])
    return [np.searchsorted(ends, sites[:, 0], side="right") for sites in best]


def _word_tables(matrices: Sequence[np.ndarray]) -> np.ndarray:
    """Word positions by words by matrices, the forward strand's and then the reverse's."""
    strands = [*matrices, *(matrix[::-1, ::-1] for matrix in matrices)]
    weights = np.zeros((-(-max(map(len, matrices)) // WORD) * WORD, LETTERS, len(strands)), np.float32)
    for m, matrix in enumerate(strands):
        weights[: len(matrix), :4, m] = matrix
        weights[: len(matrix), 4, m] = -np.inf
    words = np.array(list(product(range(LETTERS), repeat=WORD)))
    return np.stack([part[np.arange(WORD), words].sum(axis=1) for part in np.split(weights, len(weights) // WORD)])


@leaf
def _scan(
    bases: np.ndarray, place: int, end: int, tables: np.ndarray, floors: np.ndarray, sums: np.ndarray, hits: np.ndarray
) -> tuple[int, int]:
    """List (matrix, place, score) above the floors until a batch is full. Returns the next place and the count."""
    count = 0
    reverse = sums[len(floors) :]
    while place < end and count + len(floors) <= len(hits):
        sums[:] = 0
        for step in range(len(tables)):
            word = 0
            for k in range(WORD):
                word = word * LETTERS + bases[place + step * WORD + k]
            for m in range(len(sums)):
                sums[m] += tables[step, word, m]
        any_hit = False
        for m in range(len(floors)):
            any_hit |= (sums[m] > floors[m]) | (reverse[m] > floors[m])
        for m in range(len(floors) if any_hit else 0):
            if max(sums[m], reverse[m]) > floors[m]:
                hits[count, 0] = m
                hits[count, 1] = place
                hits[count, 2] = max(sums[m], reverse[m])
                count += 1
        place += 1
    return place, count
