"""Figures of ``subtypes``. Those of one comparison take its row in the ``equivalence`` table, by default the first."""

from functools import lru_cache

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import linkage

from exprlake.analyses.names import full_names, sample_names
from exprlake.analyses.parts import part_of
from exprlake.analyses.result import Result
from exprlake.analyses.shared_columns import LINKAGE
from exprlake.analyses.subtypes.summary import COMPARISON
from exprlake.compendium.align import align
from exprlake.errors import InputError
from exprlake.figures.charts import strips, up_and_down
from exprlake.figures.heatmap import heatmap
from exprlake.figures.scatter import labelled_scatter
from exprlake.figures.style import DOWN, GREY, INK, PALETTE, UP, Drawing, figure, line
from exprlake.stats.centring import means, median_centred

HEATMAP_FEATURES = 30


def dendrogram(result: Result, comparison: int = 0) -> Drawing:
    """Two cohorts' joint tree over strips of cohort and subtype, and a heat map of the signature."""
    key, samples = _comparison_rows(result, "joint", comparison)
    tree = _comparison_rows(result, "trees", comparison)[1]
    genes, values = _markers(result, samples)
    return heatmap(
        values.T,
        genes,
        sample_names(samples),
        f"Joint clustering after {key['merge']}",
        "log2, centred in each cohort",
        limit=3,
        row_tree=linkage(np.nan_to_num(values.T), "average") if len(genes) > 1 else None,
        column_tree=tree[LINKAGE].to_numpy(float),
        strips=[
            (key["study_a"], (samples["study"] == key["study_a"]).to_numpy(bool), PALETTE[5]),
            (key["study_b"], (samples["study"] == key["study_b"]).to_numpy(bool), PALETTE[6]),
            (result.settings.subtype, samples["labelled"].to_numpy(bool), UP),
            ("best node", samples["in_node"].to_numpy(bool), INK),
        ],
    )


def components(result: Result, comparison: int = 0) -> Drawing:
    """Two joined cohorts' first components, coloured by cohort and subtype."""
    key, samples = _comparison_rows(result, "joint", comparison)
    subtype = samples["labelled"].map({True: result.settings.subtype, False: "other"})
    labels = pd.DataFrame({"group": subtype + ", " + samples["study"], "subtype": subtype, "cohort": samples["study"]})
    title = f"After {key['merge']}"
    return labelled_scatter(samples["pc1"], samples["pc2"], sample_names(samples), labels, title, height=460)


def cross_prediction(result: Result, comparison: int = 0) -> Drawing:
    """Each of two cohorts' margins by the classifier of the other."""
    samples = _comparison_rows(result, "joint", comparison)[1]
    return _strips(result, samples.assign(margin=samples["cross_margin"]), "Each cohort as the other predicts it")


def margins(result: Result) -> Drawing:
    """Every sample's margin, by cohort."""
    return _strips(result, result.frame("calls").dropna(subset="margin"), f"Likeness to {result.settings.subtype}")


def all_cohorts(result: Result) -> Drawing:
    """Every sample's first components on the classifier's features, coloured by call, cohort or label."""
    calls = result.frame("calls")
    subtype = result.settings.subtype
    how = calls["labelled"].isna().map({True: "by call", False: "by label"})
    status = calls["labelled"].astype("boolean").fillna(calls["called"]).map({True: subtype, False: "other"})
    labels = pd.DataFrame({"status": status + ", " + how, "cohort": calls["study"], "label": calls["label"]})
    return labelled_scatter(calls["pc1"], calls["pc2"], sample_names(calls), labels, "All cohorts")


def sam_plot(result: Result) -> Drawing:
    """Each feature's score against the one expected at its rank."""
    rows = result.frame("signature").dropna(subset="d")
    traces = up_and_down(rows["expected"], rows["d"], full_names(rows), rows["selected"], rows["d"] > 0)
    ends = [rows["expected"].min(), rows["expected"].max()]
    return figure([*traces, line(ends, ends, dash="dot")], "SAM scores against chance", "expected score", "score d")


def _markers(result: Result, samples: pd.DataFrame) -> tuple[pd.Series, np.ndarray]:
    """Those of the signature's best features that differ most in these samples, centred in each cohort."""
    signature, all_values = _best_features(result)
    sample_values = all_values.loc[pd.MultiIndex.from_frame(samples[["study", "sample"]])]
    measured = sample_values.notna().any().to_numpy()
    cohorts = [median_centred(rows.to_numpy()[:, measured]) for _, rows in sample_values.groupby("study", sort=False)]
    values = np.vstack(cohorts)
    inside = samples["labelled"].to_numpy(bool)
    difference_g = means(values[inside]) - means(values[~inside])
    shown = np.argsort(-np.abs(difference_g))[:HEATMAP_FEATURES]
    return full_names(signature[measured]).iloc[shown], values[:, shown]


@lru_cache(maxsize=1)
def _best_features(result: Result) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The head of the signature, and its values in every compared sample. A report draws hundreds of comparisons."""
    samples = result.frame("joint")[["study", "sample"]].drop_duplicates()
    aligned = align(result.source, samples, result.settings.matrix, result.facts["level"])
    signature = result.frame("signature").dropna(subset="d")
    signature = signature[signature["feature"].isin(aligned.features)][: 10 * HEATMAP_FEATURES]
    values = aligned.reader.read(pd.Index(aligned.features).get_indexer(pd.Index(signature["feature"])))
    return signature, pd.DataFrame(values, pd.MultiIndex.from_frame(aligned.samples[["study", "sample"]]))


def _strips(result: Result, samples: pd.DataFrame, title: str) -> Drawing:
    subtype = result.settings.subtype
    kinds = samples["labelled"].map({True: f"labelled {subtype}", False: "labelled otherwise"}).fillna("unlabelled")
    colours = {"unlabelled": GREY, "labelled otherwise": DOWN, f"labelled {subtype}": UP}
    return strips(samples.assign(name=sample_names, value=samples["margin"], kind=kinds), colours, title, "margin", [0])


def _comparison_rows(result: Result, table: str, comparison: int) -> tuple[pd.Series, pd.DataFrame]:
    """What names one row of the ``equivalence`` table, and the rows of ``table`` that belong to it."""
    keys = result.frame("equivalence")[[*COMPARISON, "merge"]]
    if not 0 <= comparison < len(keys):
        raise InputError(f"There is no comparison {comparison}: the equivalence table has {len(keys)} rows.")
    key = keys.iloc[comparison]
    return key, part_of(result, table, **dict(key)).reset_index(drop=True)
