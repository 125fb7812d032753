"""Figures of ``modulemap``."""

from collections.abc import Collection

import numpy as np

from exprlake.analyses.modulemap.map_figure import MAX_CONDITIONS, MapCells, recurring
from exprlake.analyses.modulemap.module_figure import ARRAYS_SHOWN, GENES_SHOWN, ModuleTables
from exprlake.analyses.result import Result
from exprlake.errors import InputError
from exprlake.figures.charts import histogram
from exprlake.figures.style import Drawing


def tumour_map(result: Result) -> Drawing:
    """How much higher or lower each leading module is in tumours than in normals, study by study."""
    whole = MapCells(result)
    return whole.draw_tumours(whole.legible(whole.tumours), "Tumours against normals")


def module_map(
    result: Result,
    modules: Collection[int] | None = None,
    conditions: str | None = None,
    min_entries: int = 2,
    general: bool = False,
) -> Drawing:
    """Modules by the conditions that were tested within their categories or, if ``general``, against all arrays.

    By default it shows as many of the leading ones as can be labelled. ``modules`` chooses rows by number, and
    ``conditions`` chooses columns by text in their names.
    """
    whole = MapCells(result)
    cells = whole.general if general else whole.specific
    if conditions:
        cells = whole.conditions[whole.conditions["general"] == general]
        cells = cells[cells["condition"].str.contains(conditions, case=False, regex=False)]
    if modules is None:
        cells = whole.legible(cells, min_entries)
    else:
        cells = recurring(cells[cells["module"].isin(modules)], min_entries, MAX_CONDITIONS)
    return whole.draw(cells, "Modules against all arrays" if general else "Modules by conditions")


def module(result: Result, module: int = 1, genes: int = GENES_SHOWN, arrays: int = ARRAYS_SHOWN) -> Drawing:
    """A module's best genes in an even sample of its significant arrays, with their sets and annotations."""
    whole = MapCells(result)
    if module not in whole.labels:
        raise InputError(f"There is no module {module}; the map has {len(whole.labels):,}.")
    return ModuleTables(result, whole).draw(module, genes, arrays)


def kept_share(result: Result) -> Drawing:
    """How much of each module's sets was consistent enough to stay."""
    modules = result.frame("modules")
    shares = (modules["genes"] / modules["candidates"]).to_numpy(float)
    return histogram(shares, "Genes kept from the sets", "share kept", "modules", np.linspace(0, 1, 21))
