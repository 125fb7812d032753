"""Signatures, and their scores in one cohort."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.metagene.cohorts import Cohort
from exprlake.analyses.metagene.settings import SignatureSettings
from exprlake.analyses.metagene.tables import DERIVED
from exprlake.compendium.genes import match_sets
from exprlake.errors import InputError
from exprlake.formats.gene_sets import read_gene_sets
from exprlake.paths import base_name
from exprlake.stats.ranks import fractional_ranks

MAX_SIGNATURES = 1000


class Signature(NamedTuple):
    genes: list[str]
    """As the cohorts name them."""
    size: int
    """With those that no cohort measures."""


class Scored(NamedTuple):
    """Signatures by samples; NaN for a signature that the cohort covers too little."""

    names: list[str]
    coverage_b: np.ndarray
    level_bs: np.ndarray
    score_bs: np.ndarray

    def rows(self, cohort: Cohort) -> pd.DataFrame:
        count = len(cohort.samples)
        return pd.DataFrame(
            {
                "signature": np.repeat(np.array(self.names, dtype=object), count),
                "cohort": cohort.name,
                "study": cohort.study,
                "sample": cohort.samples["sample"].tolist() * len(self.names),
                "level": self.level_bs.ravel(),
                "score": self.score_bs.ravel(),
                "coverage": np.repeat(self.coverage_b, count),
            }
        )


def derived_signature(genes: pd.DataFrame, direction: str) -> dict[str, Signature]:
    """From the rows of ``GENES``. A median cannot mix signs, so ``both`` uses the genes that rise."""
    chosen = list(genes["gene"][genes["selected"] & ((genes["sign"] >= 0) | (direction != "both"))])
    return {DERIVED: Signature(chosen, len(chosen))} if chosen else {}


def read_signatures(context: Context[Any], measured: Sequence[str]) -> dict[str, Signature]:
    if not (path := context.settings.signatures):
        return {}
    sets = read_gene_sets(path)
    if len(sets) > MAX_SIGNATURES:
        raise InputError(f"{path}: has {len(sets):,} signatures, and the limit is {MAX_SIGNATURES:,}.")
    matched, note = match_sets(sets, measured, context.gene_names, base_name(path))
    context.notes.append(note)
    return {
        f"{name} ({base_name(path)})" if name == DERIVED else name: Signature(genes, max(len(sets[name]), 1))
        for name, genes in matched.items()
    }


def scoring_values(cohort: Cohort, settings: SignatureSettings) -> tuple[pd.Index, np.ndarray]:
    """The cohort's usable genes, and the values whose medians are taken."""
    values_gs, kept, _ = cohort.load()
    if settings.scoring == "z-score":
        standardise(values_gs, values_gs)
    return pd.Index(cohort.genes[kept], dtype=object), values_gs


def standardise(values_gs: np.ndarray, reference_gs: np.ndarray) -> None:
    """In place, by each gene's mean and standard deviation in the reference."""
    for values, reference in zip(values_gs, reference_gs, strict=True):
        values[:] = (values - reference.mean()) / reference.std(ddof=1)


def score_all(genes: pd.Index, values_gs: np.ndarray, signatures: Mapping[str, Signature], least: float) -> Scored:
    coverage_b, level_bs = np.empty(len(signatures)), np.full((len(signatures), values_gs.shape[1]), np.nan)
    for b, signature in enumerate(signatures.values()):
        rows = genes.get_indexer(pd.Index(signature.genes, dtype=object))
        rows = rows[rows >= 0]
        coverage_b[b] = len(rows) / signature.size
        if len(rows) and coverage_b[b] >= least:
            level_bs[b] = np.median(values_gs[rows], axis=0)
    return Scored(list(signatures), coverage_b, level_bs, fractional_ranks(level_bs))
