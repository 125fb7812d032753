"""What to tell the user about the arrays that were left out, excluded or flagged."""

from collections.abc import Sequence

import pandas as pd

from exprlake.compendium.arrays.records import Array
from exprlake.compendium.labels import with_columns
from exprlake.errors import counted, few

COMPARED = ("tissue", "disease", "material", "subtype", "sex")


def unreadable(arrays: Sequence[Array]) -> list[str]:
    """A sentence for each file that is at fault."""
    return [f"Left out {a.file}: {a.fault}." for a in arrays if a.status in ("other chip", "unusable")]


def new_verdicts(before: Sequence[Array], after: Sequence[Array]) -> list[str]:
    """On the duplicates, exclusions and flags that are new."""
    known = {(array.sample, array.file_fingerprint): (array.reason, array.flags) for array in before}
    news = [a for a in after if known.get((a.sample, a.file_fingerprint)) != (a.reason, a.flags)]
    notes = [f"Left out {array.file}: {array.reason}." for array in news if array.status == "duplicate"]
    notes += [
        f"Stored {a.sample}, but excluded it from analyses: {a.reason}." for a in news if a.is_stored and a.reason
    ]
    if flagged := [f"{a.sample} ({', '.join(a.flags)})" for a in news if a.flags and not a.reason]:
        notes.append(f"Flagged and kept {counted(len(flagged), 'array')}: {few(flagged)}.")
    return notes


def conflicts(arrays: Sequence[Array], labels: pd.DataFrame) -> list[str]:
    """Where a duplicate is labelled otherwise than its original. ``labels`` are rows of ``annotations``."""
    labels = with_columns(labels.dropna())
    labels = labels[labels["column"].isin(COMPARED)]
    said = {(row.study, row.sample, row.column): row.value for row in labels.itertuples()}
    return [
        f"{array.sample} and {array.original_sample} are one array, but their {column} is '{own}' and '{other}'."
        for array in arrays
        for column in COMPARED
        if array.original
        and (own := said.get((*array.key, column)))
        and (other := said.get((*array.original, column)))
        and own.lower() != other.lower()
    ]
