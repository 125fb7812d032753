"""Label columns that a lake need not have, and how studies differ in their mix of labels."""

import pandas as pd

from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.selection import require_columns
from exprlake.stats.labels import label_text

FREE_TEXT = ("title", "description", "characteristics", "source_name", "comment", "note", "notes")
"""Labels that hold prose, and so do not sort samples into kinds."""
UNEQUAL_FROM = 0.3
"""The gap between two studies' shares of one value that is worth a warning."""


def label_columns(samples: pd.DataFrame, settings: AnalysisSettings, setting: str) -> list[str]:
    """The columns that a setting names, or none for ``none``. Only those of its default may be absent."""
    given = getattr(settings, setting)
    default = type(settings).model_fields[setting].default
    names = [name for name in ([given] if isinstance(given, str) else given) if name != "none"]
    if given != default:
        require_columns(samples, *names)
    return [name for name in names if name in samples]


def shares_by_study(samples: pd.DataFrame, column: str) -> pd.DataFrame:
    """The share of each value of a label, as studies by values, in the studies where most samples have the label."""
    known = samples[column].notna()
    labelled = samples[known & (known.groupby(samples["study"]).transform("mean") > 0.5)]
    counts = labelled.groupby(["study", column]).size().unstack(fill_value=0)
    return counts.div(counts.sum(axis=1), axis=0)


def unequal_mix(shares: pd.DataFrame) -> str:
    """The widest gap between studies in words, or "" if it is narrow."""
    gaps = shares.max() - shares.min()
    if not (gaps > UNEQUAL_FROM).any():
        return ""
    widest = shares[gaps.idxmax()]
    value = label_text(widest.name)
    return f"{value} in {widest.max():.0%} of {widest.idxmax()} but {widest.min():.0%} of {widest.idxmin()}"
