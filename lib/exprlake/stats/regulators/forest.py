"""A random forest for two classes that keeps only what LeFE needs: the permutation importances.

Genes come as ranks, so a node never sorts: its samples drop into slots by rank, and a bit set of the occupied
slots is read in order. Each tree is tested on its out-of-bag samples as soon as it is grown, and then forgotten.
"""

from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf, trailing_zeros
from exprlake.stats.ranks import average_ranks
from exprlake.stats.regulators.draws import draw_next, random_below, state_from

_LEAF = -1
_POSITIVES_SHIFT = 32
_SIZE_MASK = 2**32 - 1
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


class _Workspace(NamedTuple):
    """Arrays that every tree uses again, so that the kernels allocate nothing."""

    genes: np.ndarray
    members: np.ndarray
    """The samples in the bag, grouped by node."""
    tally_s: np.ndarray
    """How often each sample was drawn into the bag, as a tally."""
    slots: np.ndarray
    """One node's tallies, by rank."""
    occupied: np.ndarray
    """A bit for each slot that is in use."""
    reciprocals: np.ndarray
    out_of_bag: np.ndarray
    shift: np.ndarray
    """By gene: its shuffle moves the out-of-bag samples, in a random order, so many places round."""
    last_met: np.ndarray
    """By gene: the last sample on whose path it lay, so that a path counts it once."""
    lost_votes: np.ndarray


def rank_codes(values_gs: np.ndarray) -> np.ndarray:
    """Return small integers with the order and the ties of each gene's values, as (genes, samples)."""
    return np.ascontiguousarray(average_ranks(values_gs, axis=1), dtype=np.uint16)


