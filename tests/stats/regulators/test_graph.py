from itertools import permutations

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import stats

from exprlake.stats.regulators.graph import Graph, matched_lists

NAMES = [f"G{i:03}" for i in range(120)]


def random_edges(seed, longest=1):
    generator = np.random.default_rng(seed)
    edges = pd.DataFrame(generator.choice(NAMES, (900, 2)), columns=["source", "target"]).drop_duplicates()
    return edges.assign(length=generator.integers(1, longest + 1, len(edges))).query("source != target")


@pytest.mark.parametrize(("longest", "max_edges"), [(1, 1), (1, 2), (1, 3), (3, 2), (3, 3)])
def test_paths_match_networkx(longest, max_edges):
    edges, genes = random_edges(0, longest), NAMES[:12]
    theirs = nx.from_pandas_edgelist(edges, edge_attr="length", create_using=nx.DiGraph)
    expected = [path for ends in permutations(genes, 2) for path in nx.all_shortest_paths(theirs, *ends, "length")]
    graph = Graph(edges, NAMES)
    assert sorted(graph.shortest_paths(genes, max_edges)) == sorted(
        (path, nx.path_weight(theirs, path, "length")) for path in expected if len(path) <= max_edges + 1
    )
    if longest == 1:
        near = sum(nx.shortest_path_length(theirs, *ends) <= max_edges for ends in permutations(genes, 2))
        assert graph.closeness(genes, max_edges, np.random.default_rng(0))[0] == near


def test_a_planted_factor_leads_and_the_universe_is_the_measured_nodes():
    planted = pd.DataFrame({"source": "TF", "target": NAMES[:8] + NAMES[-5:], "length": 1})
    graph = Graph(pd.concat([random_edges(1), planted]), [*NAMES[:100], "NOT_A_NODE"])
    best = graph.factors(NAMES[:10], np.random.default_rng(0)).iloc[0]
    assert (best.gene_set, best.overlap, best.matched_p) == ("TF", 8, 0.001)
    assert best.p_value == pytest.approx(stats.hypergeom.sf(7, 100, 8, 10))


def test_a_list_of_hubs_fools_the_hypergeometric_but_not_matched_lists():
    generator, hubs = np.random.default_rng(0), NAMES[:25]
    rows = [
        (f"TF{i}", gene, 1) for i in range(30) for gene in NAMES if generator.random() < 0.02 + 0.7 * (gene in hubs)
    ]
    found = Graph(pd.DataFrame(rows, columns=["source", "target", "length"]), NAMES).factors(hubs[:15], generator)
    assert (found.q_value < 0.05).mean() > 0.9 and (found.matched_p < 0.05).mean() < 0.2


def test_matched_lists_keep_the_degrees_and_repeat_no_gene():
    degrees = np.repeat([0, 5, 50], [10, 40, 30])
    lists = matched_lists(degrees, np.array([0, 20, 21, 70]), np.random.default_rng(0))
    assert (np.sort(degrees[lists]) == [0, 5, 5, 50]).all() and all(len(set(drawn)) == 4 for drawn in lists)
