"""The page about raw arrays: their measures, and which were left out and why."""

import math

import numpy as np
import pandas as pd

from exprlake.analyses.names import sample_names
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, sections_of
from exprlake.compendium.arrays.quality import U133
from exprlake.compendium.arrays.settings import LIMITS
from exprlake.compendium.arrays.tables import QUALITY
from exprlake.compendium.tables import SAMPLES
from exprlake.errors import counted
from exprlake.figures.charts import strips
from exprlake.figures.style import DOWN, PALETTE, UP
from exprlake.lake.snapshot import Snapshot

_TITLES = {
    "background": ("Average background", "Stray signal, from the dimmest probes of each zone."),
    "scale_factor": ("Scale factor", "High for a dim array."),
    "percent_present": ("Percent present", "Probe sets whose perfect matches outshine their mismatches."),
    "degradation_slope": ("RNA degradation slope", "High where 5' ends are lost. Compare within one chip type only."),
    "rle_median": ("Median RLE", "How far the array's values lie from those of its study."),
    "nuse_median": ("Median NUSE", "How poorly the array fits the probe effects of its study."),
    "gnuse_median": ("Median GNUSE", "How poorly the array fits the frozen probe effects."),
}
_DEPEND_ON_CHIP = ("background", "scale_factor", "percent_present", "degradation_slope")
_COLOURS = {"passed": DOWN, "flagged": PALETTE[4], "excluded": UP}
_GROUPS = ["tissue", "disease"]


def quality_page(snapshot: Snapshot) -> Page | None:
    """The page about the quality of raw arrays, or None for a lake that has none."""
    if not snapshot.files(QUALITY.name):
        return None
    arrays = _judged(snapshot)
    stored = arrays[arrays["outcome"] != "not stored"]
    counts = arrays["outcome"].value_counts()
    summary = (
        f"Of {counted(len(arrays), 'CEL file')}, {counts.get('passed', 0):,} passed every measure, "
        f"{counts.get('flagged', 0):,} {'is' if counts.get('flagged') == 1 else 'are'} flagged and kept, and analyses "
        f"leave out {counts.get('excluded', 0) + counts.get('not stored', 0):,}. An array is excluded if it fails two "
        "measures, fails GNUSE, or repeats another. A sample sheet with 'no' in its exclude column brings it back."
    )
    lost: Blocks = [Grid(arrays.loc[arrays["reason"].notna(), ["study", "sample", "outcome", "reason", "file"]])]
    if counts.get("excluded") and stored[_GROUPS].notna().any(axis=None):
        caption = "Limits also reject unusual tissues: look for a group that loses more than its share."
        lost.append(Grid(_outcomes(stored, _GROUPS), caption))
    measured = [name for name in _TITLES if stored[name].notna().any()]
    sections: dict[str, Blocks] = {
        "Outcomes": [summary, Grid(_outcomes(arrays, ["study", "normalization"]))],
        "Left out": lost,
        "Measures": [_chart(stored, name) for name in measured],
        "Arrays": [Grid(stored[["study", "sample", "outcome", "flags", *measured, "chip", "scan_date"]])],
    }
    return Page("Array quality", sections_of(sections), key="quality")


def _judged(snapshot: Snapshot) -> pd.DataFrame:
    """Each raw array's measures, with its ``outcome`` and ``reason``.

    The sample table has the last word on an outcome, since a sheet can overrule a verdict either way.
    """
    labels = snapshot.frame(SAMPLES).reindex(columns=["study", "sample", "exclude", *_GROUPS])
    arrays = snapshot.frame(QUALITY).merge(labels, "left", ["study", "sample"])
    is_stored = arrays["status"] == "stored"
    outcomes = [~is_stored, arrays["exclude"].notna(), (arrays["flags"].map(len) > 0) | arrays["excluded"]]
    return arrays.assign(
        outcome=np.select(outcomes, ["not stored", "excluded", "flagged"], "passed"),
        reason=arrays["exclude"].astype(object).where(is_stored, arrays["reason"]),
    )


def _outcomes(arrays: pd.DataFrame, by: list[str]) -> pd.DataFrame:
    counts = pd.crosstab([arrays[name].astype(object).fillna("unknown") for name in by], arrays["outcome"])
    return counts.reindex(columns=[*_COLOURS, *({"not stored"} & set(counts))], fill_value=0).reset_index()


def _chart(arrays: pd.DataFrame, measure: str) -> Chart:
    rows = arrays.assign(name=sample_names, value=arrays[measure], kind=arrays["outcome"]).dropna(subset="value")
    title, meaning = _TITLES[measure]
    limits = [limit for limit in LIMITS[measure] if math.isfinite(limit)]
    if measure in _DEPEND_ON_CHIP and not all(U133.search(chip) for chip in rows["chip"].fillna("").unique()):
        limits = []
        caption = f"{meaning} By default, arrays of chips other than U133 are held to their study's median."
    else:
        caption = f"{meaning} Dotted lines are the default limits."
    return Chart(strips(rows, _COLOURS, title, "", limits), caption)
