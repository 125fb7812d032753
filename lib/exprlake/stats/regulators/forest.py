"""A random forest for two classes that keeps only what LeFE needs: the permutation importances.

Genes come as ranks, so a node never sorts: its samples drop into slots by rank, and a bit set of the occupied
slots is read in order. Each tree is tested on its out-of-bag samples as soon as it is grown, and then forgotten.
"""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from exprlake.stats.jit import leaf
from exprlake.stats.ranks import average_ranks
from exprlake.stats.regulators.draws import below, draw_next, state_from

_LEAF = -1
_HALF, _LOW = 32, 2**32 - 1
"""A tally packs the count of positive samples above the count of all, so that one addition moves both."""


class _Tree(NamedTuple):
    """Arrays by node. A node's samples are ``members[first:end]``."""

    gene: np.ndarray
    cut: np.ndarray
    """The sum of the ranks either side of the cut."""
    child: np.ndarray
    """The lower child, which the upper follows; or a leaf's class."""
    first: np.ndarray
    end: np.ndarray


class _Work(NamedTuple):
    genes: np.ndarray
    members: np.ndarray
    tally_s: np.ndarray
    slots: np.ndarray
    occupied: np.ndarray
    reciprocals: np.ndarray
    out_of_bag: np.ndarray
    shift: np.ndarray
    """By gene: its shuffle moves the out-of-bag samples, in a random order, so many places round."""
    last_met: np.ndarray
    lost: np.ndarray


def rank_codes(values_gs: np.ndarray) -> np.ndarray:
    """Small integers with the order and the ties of each gene's values."""
    return np.ascontiguousarray(average_ranks(values_gs, axis=1), dtype=np.uint16)


