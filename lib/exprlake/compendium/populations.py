"""The populations of a harmonised matrix. Each was put on a scale of its own, so no job may compare two."""

import pandas as pd

from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, few
from exprlake.lake.snapshot import Snapshot

NAMED_POPULATIONS = 4


def populations_of(snapshot: Snapshot, matrix: str) -> dict[str, int]:
    """A number for each study of a matrix, shared by the studies that were harmonised together."""
    numbers: dict[tuple[str, ...], int] = {}
    by_identity: dict[int, int] = {}  # thousands of studies may share one long list
    population_of = {}
    for name, study in studies_of(snapshot, matrix).items():
        if id(study.parents) not in by_identity:
            by_identity[id(study.parents)] = numbers.setdefault(tuple(study.parents), len(numbers))
        population_of[name] = by_identity[id(study.parents)]
    return population_of


def require_one_population(snapshot: Snapshot, matrix: str, samples: pd.DataFrame) -> None:
    """Refuse rows of the sample table that were not all harmonised together. Ingested values always pass."""
    if matrix == INGESTED:
        return
    studies = samples.drop_duplicates("study")
    populations = studies.groupby(studies["study"].map(populations_of(snapshot, matrix)))
    if populations.ngroups < 2:
        return
    described = []
    for _, own in populations:
        tissues = few(own["tissue"].dropna().unique(), 2) if "tissue" in own else ""
        described.append(f"{tissues} ({few(own['study'], 2)})".strip())
    raise InputError(
        f"The selection spans {len(described)} populations of the matrix '{matrix}', which were harmonised apart, so "
        f"their values cannot be compared: {few(described, NAMED_POPULATIONS)}. Select one with --where, use the "
        "ingested matrix, or harmonise them together with --within none."
    )