def importances(codes_gs: np.ndarray, status_s: np.ndarray, trees: int, generator: np.random.Generator) -> np.ndarray:
    """Grow a random forest, and return each gene's standardised permutation importance.

    Trees are grown in full by Gini impurity, trying the square root of the genes at each node, as ``randomForest``.

    Parameters
    ----------
    codes_gs : (genes, samples)
        From ``rank_codes``.
    status_s : (samples,)
        True for the subtype.

    Returns
    -------
    (genes,)
        The mean drop in out-of-bag accuracy when the gene is shuffled, over its standard error; 0 if that is 0.
    """
    genes, samples = codes_gs.shape
    work = _Workspace(
        genes=np.arange(genes),
        members=np.zeros(samples, np.uint16),
        tally_s=np.zeros(samples, np.int64),
        slots=np.zeros(samples + 1, np.int64),
        occupied=np.zeros(samples // 64 + 1, np.uint64),
        reciprocals=np.append(0, 1 / np.arange(1, samples + 1)),
        out_of_bag=np.zeros(samples, np.int64),
        shift=np.zeros(genes, np.int64),
        last_met=np.zeros(genes, np.int64),
        lost_votes=np.zeros(genes, np.int64),
    )
    tree = _Tree(*np.zeros((5, 2 * samples), np.int64))
    moments = np.zeros((2, genes))
    tries = int(genes**0.5)
    _grow_forest(codes_gs, status_s.astype(np.int64), trees, tries, state_from(generator), tree, work, moments)
    mean, square = moments / trees
    error = np.sqrt(np.maximum(square - mean**2, 0) / trees)
    return np.divide(mean, error, out=np.zeros(genes), where=error > 1e-9)


@leaf
def _grow_forest(
    codes_gs: np.ndarray,
    status_s: np.ndarray,
    trees: int,
    tries: int,
    state: np.ndarray,
    tree: _Tree,
    work: _Workspace,
    moments: np.ndarray,
) -> None:
    """Add each tree's drops in accuracy, and their squares, to the two rows of ``moments``."""
    samples = len(status_s)
    for _ in range(trees):
        for s in range(samples):
            work.tally_s[s] = 0
        for _ in range(samples):
            s = random_below(state, samples)
            work.tally_s[s] += 1 + (status_s[s] << _POSITIVES_SHIFT)
        # List the samples in and out of the bag. Writing to both lists saves a branch that would be a coin toss.
        inside = np.int64(0)
        outside = np.int64(0)
        for s in range(samples):
            work.members[inside] = work.out_of_bag[outside] = s
            inside += work.tally_s[s] > 0
            outside += work.tally_s[s] == 0
        nodes = _grow(codes_gs, inside, tries, state, tree, work)

        for gene in tree.gene[:nodes]:
            if gene != _LEAF:
                work.shift[gene] = random_below(state, outside)
                work.last_met[gene] = -1
        _count_lost_votes(codes_gs, status_s, work.out_of_bag[:outside], state, tree, work)
        for gene in tree.gene[:nodes]:
            if gene != _LEAF and work.lost_votes[gene]:
                moments[0, gene] += work.lost_votes[gene] / outside
                moments[1, gene] += (work.lost_votes[gene] / outside) ** 2
                work.lost_votes[gene] = 0


@leaf
def _count_lost_votes(
    codes_gs: np.ndarray, status_s: np.ndarray, outside: np.ndarray, state: np.ndarray, tree: _Tree, work: _Workspace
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
                right_if_shuffled = _classify(codes_gs, tree, node, sample, gene, donor) == status_s[sample]
                work.lost_votes[gene] += right - right_if_shuffled
            node = tree.child[node] + (2 * codes_gs[gene, sample] > tree.cut[node])


@leaf
def _grow(codes_gs: np.ndarray, inside: int, tries: int, state: np.ndarray, tree: _Tree, work: _Workspace) -> int:
    """Grow one tree, breadth first, on the ``inside`` samples of the bag. Return its number of nodes."""
    tree.first[0] = 0
    tree.end[0] = inside
    node = 0
    nodes = 1
    while node < nodes:
        members = work.members[tree.first[node] : tree.end[node]]
        tally = 0
        for s in members:
            tally += work.tally_s[s]
        size = tally & _SIZE_MASK
        positives = tally >> _POSITIVES_SHIFT
        tree.gene[node] = _LEAF
        tree.child[node] = 2 * positives > size
        if 0 < positives < size:
            best = positives * positives / size + 1e-9
            for tried in range(tries):
                gene = draw_next(state, work.genes, tried)
                purity, cut = _best_cut(codes_gs[gene], members, tally, best, work)
                if purity > best:
                    best = purity
                    tree.gene[node] = gene
                    tree.cut[node] = cut
        if tree.gene[node] != _LEAF:
            codes_s = codes_gs[tree.gene[node]]
            lower = 0
            for i in range(len(members)):  # move the lower child's samples to the front
                s = members[i]
                members[i] = members[lower]
                members[lower] = s
                lower += 2 * codes_s[s] <= tree.cut[node]
            tree.child[node] = nodes
            middle = tree.first[node] + lower
            tree.first[nodes] = tree.first[node]
            tree.end[nodes] = middle
            tree.first[nodes + 1] = middle
            tree.end[nodes + 1] = tree.end[node]
            nodes += 2
        node += 1
    return nodes


@leaf
def _best_cut(codes_s: np.ndarray, members: np.ndarray, tally: int, best: float, work: _Workspace) -> tuple[float, int]:
    """Return the purity and the cut of one gene's best split of a node, if that is purer than ``best``.

    With two classes, the least Gini impurity is the greatest purity: the sum of ``positives^2 / size`` over the sides.
    """
    slots = work.slots
    occupied = work.occupied
    reciprocals = work.reciprocals
    one = np.uint64(1)
    for s in members:
        code = np.uint64(codes_s[s])
        slots[code] += work.tally_s[s]
        occupied[code >> np.uint64(6)] |= one << (code & np.uint64(63))
    lower = 0
    previous = np.uint64(0)
    cut = np.uint64(0)
    for word in range(len(occupied)):
        bits = occupied[word]
        occupied[word] = 0
        while bits:
            code = np.uint64(64 * word) + trailing_zeros(bits)
            bits &= bits - one
            upper = tally - lower
            purity = (lower >> _POSITIVES_SHIFT) ** 2 * reciprocals[lower & _SIZE_MASK]
            purity += (upper >> _POSITIVES_SHIFT) ** 2 * reciprocals[upper & _SIZE_MASK]
            if purity > best:
                best = purity
                cut = previous + code
            lower += slots[code]
            slots[code] = 0
            previous = code
    return best, int(np.int64(cut))


@leaf
def _classify(codes_gs: np.ndarray, tree: _Tree, node: int, sample: int, shuffled: int, donor: int) -> int:
    """A sample's class from a node down, with one gene's value taken from a donor."""
    while tree.gene[node] != _LEAF:
        gene = tree.gene[node]
        node = tree.child[node] + (2 * codes_gs[gene, donor if gene == shuffled else sample] > tree.cut[node])
    return tree.child[node]
