"""Every gene's level in the tumours and normals of each study, for the gene page. It needs no analysis."""

import numpy as np
import pandas as pd

from exprlake.analyses.pages import MAX_FOREST_STUDIES, GeneForest
from exprlake.analyses.settings import NOT_PRIMARY
from exprlake.compendium.align import StudyView, align
from exprlake.compendium.selection import Selection
from exprlake.compendium.studies import RATIO_SCALES, studies_of
from exprlake.errors import InputError, counted
from exprlake.lake.snapshot import Snapshot

MIN_SAMPLES = 3
_RELATIVE_SCALES = (*RATIO_SCALES, "z-score")
_SIDES = ["cancer", "normal"]
_ROW = ["study", "tissue"]


def level_forest(snapshot: Snapshot) -> GeneForest | None:
    """Quartiles of each gene by study, tissue and disease. None if no samples are fit for that."""
    selection = Selection(snapshot)
    samples = _comparable_samples(selection)
    if samples.empty:
        return None
    all_rows = len(samples[_ROW].drop_duplicates())
    samples = _best_rows(samples)
    aligned = align(snapshot, samples, level="gene")
    views = aligned.views("tissue", "disease")

    genes_by_view = [np.flatnonzero(view.positions >= 0) for view in views]
    quartiles = [_quartiles(view)[:, view.positions[genes]] for view, genes in zip(views, genes_by_view, strict=True)]
    lower, median, upper = np.concatenate(quartiles, axis=1)
    groups = pd.DataFrame(
        [(view.study, *view.key, counted(len(view.rows), "sample")) for view in views],
        columns=["label", "group", "series", "detail"],
        dtype="category",
    )
    rows = groups.take(np.repeat(np.arange(len(views)), [len(genes) for genes in genes_by_view]))
    genes = pd.Categorical.from_codes(np.concatenate(genes_by_view), pd.Index(aligned.features))
    rows = rows.reset_index(drop=True).assign(gene=genes, estimate=median, lower=lower, upper=upper)

    caption = (
        "The median and quartiles of each study's samples. Platforms have scales of their own, so compare within a "
        f"row. Studies of ratios or z-scores, and groups of under {MIN_SAMPLES} samples, are not shown."
    )
    caption = " ".join([caption, *selection.notes])
    if all_rows > MAX_FOREST_STUDIES:
        caption += f" Of {all_rows:,} rows, the {MAX_FOREST_STUDIES} largest are kept, first those with both sides."
    title = "level in tumours and normals" if samples["disease"].isin(_SIDES).any() else "level in each study"
    return GeneForest(rows, title, "expression (log2)", caption, reference=None)


def _comparable_samples(selection: Selection) -> pd.DataFrame:
    """The tumours and normals that analyses take by default; in a lake that has neither, samples of any disease."""
    try:
        samples = selection.primary_tissue(selection.matching(None), NOT_PRIMARY, None)
    except InputError:  # every sample is excluded
        return pd.DataFrame()
    studies = studies_of(selection.snapshot)
    fit = [name for name, study in studies.items() if study.genes and study.scale not in _RELATIVE_SCALES]
    samples = samples[samples["study"].isin(fit)]

    labels = samples.reindex(columns=["tissue", "disease"]).astype("string")
    samples = samples.assign(
        tissue=labels["tissue"].fillna("tissue not stated"), disease=labels["disease"].fillna("all samples")
    )
    has_side = samples["disease"].isin(_SIDES)
    samples = samples[has_side] if has_side.any() else samples.assign(disease="all samples")
    group_size = samples.groupby([*_ROW, "disease"])["sample"].transform("size")
    return samples[group_size >= MIN_SAMPLES]


def _best_rows(samples: pd.DataFrame) -> pd.DataFrame:
    """The samples of as many of the forest's rows as it can hold."""
    rows = samples.groupby(_ROW).agg(sides=("disease", "nunique"), size=("sample", "size"))
    best = rows.sort_values(["sides", "size"], ascending=False, kind="stable").index[:MAX_FOREST_STUDIES]
    return samples[pd.MultiIndex.from_frame(samples[_ROW]).isin(best)]


def _quartiles(view: StudyView) -> np.ndarray:
    """Three quartiles by the study's own genes, as ``np.nanquantile`` gives them but many times quicker."""
    tiles = []
    for tile in view.reader.feature_tiles():
        sorted_gs = np.ascontiguousarray(view.reader.read(tile).T)
        sorted_gs.sort(axis=1)  # missing values go last
        last_g = np.maximum(np.isfinite(sorted_gs).sum(axis=1) - 1, 0)
        place = np.outer([0.25, 0.5, 0.75], last_g)
        genes = np.arange(len(sorted_gs))
        below = sorted_gs[genes, np.floor(place).astype(int)]
        above = sorted_gs[genes, np.ceil(place).astype(int)]
        tiles.append(below + (above - below) * (place % 1))
    return np.concatenate(tiles, axis=1).astype(np.float32)
