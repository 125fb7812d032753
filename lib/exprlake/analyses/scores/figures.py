"""The figure of ``scores``."""

import numpy as np

from exprlake.analyses.result import Result
from exprlake.figures.heatmap import heatmap
from exprlake.figures.style import Drawing

DRAWN_SIGNATURES = 40
DRAWN_GROUPS = 40


def by_tissue(result: Result) -> Drawing:
    """The signatures whose mean score differs most between the largest groups of tissue and disease."""
    means = result.frame("means")
    means = means[means["measured_as"] == means["measured_as"].min()]  # levels, if there are any
    means["group"] = means["tissue"] + ", " + means["disease"]
    largest = means.groupby("group")["samples"].max().nlargest(DRAWN_GROUPS).index
    mean_kt = means[means["group"].isin(largest)].pivot(index="signature", columns="group", values="mean")
    centred_kt = mean_kt.sub(mean_kt.mean(axis=1), axis=0)
    drawn_kt = centred_kt.loc[np.square(centred_kt).sum(axis=1).nlargest(DRAWN_SIGNATURES).index]
    drawn_kt = drawn_kt.iloc[np.argsort(np.nanargmax(drawn_kt.to_numpy(), axis=1), kind="stable")]
    return heatmap(drawn_kt.to_numpy(), drawn_kt.index, drawn_kt.columns, "Scores by tissue", "less the row's mean")
