"""Where a network's nodes lie: as far apart as their shortest paths are long, and the same each time."""

import numpy as np
from scipy.sparse.csgraph import shortest_path
from scipy.spatial.distance import cdist

ROUNDS = 60
MARGIN = 0.25
MAX_STRETCH = 2.5


def node_places(ends: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Nodes by x and y, and the width and height that they fill. ``ends`` is edges by two node numbers.

    Each connected part has its own square, largest first, in rows from the top left.
    """
    count = ends.max() + 1
    graph = np.zeros((count, count))
    graph[ends[:, 0], ends[:, 1]] = lengths
    distances = shortest_path(graph, directed=False)
    part_of = np.isfinite(distances).argmax(axis=1)
    parts = sorted((np.flatnonzero(part_of == part) for part in np.unique(part_of)), key=len, reverse=True)
    places = np.empty((count, 2))
    x = y = width = height = 0.0
    for nodes in parts:
        side = len(nodes) ** 0.5
        if x + side > 1.5 * count**0.5:
            x = 0.0
            y = height
        own = _filling(_least_stress(distances[np.ix_(nodes, nodes)]))
        places[nodes] = (side / 2 - MARGIN) * own + (x + side / 2, y + side / 2)
        x += side
        width = max(width, x)
        height = max(height, y + side)
    return places, width, height


def _filling(places: np.ndarray) -> np.ndarray:
    """Each axis from -1 to 1, except that a chain stays thin."""
    centred = places - (places.max(axis=0) + places.min(axis=0)) / 2
    reach = centred.max(axis=0)
    return centred / np.maximum(reach, reach.max() / MAX_STRETCH + 1e-9)


def _least_stress(distances: np.ndarray) -> np.ndarray:
    """Kamada and Kawai's energy, lowered by majorisation from classical scaling."""
    count = len(distances)
    centring = np.eye(count) - 1 / count
    sizes, axes = np.linalg.eigh(-centring @ distances**2 @ centring / 2)
    places = np.zeros((count, 2)) + axes[:, :-3:-1] * np.sqrt(np.abs(sizes[:-3:-1]))
    # Nodes with the same neighbours would start in one place, and never part.
    turns = 2 * np.pi * np.arange(count) / count
    places += 0.01 * np.column_stack([np.cos(turns), np.sin(turns)])
    closeness = np.divide(1, distances, out=np.zeros_like(distances), where=distances > 0)
    solver = np.linalg.inv(np.diag((closeness**2).sum(axis=1)) - closeness**2 + 1 / count)
    for _ in range(ROUNDS):
        push = closeness / (cdist(places, places) + 1e-9)
        places = solver @ (push.sum(axis=1, keepdims=True) * places - push @ places)
    return places
