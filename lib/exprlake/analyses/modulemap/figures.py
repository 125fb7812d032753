"""Figures of ``modulemap``."""

from collections.abc import Collection

import numpy as np

from exprlake.analyses.modulemap.map_figure import Map, recurring
from exprlake.analyses.modulemap.module_figure import ARRAYS_SHOWN, GENES_SHOWN, Modules
from exprlake.analyses.result import Result
from exprlake.errors import InputError
from exprlake.figures.charts import histogram
from exprlake.figures.style import Drawing


def module_map(
    result: Result, modules: Collection[int] | None = None, conditions: str | None = None, min_entries: int = 2
) -> Drawing:
    """Modules by conditions, or the part with these modules and the conditions whose names contain this text."""
    whole = Map(result)
    cells = whole.conditions if conditions else whole.cells
    if conditions:
        cells = cells[cells["condition"].str.contains(conditions, case=False, regex=False)]
    if modules is not None:
        cells = cells[cells["module"].isin(modules)]
    return whole.draw(recurring(cells, min_entries), "Modules by conditions")


def module(result: Result, module: int = 1, genes: int = GENES_SHOWN, arrays: int = ARRAYS_SHOWN) -> Drawing:
    """A module's best genes in an even sample of its significant arrays, with their sets and annotations."""
    whole = Map(result)
    if module not in whole.labels:
        raise InputError(f"There is no module {module}; the map has {len(whole.labels):,}.")
    return Modules(result, whole).draw(module, genes, arrays)


def kept_share(result: Result) -> Drawing:
    """How much of each module's sets was consistent enough to stay."""
    modules = result.frame("modules")
    shares = (modules["genes"] / modules["candidates"]).to_numpy(float)
    return histogram(shares, "Genes kept from the sets", "share kept", "modules", np.linspace(0, 1, 21))
