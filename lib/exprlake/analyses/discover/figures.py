"""Figures of ``discover``. Each shows one tissue, by default the one with the most called samples."""

import numpy as np
import pandas as pd

from exprlake.analyses.names import sample_names
from exprlake.analyses.result import Result
from exprlake.compendium.align import align
from exprlake.compendium.labels import as_numbers
from exprlake.compendium.selection import select_samples
from exprlake.errors import InputError, did_you_mean
from exprlake.figures.charts import evenly, strips
from exprlake.figures.heatmap import heatmap
from exprlake.figures.style import GREY, PALETTE, Drawing, blank, figure, line
from exprlake.stats.subtypes.calling import z_scores
from exprlake.stats.survival import kaplan_meier

HEATMAP_GENES = 36
HEATMAP_SAMPLES = 400
HEATMAP_STUDIES = 10
BETWEEN = "between two"


def marker_heatmap(result: Result, tissue: str | None = None) -> Drawing:
    """The subtypes' best markers, as z-scores within study, with samples in order of subtype."""
    tissue, calls, colours = _of_tissue(result, tissue)
    markers = result.frame("markers")
    markers = markers[markers["subtype"].isin(colours) & (markers["effect"] > 0)]
    if markers.empty:
        return blank(f"No gene is higher in a subtype of {tissue}")
    genes_per_subtype = max(1, HEATMAP_GENES // markers["subtype"].nunique())
    widely_measured = markers.sort_values(["subtype", "cohorts"], ascending=[True, False], kind="stable")
    genes = widely_measured.groupby("subtype").head(genes_per_subtype)["gene"].unique()

    calls = calls[calls["study"].isin(calls["study"].value_counts().index[:HEATMAP_STUDIES])]
    aligned = align(result.source, calls, result.settings.matrix, "gene")
    reader = aligned.reader.reindexed(pd.Index(aligned.features).get_indexer(genes))
    scores_sg = np.empty(reader.shape, np.float32)
    for rows in aligned.rows_by("study").values():
        scores_sg[rows] = z_scores(reader.read(samples=rows))

    samples = aligned.samples.sort_values(["subtype", "study", "margin"], ascending=[True, True, False])
    shown = samples.iloc[evenly(len(samples), HEATMAP_SAMPLES)]
    marks = [(name, (shown["subtype"] == name).to_numpy(bool), colour) for name, colour in colours.items()]
    title = f"Markers of the subtypes of {tissue}"
    return heatmap(scores_sg[shown.index].T, genes, sample_names(shown), title, "z-score", limit=2.5, strips=marks)


def margins(result: Result, tissue: str | None = None) -> Drawing:
    """How sure each sample's call is, study by study."""
    tissue, calls, colours = _of_tissue(result, tissue)
    rows = calls.assign(name=sample_names, value=calls["margin"], kind=calls["subtype"].fillna(BETWEEN))
    return strips(rows, colours | {BETWEEN: GREY}, f"Calls in {tissue}", "margin", [result.settings.min_margin])


def survival_curves(result: Result, tissue: str | None = None) -> Drawing:
    """Kaplan-Meier curves of the subtypes, in the tissue's study with the most events."""
    tissue, calls, colours = _of_tissue(result, tissue)
    labels = select_samples(result.source, None, result.settings.matrix)
    labels = labels.reindex(columns=["study", "sample", "time_months", "event"])
    followed = calls.dropna(subset="subtype").merge(labels)
    followed = followed.assign(time=as_numbers(followed["time_months"]), event=as_numbers(followed["event"]))
    followed = followed[(followed["time"] >= 0) & followed["event"].isin([0, 1])]
    if not followed["event"].any():
        raise InputError(f"No sample of {tissue} that has a subtype has follow-up.")

    study = followed.groupby("study")["event"].sum().idxmax()
    traces = []
    for name, own in followed[followed["study"] == study].groupby("subtype"):
        curve = kaplan_meier(own["time"], own["event"])
        time = np.repeat(np.append(0, curve["time"]), 2)[1:]
        survival = np.repeat(np.append(1, curve["survival"]), 2)[:-1]
        traces.append(line(time, survival, colours[str(name)], width=2, name=f"{name} ({len(own):,})"))
    return figure(traces, f"Subtypes in {study}", "months", "share with no event", yaxis={"range": [0, 1.02]})


def _of_tissue(result: Result, tissue: str | None) -> tuple[str, pd.DataFrame, dict[str, str]]:
    """The tissue, its calls, and a colour for each of its subtypes."""
    calls = result.frame("calls")
    if calls.empty:
        raise InputError("The run found no subtypes, so there is nothing to draw.")
    tissues = calls["tissue"].value_counts().index
    if tissue is not None and tissue not in tissues:
        raise InputError(f"No subtypes were found in '{tissue}'.{did_you_mean(tissue, tissues)}")
    tissue = tissue or tissues[0]
    own = calls[calls["tissue"] == tissue]
    names = sorted(own["nearest"].unique(), key=lambda name: (len(name), name))
    return tissue, own, {name: PALETTE[place % len(PALETTE)] for place, name in enumerate(names)}
