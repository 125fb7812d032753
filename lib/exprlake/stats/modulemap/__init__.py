"""The module map of Segal et al. 2004, on plain arrays.

Axes are named ``g`` gene, ``s`` set, ``m`` module, ``a`` array and ``d`` direction (induced, repressed).
"""

from exprlake.stats.modulemap.calls import DIRECTIONS, Calls
from exprlake.stats.modulemap.conditional import ConditionalNull
from exprlake.stats.modulemap.conditions import Annotations, enriched_conditions
from exprlake.stats.modulemap.consistency import Judge
from exprlake.stats.modulemap.screen import SetTests, screen
from exprlake.stats.modulemap.tails import ArrayNull
from exprlake.stats.modulemap.tree import clusters_of, merge_sets

__all__ = [
    "DIRECTIONS",
    "Annotations",
    "ArrayNull",
    "Calls",
    "ConditionalNull",
    "Judge",
    "SetTests",
    "clusters_of",
    "enriched_conditions",
    "merge_sets",
    "screen",
]
