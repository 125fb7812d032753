"""Linear mixed models with random intercepts, for many features that share one design.

>>> import numpy as np, pandas as pd
>>> samples = pd.DataFrame({"disease": ["cancer", "normal"] * 4, "patient": [1, 1, 2, 2, 3, 3, 4, 4]})
>>> values_sg = np.array([[5.0, 4.1, 7.2, 6.0, 9.1, 8.0, 6.3, 5.5]]).T
>>> formula = parse_formula("y ~ disease + (1|patient)")
>>> model = build_design(samples, formula, Estimand("disease", "cancer", "normal")).model()
>>> fit = fit_mixed(model, model.summarise(values_sg))
>>> fit.estimate.round(2), fit.df.round(1)
(array([1.]), array([3.]))

Axes: ``s`` sample, ``g`` feature, ``c`` fixed column, ``k`` random term, ``p`` draw, ``t`` flipped unit.
"""

from exprlake.stats.mixed.design import Design, Estimand, build_design
from exprlake.stats.mixed.fit import MixedFit, fit_mixed, moderated_fit
from exprlake.stats.mixed.formula import Formula, parse_formula
from exprlake.stats.mixed.model import MixedModel
from exprlake.stats.mixed.permutations import Shuffle, SignFlip

__all__ = [
    "Design",
    "Estimand",
    "Formula",
    "MixedFit",
    "MixedModel",
    "Shuffle",
    "SignFlip",
    "build_design",
    "fit_mixed",
    "moderated_fit",
    "parse_formula",
]
