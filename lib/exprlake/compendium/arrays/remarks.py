"""What to tell the user about the arrays that were left out, excluded or flagged."""

from collections.abc import Sequence

import pandas as pd

from exprlake.compendium.arrays.records import Array
from exprlake.compendium.labels import with_columns
from exprlake.errors import counted, few

COMPARED = ("tissue", "disease", "material", "subtype", "sex")


def unreadable(arrays: Sequence[Array]) -> list[str]:
    """A sentence for each file that is at fault."""
    faulty = [array for array in arrays if array.status in ("other chip", "unusable")]
    return [f"Left out {array.file}: {array.fault}." for array in faulty]


def new_verdicts(before: Sequence[Array], after: Sequence[Array]) -> list[str]:
    """Sentences on the duplicates, exclusions and flags that are new."""
    known = {(array.sample, array.file_fingerprint): (array.reason, array.flags) for array in before}
    changed = [
        array for array in after if known.get((array.sample, array.file_fingerprint)) != (array.reason, array.flags)
    ]
    notes = [f"Left out {array.file}: {array.reason}." for array in changed if array.status == "duplicate"]
    flagged = []
    for array in changed:
        if array.is_stored and array.reason:
            notes.append(f"Stored {array.sample}, but excluded it from analyses: {array.reason}.")
        elif array.flags and not array.reason:
            flagged.append(f"{array.sample} ({', '.join(array.flags)})")
    if flagged:
        notes.append(f"Flagged and kept {counted(len(flagged), 'array')}: {few(flagged)}.")
    return notes


def conflicts(arrays: Sequence[Array], labels: pd.DataFrame) -> list[str]:
    """Where a duplicate is labelled otherwise than its original. ``labels`` are rows of ``annotations``."""
    labels = with_columns(labels.dropna())
    labels = labels[labels["column"].isin(COMPARED)]
    label_of = {(row.study, row.sample, row.column): row.value for row in labels.itertuples()}
    notes = []
    for array in arrays:
        if not array.original:
            continue
        for column in COMPARED:
            own = label_of.get((*array.key, column))
            other = label_of.get((*array.original, column))
            if own and other and own.lower() != other.lower():
                pair = f"{array.sample} and {array.original_sample}"
                notes.append(f"{pair} are one array, but their {column} is '{own}' and '{other}'.")
    return notes
