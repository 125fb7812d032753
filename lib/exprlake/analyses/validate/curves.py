"""ROC curves and areas, drawn from the rows of ``validate_auc`` and ``validate_scores``."""

from collections.abc import Sequence

import pandas as pd

from exprlake.analyses.pages import Chart
from exprlake.analyses.signatures.describe import DRAWN_COHORTS, DRAWN_SIGNATURES
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.charts import forest
from exprlake.figures.style import DOWN, GREY, PALETTE, Drawing, figure, line, rule, shortened
from exprlake.stats.roc import roc_curve

DRAWN_CURVES = 10


def charts(areas: pd.DataFrame, scores: pd.DataFrame, sides: Sequence[str]) -> list[Chart]:
    """The ROC curves and the areas of each of the first few signatures. ``sides`` is the case and the control."""
    curves = (
        f"The AUC is in brackets, and the dotted line is chance. Up to {DRAWN_CURVES} cohorts are drawn, the largest."
    )
    limits = f"Bars are 95% limits. Up to {DRAWN_COHORTS} cohorts are drawn, the largest."
    drawn = []
    for name in scores["signature"].unique()[:DRAWN_SIGNATURES]:
        drawn += [Chart(draw_curves(areas, scores, sides, name), curves), Chart(draw_areas(areas, name), limits)]
    return drawn


def draw_curves(areas: pd.DataFrame, scores: pd.DataFrame, sides: Sequence[str], signature: str | None) -> Drawing:
    """One signature's ROC curves."""
    cohorts = _largest(areas, signature, DRAWN_CURVES)
    signature = cohorts["signature"].iloc[0]
    scores = scores[scores["signature"] == signature]
    traces = [line([0, 1], [0, 1], GREY, "dot")]
    for cohort, area, colour in zip(cohorts["cohort"], cohorts["auc"], PALETTE, strict=False):
        own = scores[scores["cohort"] == cohort]
        curve = roc_curve(own["score"].to_numpy(), own["is_case"].to_numpy(bool))
        traces.append(line(*curve, colour, width=2, name=f"{shortened(cohort, 24)} ({area:.2f})"))
    return figure(
        traces,
        f"{signature}: ROC curves",
        f"share of {sides[1]} called {sides[0]}",
        f"share of {sides[0]} found",
        xaxis={"range": [-0.02, 1.02]},
        yaxis={"range": [-0.02, 1.02]},
        height=480,
    )


def draw_areas(areas: pd.DataFrame, signature: str | None) -> Drawing:
    """One signature's area in each cohort."""
    rows = _largest(areas, signature, DRAWN_COHORTS).sort_values("auc", ascending=False, kind="stable")
    title = f"{rows['signature'].iloc[0]}: AUC by cohort"
    drawing = forest(list(rows["cohort"]), rows["auc"], rows["lower"], rows["upper"], DOWN, title, "AUC")
    drawing["layout"]["shapes"] = [rule("x", 0.5, GREY, dash="dot")]
    drawing["layout"]["xaxis"]["range"] = [-0.02, 1.02]
    return drawing


def _largest(areas: pd.DataFrame, signature: str | None, count: int) -> pd.DataFrame:
    """The cohorts whose smaller class is largest: a choice that does not look at the result."""
    tested = areas[areas["status"] == "ok"]
    rows = tested[tested["signature"] == (signature or tested["signature"].iloc[0])]
    if rows.empty:
        raise InputError(f"No signature '{signature}' was tested.{did_you_mean(signature or '', tested['signature'])}")
    return rows.loc[rows[["cases", "controls"]].min(axis=1).nlargest(count).index]
