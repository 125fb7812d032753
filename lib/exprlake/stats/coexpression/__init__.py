"""Differential co-expression over many datasets, after Xu et al. 2008.

``to_scores`` and ``sample_background`` prepare each dataset, and ``screen_pairs`` scans all gene pairs. By default
``compare_candidates`` and ``significance`` then test the strong pairs, and ``find_communities`` gives modules.
As published, ``find_edges`` tests by ranks, ``relabelled_edges`` gives the null, and ``build_hierarchy`` and
``select_modules`` cut the network into modules.

Further axes: ``a`` and ``b`` two blocks of genes, ``e`` pairs or edges, ``t`` strata, ``m`` modules, ``f`` folds.
"""

from exprlake.stats.coexpression.communities import find_communities
from exprlake.stats.coexpression.difference import DatasetDesign, compare_candidates, compare_sides, significance
from exprlake.stats.coexpression.edges import Criteria, Pairs, find_edges, relabelled_edges
from exprlake.stats.coexpression.modules import build_hierarchy, select_modules
from exprlake.stats.coexpression.moments import sample_background, z_moments
from exprlake.stats.coexpression.ranksum import RankSum
from exprlake.stats.coexpression.scores import sample_levels, to_scores, without_artefacts
from exprlake.stats.coexpression.screen import Screen, screen_pairs

__all__ = [
    "Criteria",
    "DatasetDesign",
    "Pairs",
    "RankSum",
    "Screen",
    "build_hierarchy",
    "compare_candidates",
    "compare_sides",
    "find_communities",
    "find_edges",
    "relabelled_edges",
    "sample_background",
    "sample_levels",
    "screen_pairs",
    "select_modules",
    "significance",
    "to_scores",
    "without_artefacts",
    "z_moments",
]
