"""Robust Bayesian networks: sparse-candidate hill climbing (Friedman et al. 1999) under the Bayesian bootstrap."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exprlake.stats.jit import leaf, trailing_zeros
from exprlake.stats.regulators.draws import draw_next, random_below, state_from
from exprlake.stats.regulators.families import MAX_PARENTS, WEIGHTINGS, FamilyCache, families, family_score
from exprlake.stats.streams import stream

CANDIDATES = 6
RESTARTS = 25
MIN_GAIN = 1e-9


class _Climb(NamedTuple):
    """The state of one hill climb, as arrays by node. Sets of nodes are bit masks."""

    order: np.ndarray
    parents: np.ndarray
    candidates: np.ndarray
    chosen_for: np.ndarray
    """The parents that a node had when its candidates were chosen."""
    score: np.ndarray
    gain: np.ndarray
    """By node and candidate: what adding that parent, or deleting it, adds to the score."""


def three_levels(scores_ks: np.ndarray, equal_widths: bool = False) -> np.ndarray:
    """Cut each row of scores into the levels 0, 1 and 2. A value on a boundary takes the lower level.

    Parameters
    ----------
    scores_ks : (clusters, samples)
    equal_widths
        Cut at thirds of each row's range, and not at its tertiles.

    Examples
    --------
    >>> three_levels(np.array([[1.0, 2, 3, 4, 5, 60]]))
    array([[0, 0, 1, 1, 2, 2]], dtype=uint8)
    """
    thirds = np.array([1, 2]) / 3
    if equal_widths:
        bounds = scores_ks.min(axis=1) + thirds[:, None] * np.ptp(scores_ks, axis=1)
    else:
        bounds = np.quantile(scores_ks, thirds, axis=1)
    return (scores_ks > bounds[:, :, None]).sum(axis=0, dtype=np.uint8)


def best_networks(
    levels_vs: np.ndarray, weights_ws: np.ndarray, generators: Sequence[np.random.Generator], restarts: int = RESTARTS
) -> tuple[np.ndarray, np.ndarray]:
    """Search for the best Bayesian network under each weighting of the samples.

    Parameters
    ----------
    levels_vs : (nodes, samples)
        Each node's level in each sample: 0, 1 and so on.
    weights_ws : (weightings, samples)
    generators
        One for each weighting.
    restarts
        How many climbs start from a random network, after the one from the empty network.

    Returns
    -------
    arcs : (weightings, parents, children)
        True where the best network has the arc.
    scores : (weightings,)
        That network's K2 score.
    """
    nodes = len(levels_vs)
    parents_wv = np.zeros((len(weights_ws), nodes), np.int64)
    scores = np.zeros(len(weights_ws))
    for w, generator in enumerate(generators):
        if w % WEIGHTINGS == 0:
            cache = families(levels_vs, weights_ws[w : w + WEIGHTINGS])
        climb = _Climb(
            order=np.arange(nodes),
            parents=np.zeros(nodes, np.int64),
            candidates=np.zeros(nodes, np.int64),
            chosen_for=np.zeros(nodes, np.int64),
            score=np.zeros(nodes),
            gain=np.zeros((nodes, nodes)),
        )
        scores[w] = _search(cache, w % WEIGHTINGS, restarts, state_from(generator), climb, parents_wv[w])
    arcs = (parents_wv[:, None, :] >> np.arange(nodes)[:, None]) & 1
    return arcs.astype(bool), scores


def bootstrap_arcs(levels_vs: np.ndarray, replicates: Sequence[int], seed: int, purpose: str = "network") -> np.ndarray:
    """Count how often each arc is in the best network of a Bayesian-bootstrap replicate.

    Parameters
    ----------
    levels_vs : (nodes, samples)
    replicates
        The replicates' numbers. With ``seed`` and ``purpose``, a number fixes a replicate's draws.

    Returns
    -------
    (parents, children)
        Counts, which add up over separate calls.
    """
    generators = [stream(seed, purpose, replicate) for replicate in replicates]
    samples = levels_vs.shape[1]
    weights_ws = np.array([samples * generator.dirichlet(np.ones(samples)) for generator in generators])
    arcs, _ = best_networks(levels_vs, weights_ws, generators)
    return arcs.sum(axis=0)


@leaf
def _search(
    cache: FamilyCache, w: int, restarts: int, state: np.ndarray, climb: _Climb, best_parents: np.ndarray
) -> float:
    """Climb from several starts. Fill in ``best_parents`` with the best network, and return its score."""
    nodes = len(best_parents)
    best = -np.inf
    for start in range(1 + restarts):
        for place in range(nodes):
            node = draw_next(state, climb.order, place)
            climb.parents[node] = 0
            climb.chosen_for[node] = -1
            # Random parents come from earlier in a random order, so they make no cycle.
            random_parents = random_below(state, MAX_PARENTS + 1) if start and place else 0
            for _ in range(random_parents):
                climb.parents[node] |= 1 << climb.order[random_below(state, place)]
        moved = True
        while moved:
            for node in range(nodes):
                if climb.chosen_for[node] != climb.parents[node]:
                    _choose_candidates(cache, w, climb, node)
            moved = False
            while _move(cache, w, climb):
                moved = True
        score = 0.0
        for node in range(nodes):
            score += climb.score[node]
        if score > best + MIN_GAIN:
            best = score
            for node in range(nodes):
                best_parents[node] = climb.parents[node]
    return best


@leaf
def _count_bits(nodes: int) -> int:
    count = 0
    while nodes:
        count += 1
        nodes &= nodes - 1  # drop the lowest bit
    return count


@leaf
def _rescore(cache: FamilyCache, w: int, climb: _Climb, node: int, others: int) -> None:
    """Update a node's score, and its gain from adding or deleting each of ``others`` as a parent."""
    parents = climb.parents[node]
    score = family_score(cache, w, node, parents)
    climb.score[node] = score
    allowed = others if _count_bits(parents) < MAX_PARENTS else parents
    while others:
        other = trailing_zeros(others)
        others &= others - 1
        if (allowed >> other) & 1:
            climb.gain[node, other] = family_score(cache, w, node, parents ^ (1 << other)) - score
        else:
            climb.gain[node, other] = -np.inf