def importances(codes_gs: np.ndarray, status_s: np.ndarray, trees: int, generator: np.random.Generator) -> np.ndarray:
    """Each gene's mean drop in out-of-bag accuracy when it is shuffled, over its standard error (0 if that is 0).

    Trees are grown in full by Gini impurity, trying the square root of the genes at each node, as ``randomForest``.
    """
    genes, samples = codes_gs.shape
    work = _Work(
        genes=np.arange(genes),
        members=np.zeros(samples, np.uint16),
        tally_s=np.zeros(samples, np.int64),
        slots=np.zeros(samples + 1, np.int64),
        occupied=np.zeros(samples // 64 + 1, np.uint64),
        reciprocals=np.append(0, 1 / np.arange(1, samples + 1)),
        out_of_bag=np.zeros(samples, np.int64),
        shift=np.zeros(genes, np.int64),
        last_met=np.zeros(genes, np.int64),
        lost=np.zeros(genes, np.int64),
    )
    tree, moments = _Tree(*np.zeros((5, 2 * samples), np.int64)), np.zeros((2, genes))
    _forest(codes_gs, status_s.astype(np.int64), trees, int(genes**0.5), state_from(generator), tree, work, moments)
    mean, square = moments / trees
    error = np.sqrt(np.maximum(square - mean**2, 0) / trees)
    return np.divide(mean, error, out=np.zeros(genes), where=error > 1e-9)


@leaf
def _forest(
    codes_gs: np.ndarray,
    status_s: np.ndarray,
    trees: int,
    tries: int,
    state: np.ndarray,
    tree: _Tree,
    work: _Work,
    moments: np.ndarray,
) -> None:
    samples = len(status_s)
    for _ in range(trees):
        for s in range(samples):
            work.tally_s[s] = 0
        for _ in range(samples):
            s = below(state, samples)
            work.tally_s[s] += 1 + (status_s[s] << _HALF)
        inside = outside = np.int64(0)
        for s in range(samples):
            work.members[inside] = work.out_of_bag[outside] = s
            inside += work.tally_s[s] > 0
            outside += work.tally_s[s] == 0
        nodes = _grow(codes_gs, inside, tries, state, tree, work)

        for gene in tree.gene[:nodes]:
            if gene != _LEAF:
                work.shift[gene], work.last_met[gene] = below(state, outside), -1
        _test(codes_gs, status_s, work.out_of_bag[:outside], state, tree, work)
        for gene in tree.gene[:nodes]:
            if gene != _LEAF and work.lost[gene]:
                moments[0, gene] += work.lost[gene] / outside
                moments[1, gene] += (work.lost[gene] / outside) ** 2
                work.lost[gene] = 0


@leaf
def _test(
    codes_gs: np.ndarray, status_s: np.ndarray, outside: np.ndarray, state: np.ndarray, tree: _Tree, work: _Work
) -> None:
    """Count the votes that each gene's shuffle loses. Only the genes on a sample's path can change its class."""
    for i in range(len(outside)):
        draw_next(state, outside, i)
    for i, sample in enumerate(outside):
        right = _classify(codes_gs, tree, np.int64(0), sample, np.int64(_LEAF), sample) == status_s[sample]
        node = np.int64(0)
        while tree.gene[node] != _LEAF:
            gene = tree.gene[node]
            if work.last_met[gene] != sample:
                work.last_met[gene] = sample
                donor = outside[(i + work.shift[gene]) % len(outside)]
                work.lost[gene] += right - (_classify(codes_gs, tree, node, sample, gene, donor) == status_s[sample])
            node = tree.child[node] + (2 * codes_gs[gene, sample] > tree.cut[node])


@leaf
def _grow(codes_gs: np.ndarray, inside: int, tries: int, state: np.ndarray, tree: _Tree, work: _Work) -> int:
    tree.first[0], tree.end[0] = 0, inside
    node, nodes = 0, 1
    while node < nodes:
        members, tally = work.members[tree.first[node] : tree.end[node]], 0
        for s in members:
            tally += work.tally_s[s]
        size, positives = tally & _LOW, tally >> _HALF
        tree.gene[node], tree.child[node] = _LEAF, 2 * positives > size
        if 0 < positives < size:
            best = positives * positives / size + 1e-9
            for tried in range(tries):
                gene = draw_next(state, work.genes, tried)
                purity, cut = _best_cut(codes_gs[gene], members, tally, best, work)
                if purity > best:
                    best, tree.gene[node], tree.cut[node] = purity, gene, cut
        if tree.gene[node] != _LEAF:
            codes_s, lower = codes_gs[tree.gene[node]], 0
            for i in range(len(members)):
                s = members[i]
                members[i], members[lower] = members[lower], s
                lower += 2 * codes_s[s] <= tree.cut[node]
            tree.child[node] = nodes
            tree.first[nodes], tree.end[nodes + 1] = tree.first[node], tree.end[node]
            tree.end[nodes] = tree.first[nodes + 1] = tree.first[node] + lower
            nodes += 2
        node += 1
    return nodes


@leaf
def _best_cut(codes_s: np.ndarray, members: np.ndarray, tally: int, best: float, work: _Work) -> tuple[float, int]:
    """With two classes, the least Gini impurity is the greatest sum of ``positives^2 / size`` over the sides."""
    slots, occupied, reciprocals, one = work.slots, work.occupied, work.reciprocals, np.uint64(1)
    for s in members:
        code = np.uint64(codes_s[s])
        slots[code] += work.tally_s[s]
        occupied[code >> np.uint64(6)] |= one << (code & np.uint64(63))
    lower, previous, cut = 0, np.uint64(0), np.uint64(0)
    for word in range(len(occupied)):
        bits, occupied[word] = occupied[word], 0
        while bits:
            code = np.uint64(64 * word) + trailing_zeros(bits)
            bits &= bits - one
            upper = tally - lower
            purity = (lower >> _HALF) ** 2 * reciprocals[lower & _LOW]
            purity += (upper >> _HALF) ** 2 * reciprocals[upper & _LOW]
            if purity > best:
                best, cut = purity, previous + code
            lower += slots[code]
            slots[code], previous = 0, code
    return best, int(np.int64(cut))


@leaf
def _classify(codes_gs: np.ndarray, tree: _Tree, node: int, sample: int, shuffled: int, donor: int) -> int:
    """A sample's class from a node down, with one gene's value taken from a donor."""
    while tree.gene[node] != _LEAF:
        gene = tree.gene[node]
        node = tree.child[node] + (2 * codes_gs[gene, donor if gene == shuffled else sample] > tree.cut[node])
    return tree.child[node]
