"""The run's findings, in sentences."""

import pandas as pd

from exprlake.errors import counted, few


def summarise(pairs: pd.DataFrame, samples: int) -> list[str]:
    if pairs.empty:
        return [f"No duplicates were found among {counted(samples, 'sample')}."]
    kinds = ", ".join(f"{kind} ({count:,})" for kind, count in pairs["kind"].value_counts().items())
    places = pairs.groupby(["study_a", "study_b"]).size().sort_values(ascending=False, kind="stable")
    named = [f"{f'within {a}' if a == b else f'{a} and {b}'} ({count:,})" for (a, b), count in places.items()]
    return [
        f"{counted(len(pairs), 'pair')} among {counted(samples, 'sample')} may be duplicates. By kind: {kinds}.",
        f"They are in: {few(named, 10)}.",
        f"Labels conflict in {counted(int(pairs['conflicts'].notna().sum()), 'pair')}. "
        "To keep a copy out of every analysis, give it a reason in a sample sheet's exclude column.",
    ]
