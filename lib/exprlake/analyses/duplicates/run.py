"""The job: hash and centre each study, then correlate every tile of samples with every other."""

import re
from functools import partial
from itertools import chain, combinations_with_replacement

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.duplicates.comparing import OWN_MEANS_FROM, Comparer
from exprlake.analyses.duplicates.pieces import look_at, tiled
from exprlake.analyses.duplicates.settings import DuplicatesSettings
from exprlake.analyses.duplicates.summary import summarise
from exprlake.analyses.duplicates.tables import PAIRS
from exprlake.errors import counted, few

LEAST_GENES = 10
"""With fewer, different samples can have the same values; with none, they all do."""
KINDS = ("identical", "near copy", "stands out")


def run(context: Context[DuplicatesSettings]) -> Outcome:
    settings = context.settings
    aligned = context.align(context.selection.matching(settings.where), "gene")
    samples, reader = aligned.samples, aligned.reader
    having = np.bincount(reader.list_of_file[reader.file_s], minlength=len(reader.positions)) @ (reader.positions >= 0)
    reader = reader.reindexed(np.sort(np.argsort(-having, kind="stable")[: settings.max_genes]))

    studies = list(samples.groupby("study", sort=False).indices.values())
    tiles = tiled(studies, reader)
    looked = context.map(partial(look_at, reader), tiles, f"Reading {counted(len(samples), 'sample')}")
    looks = sorted(chain.from_iterable(looked), key=lambda look: look.piece.number)
    comparer = Comparer.of(reader, looks, settings)
    pairs = pd.concat(context.map(comparer, list(combinations_with_replacement(tiles, 2)), "Comparing samples"))

    is_bare = np.concatenate([look.counts_s for look in looks]) < LEAST_GENES
    hashes = pd.Series([digest for look in looks for digest in look.hashes])[~is_bare]
    pairs = pairs.merge(_identical(hashes), how="outer", on=["row", "column"])
    pairs["kind"] = np.select(
        [pairs["identical"].notna(), pairs["correlation"] >= settings.min_correlation], KINDS[:2], KINDS[2]
    )
    pairs = _described(pairs, samples, settings.compare)
    if len(bare := samples["study"][is_bare]):
        context.notes.append(
            f"Not compared: {counted(len(bare), 'sample')} of {few(bare.unique(), 30)} with under {LEAST_GENES} of "
            f"the {reader.shape[1]:,} most widely measured genes."
        )
    if small := sum(len(rows) < OWN_MEANS_FROM for rows in studies):
        context.notes.append(f"{counted(small, 'small study', 'small studies')} took the collection's means.")
    return Outcome({PAIRS: pairs}, summarise(pairs, len(samples)), {"genes": reader.shape[1]})


def _identical(hashes: pd.Series) -> pd.DataFrame:
    """Each later copy, with the first."""
    first: dict[bytes, int] = {}
    pairs = [(first.setdefault(digest, row), row, 1) for row, digest in hashes.items()]
    return pd.DataFrame(
        [pair for pair in pairs if pair[0] != pair[1]], columns=["row", "column", "identical"], dtype=int
    )


def _in_numeric_order(name: str) -> list[str]:
    return [part.zfill(20) for part in re.split(r"(\d+)", name)]


def _described(pairs: pd.DataFrame, samples: pd.DataFrame, labels: list[str]) -> pd.DataFrame:
    by_accession = sorted(samples["study"].unique(), key=_in_numeric_order)
    place_s, (rows, columns) = (
        pd.Index(by_accession).get_indexer(samples["study"]),
        pairs[["row", "column"]].to_numpy(int).T,
    )
    ordered = np.where(place_s[rows] <= place_s[columns], (rows, columns), (columns, rows))
    a, b = (samples.iloc[side].reset_index(drop=True) for side in ordered)
    differs = {name: (a[name] != b[name]) & a[name].notna() & b[name].notna() for name in labels if name in samples}
    pairs = pairs.assign(
        study_a=a["study"],
        sample_a=a["sample"],
        study_b=b["study"],
        sample_b=b["sample"],
        conflicts=[", ".join(name for name in differs if differs[name].iat[i]) or None for i in range(len(pairs))],
    )
    return pairs.iloc[np.lexsort((-pairs["correlation"].astype(float).round(3), pairs["kind"].map(KINDS.index)))]
