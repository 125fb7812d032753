"""The run's findings, in sentences."""

import pandas as pd

from exprlake.analyses.harmonize.settings import METHODS, HarmonizeSettings
from exprlake.errors import counted, few


def summarise(populations: pd.DataFrame, settings: HarmonizeSettings) -> list[str]:
    """From the table of populations, largest first."""
    largest = populations.iloc[0]
    lines = [
        f"Differences between {largest['studies']} studies ({largest['population']}) were "
        f"{largest['study_share_before']:.1%} of the variance, and are {largest['study_share_after']:.1%} after "
        f"{METHODS[settings.method]}.",
        f"The matrix '{settings.derived_matrix()}' holds {counted(populations['samples'].sum(), 'sample')} of "
        f"{populations['studies'].sum()} studies. Other jobs take it as --matrix; the ingested values are unchanged.",
    ]
    if len(populations) > 1:
        lines.append(
            f"It has {len(populations)} populations, each on a scale of its own, so a job that compares studies needs "
            f"a --where that selects one: {few(populations['population'], 20)}."
        )

    protected = populations.dropna(subset="protected")
    if len(protected):
        names = protected["population"] + " (" + protected["protected"] + ")"
        lines.append(f"The effects of these labels were kept, with the differences of make-up: {few(names, 20)}.")
    anchored = populations[populations["learnt_from"] != "all"]
    if len(anchored):
        names = anchored["population"] + " (" + anchored["learnt_from"] + ")"
        lines.append(
            f"The mix of {settings.anchor} differs between studies, so the correction was learnt from one kind of "
            f"sample: {few(names, 20)}."
        )
    return lines