@leaf
def _choose_candidates(cache: FamilyCache, w: int, climb: _Climb, node: int) -> None:
    """A node's candidates are its parents, and the nodes whose addition would score best."""
    chosen = climb.parents[node]
    climb.chosen_for[node] = chosen
    all_nodes = (1 << len(climb.order)) - 1
    _rescore(cache, w, climb, node, all_nodes ^ (1 << node))
    parent_count = _count_bits(chosen)
    vacancies = CANDIDATES - parent_count if parent_count < MAX_PARENTS else 0
    for _ in range(vacancies):
        best = -np.inf
        pick = 0
        for other in climb.order:
            if climb.gain[node, other] > best and other != node and not chosen >> other & 1:
                best = climb.gain[node, other]
                pick = 1 << other
        chosen |= pick
    climb.candidates[node] = chosen


@leaf
def _descends(parents: np.ndarray, nodes: int, ancestor: int) -> bool:
    """Whether one of ``nodes`` is ``ancestor`` or descends from it."""
    seen = nodes
    waiting = nodes
    while waiting and not (seen >> ancestor) & 1:
        above = parents[trailing_zeros(waiting)]
        waiting &= waiting - 1
        waiting |= above & ~seen
        seen |= above
    return (seen >> ancestor) & 1 == 1


@leaf
def _move(cache: FamilyCache, w: int, climb: _Climb) -> bool:
    """Make the best addition, deletion or reversal that leaves no cycle, if any gains."""
    parents = climb.parents
    gain = climb.gain
    best = MIN_GAIN
    child = -1
    parent = -1
    reverse = False
    for node in climb.order:
        # Add or delete an arc into the node.
        rest = climb.candidates[node]
        while rest:
            other = trailing_zeros(rest)
            rest &= rest - 1
            linked = parents[node] >> other & 1
            if gain[node, other] > best and (linked or not _descends(parents, 1 << other, node)):
                best = gain[node, other]
                child = node
                parent = other
                reverse = False
        # Reverse an arc into the node.
        rest = parents[node]
        while rest:
            other = trailing_zeros(rest)
            rest &= rest - 1
            reversal_gain = gain[node, other] + gain[other, node] if climb.candidates[other] >> node & 1 else 0.0
            if reversal_gain > best and not _descends(parents, parents[node] ^ (1 << other), other):
                best = reversal_gain
                child = node
                parent = other
                reverse = True
    if child < 0:
        return False
    parents[child] ^= 1 << parent
    _rescore(cache, w, climb, child, climb.candidates[child])
    if reverse:
        parents[parent] ^= 1 << child
        _rescore(cache, w, climb, parent, climb.candidates[parent])
    return True
