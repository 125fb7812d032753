"""Cross-platform normalisation (XPN; Shabalin et al. 2008). It never sees a label.

Features fall into clusters and samples into clusters that span both cohorts. Each cohort gets a block model,
and its values are rebuilt from the pooled model and their own residuals.
"""

from exprlake.stats.xpn.clusters import Options
from exprlake.stats.xpn.merge import Merge, xpn
from exprlake.stats.xpn.model import BlockModel, fit_blocks, pooled_maps
from exprlake.stats.xpn.reference import Reference, join, references

__all__ = ["BlockModel", "Merge", "Options", "Reference", "fit_blocks", "join", "pooled_maps", "references", "xpn"]
