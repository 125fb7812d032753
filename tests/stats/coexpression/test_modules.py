from itertools import product

import networkx as nx
import numpy as np
import pytest
from scipy import sparse, stats
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform

from exprlake.stats.coexpression import build_hierarchy, select_modules, to_scores
from exprlake.stats.coexpression.activity import group_test, mean_correlations
from exprlake.stats.coexpression.linkage import complete_linkage, profile_distances
from exprlake.stats.coexpression.modules import split


def plain_components(ends, profiles, limit):
    """Each distinct component's edges, with its diameter and its cluster's edges."""
    distances = np.sqrt(np.nanmean((profiles[:, None] - profiles) ** 2, axis=2))
    nodes = to_tree(linkage(squareform(distances), "complete"), rd=True)[1]
    found = {}
    for node in nodes:
        members = node.pre_order()
        graph = nx.Graph([(*ends[e], {"edge": e}) for e in members])
        above = [n for n in nodes if n.dist < limit and set(members) <= set(n.pre_order())]
        for genes in nx.connected_components(graph):
            own = sorted(e for _, _, e in graph.subgraph(genes).edges(data="edge"))
            found.setdefault(frozenset(own), (distances[np.ix_(own, own)].max(), (above or [node])[-1].id))
    return found


@pytest.mark.parametrize("seed", range(4))
def test_modules_equal_a_plain_reading_of_the_method(seed):
    generator = np.random.default_rng(seed)
    ends = np.array(nx.gnm_random_graph(30, 90, seed).edges)
    profiles = generator.normal(0, 0.3, (4, 12))[generator.integers(0, 4, 90)] + generator.normal(0, 0.13, (90, 12))
    profiles[generator.random(profiles.shape) < 0.1] = np.nan
    components = plain_components(ends, profiles, 0.34)
    sizes, diameters = np.array([(len(own), d) for own, (d, _) in components.items() if len(own) > 1]).T
    alpha, intercept = np.polyfit(np.log2(sizes), np.log2(diameters), 1)
    large = sorted((c for c in components if len(c) >= 4), key=lambda c: components[c][0] / len(c) ** alpha)
    kept = [own for own in large[: int(np.ceil(0.6 * len(large)))] if components[own][0] < 0.34]
    expected = {own for own in kept if not any(own < other for other in kept)}

    modules = select_modules([np.arange(90)], [build_hierarchy(*ends.T, profiles, 0.34)])
    found = [frozenset(np.flatnonzero(modules.module_e == m)) for m in range(len(modules.cluster_m))]
    assert sorted(modules.sizes) == sorted(map(len, components))
    assert (modules.alpha, modules.beta) == pytest.approx((alpha, -intercept), abs=1e-6)
    assert set(found) == expected != set()
    assert [len(own) for own in found] == sorted(map(len, found), reverse=True)
    for (one, a), (other, b) in product(zip(found, modules.cluster_m, strict=True), repeat=2):
        assert (a == b) == (components[one][1] == components[other][1])


@pytest.mark.parametrize("decimals", [0, 6])
def test_the_tree_equals_scipys_with_and_without_ties(decimals):
    profiles = np.random.default_rng(0).normal(size=(600, 6)).round(decimals)
    profiles[::5, :3] = np.nan
    distances = profile_distances(profiles)
    assert abs(distances - np.sqrt(np.nanmean((profiles[:, None] - profiles) ** 2, axis=2))).max() < 1e-6
    expected = linkage(squareform(distances), "complete")
    assert np.column_stack(complete_linkage(distances)).tolist() == expected[:, :3].tolist()


def test_the_split_keeps_like_profiles_together_and_copes_with_equal_ones():
    generator = np.random.default_rng(0)
    kind = np.arange(3000) % 6
    profiles = (np.eye(6).repeat(3, axis=1)[kind] + generator.normal(0, 0.05, (3000, 18))).astype(np.float32)
    profiles[::7, 0] = np.nan
    parts = split(profiles, 520, generator)
    assert sorted(np.concatenate(parts)) == list(range(3000))
    assert [len(set(kind[part])) for part in parts] == [1] * 6
    assert max(map(len, split(np.ones((1000, 4), np.float32), 300, generator))) <= 300


@pytest.mark.parametrize("edges", [0, 1, 3])
def test_tiny_networks_have_no_modules(edges):
    hierarchy = build_hierarchy(np.arange(edges), np.arange(edges) + 1, np.full((edges, 5), 0.5), 0.34)
    assert select_modules([np.arange(edges)], [hierarchy]).module_e.tolist() == [-1] * edges


def test_mean_correlations_within_and_between_overlapping_sets():
    values = np.random.default_rng(0).normal(size=(9, 30)).astype(np.float32).cumsum(axis=0)
    values[8] = np.nan
    members = sparse.csr_array([[1.0, 1, 1, 1, 0, 0, 0, 0, 1], [0, 0, 0, 1, 1, 1, 1, 1, 0]])
    r = np.corrcoef(values[:8]) + np.diag([np.nan] * 8)
    found = mean_correlations(to_scores(values, "pearson"), members, np.array([[0, 1, 0], [0, 1, 1]]))
    assert found == pytest.approx([np.nanmean(r[:4, :4]), np.nanmean(r[3:, 3:]), np.nanmean(r[:4, 3:])], abs=1e-6)


def test_datasets_as_replicates_hold_the_level_and_edges_do_not():
    generator, inside = np.random.default_rng(0), np.arange(30) < 6
    r_med = generator.normal(0.4, 0.15, (4000, 1, 30)) + generator.normal(0, 0.1, (4000, 20, 30))
    means = r_med.mean(axis=1)
    p = group_test(np.stack([np.ones_like(means), means, means**2]), inside)[2]
    assert p == pytest.approx(stats.ttest_ind(means[:, inside], means[:, ~inside], axis=1).pvalue)
    assert 0.04 < np.mean(p < 0.05) < 0.06
    assert np.mean(group_test(np.stack([(r_med**k).sum(axis=1) for k in range(3)]), inside)[2] < 0.05) > 0.5
