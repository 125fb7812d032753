"""The first page: what the lake holds, how sound it is, and what was run on it."""

from collections.abc import Sequence

import pandas as pd

from exprlake.analyses.pages import Blocks, Chart, Grid, Page, sections_of
from exprlake.compendium.tables import INGESTED, SAMPLES, STUDIES
from exprlake.errors import counted
from exprlake.figures.style import DOWN, GREY, UP, Drawing, bars, distinct, figure
from exprlake.lake.snapshot import Snapshot
from exprlake.report.entry import Entry

MAX_TISSUES = 30
_LABELS = ["study", "sample", "tissue", "disease", "exclude"]
_COLOURS = {"cancer": UP, "normal": DOWN, "other or unknown": GREY}


def overview_page(snapshot: Snapshot, entries: Sequence[Entry]) -> Page:
    """The lake's studies, its analyses, checks of its data, and its runs."""
    stored = snapshot.frame(STUDIES)
    stored["samples"] = stored["samples"].map(len)
    is_ingested = stored["matrix"] == INGESTED
    studies = stored[is_ingested].set_index("study")
    derived = stored[~is_ingested].groupby("matrix")["samples"].agg(studies="size", samples="sum")

    labels = snapshot.read(SAMPLES)
    present = [name for name in _LABELS if name in labels.column_names]
    samples = labels.select(present).to_pandas().reindex(columns=_LABELS).astype(object)

    sections: dict[str, Blocks] = {
        "Studies": [*_studies(studies, samples), Grid(derived.reset_index(), "Harmonised matrices.")],
        "Analyses": [Grid(_analyses(entries), page_column="analysis", if_empty="None has been run.")],
        "Quality": _quality(studies, samples),
        "Runs": [Grid(_runs(snapshot), "Every change to the lake, latest first.")],
    }
    return Page("Overview", sections_of(sections), key="index")


def _analyses(entries: Sequence[Entry]) -> pd.DataFrame:
    rows = []
    for entry in entries:
        state = f"out of date: {entry.staleness}" if entry.staleness else "up to date"
        finding = "".join(entry.result.summary[:1])
        rows.append((entry.title, entry.result.job.question, finding, entry.result.run.run, state))
    return pd.DataFrame(rows, columns=["analysis", "question", "finding", "run", "state"])


def _studies(studies: pd.DataFrame, samples: pd.DataFrame) -> Blocks:
    disease = samples["disease"].where(samples["disease"].isin(_COLOURS), "other or unknown")
    tissues = samples[["study", "tissue"]].dropna().astype(str).drop_duplicates()
    listed = studies.assign(
        tissues=tissues.groupby("study")["tissue"].agg(", ".join),
        **{side: (disease == side).groupby(samples["study"]).sum() for side in ("cancer", "normal")},
    )
    shown = ["platform", "samples", "cancer", "normal", "features", "genes", "tissues"]
    blocks: Blocks = [
        f"The lake has {counted(len(studies), 'study', 'studies')} with {counted(len(samples), 'sample')}, measured on "
        f"{counted(studies['feature_list'].nunique(), 'distinct list')} of features."
    ]
    if len(tissues):
        blocks.append(Chart(_by_tissue(samples["tissue"], disease), wide=True))
    return [*blocks, Grid(listed[shown].reset_index(), "Each study leads to its samples and to the analyses of it.")]


def _by_tissue(tissue: pd.Series, disease: pd.Series) -> Drawing:
    counts = pd.crosstab(tissue.fillna("unknown").astype(str), disease)
    shown = counts.loc[counts.sum(axis=1).nlargest(MAX_TISSUES).index]
    names = distinct(shown.index, 24)
    traces = [bars(names, shown[side], colour, name=side) for side, colour in _COLOURS.items() if side in shown]
    title = "Samples by tissue"
    if len(shown) < len(counts):
        title += f": the largest {len(shown)} of {len(counts):,}"
    return figure(traces, title, y="samples", barmode="stack", xaxis={"type": "category"}, showlegend=True)


def _quality(studies: pd.DataFrame, samples: pd.DataFrame) -> Blocks:
    by_study = samples.groupby("study")
    checks = studies[["scale", "scale_origin", "samples"]].assign(
        excluded=by_study["exclude"].count(),
        no_tissue=by_study.size() - by_study["tissue"].count(),
        no_disease=by_study.size() - by_study["disease"].count(),
        percent_missing=100 * studies["missing"] / studies["samples"] / studies["features"],
    )
    excluded = samples[["study", "sample", "exclude"]].dropna().rename(columns={"exclude": "reason"})
    return [
        f"Studies with missing values: {(studies['missing'] > 0).sum():,}. "
        f"Studies whose scale was inferred: {(studies['scale_origin'] == 'inferred').sum():,}. "
        f"Excluded samples: {len(excluded):,}.",
        Grid(
            checks.sort_values("percent_missing", ascending=False, kind="stable").reset_index(),
            "Each study's scale, its samples that are excluded or lack a label, and its missing values.",
        ),
        Grid(excluded, "Excluded samples, which no analysis uses."),
    ]


def _runs(snapshot: Snapshot) -> pd.DataFrame:
    rows = [
        (
            run.run,
            run.job,
            run.analysis,
            f"{run.finished:%Y-%m-%d %H:%M}",
            (run.finished - run.started).total_seconds(),
            "".join(run.summary[:1]),
        )
        for run in snapshot.runs[::-1]
    ]
    return pd.DataFrame(rows, columns=["run", "job", "analysis", "finished (UTC)", "seconds", "summary"])
