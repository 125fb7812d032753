import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform

from exprlake.figures.layout import node_places


def stress(graph, places):
    """Kamada and Kawai's energy, at the best stretch of each axis."""
    wanted = squareform(nx.floyd_warshall_numpy(graph, sorted(graph), weight=None))
    ratios = [pdist(places * [stretch, 1]) / wanted for stretch in np.geomspace(1 / 3, 3, 41)]
    return min(1 - ratio.mean() ** 2 / (ratio**2).mean() for ratio in ratios)


@pytest.mark.parametrize("graph", [nx.karate_club_graph(), nx.star_graph(20), nx.balanced_tree(2, 4), nx.path_graph(6)])
def test_a_layout_is_about_as_good_as_networkx_gives(graph):
    places, *_ = node_places(np.array(graph.edges), np.ones(len(graph.edges)))
    theirs = nx.kamada_kawai_layout(graph, weight=None)
    assert stress(graph, places) < 1.1 * stress(graph, np.array([theirs[node] for node in sorted(graph)])) + 1e-3
    assert pdist(places).min() > 0.1


def test_parts_lie_apart_within_the_frame():
    places, width, height = node_places(np.array([[0, 1], [2, 3], [3, 4], [4, 2], [5, 6]]), np.ones(5))
    assert ((places > 0) & (places < [width, height])).all()
    assert pdist(places).min() > 0.1
