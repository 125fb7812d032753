"""Choosing the arrays, and turning one study's values into calls."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned
from exprlake.compendium.reader import Reader
from exprlake.errors import InputError, few
from exprlake.stats.groups import group_moments

UNFIT_SCALES = ("z-score",)


def select_arrays(context: Context[Any], where: str | None) -> Aligned:
    """The selection, on the union of its genes. Each study's samples are adjacent."""
    samples = context.select(where, UNFIT_SCALES)
    if samples["study"].is_unique:
        raise InputError(
            f"No study has two selected arrays ({few(samples['study'])}), and a gene can only move from its mean in "
            "its study. Select whole studies."
        )
    return context.align(samples, "gene")


def centred_slabs(reader: Reader) -> Iterator[tuple[slice, np.ndarray]]:
    """One study, a range of genes at a time: arrays by those genes, less each gene's mean. Gaps stay."""
    for genes in reader.feature_tiles():
        values_ag = reader.read(genes)
        values_ag -= group_moments(values_ag, np.zeros(len(values_ag), int), 1).means.astype(np.float32)
        yield genes, values_ag
