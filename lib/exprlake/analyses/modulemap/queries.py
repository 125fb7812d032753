"""Scoring new samples against modules or gene sets, and exporting modules."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, query_context
from exprlake.analyses.modulemap import JOB, tables
from exprlake.analyses.modulemap.activity import Screener
from exprlake.analyses.modulemap.annotations import Annotated
from exprlake.analyses.modulemap.calling import Tile, call_study, first_array, select_arrays, tiles_of
from exprlake.analyses.modulemap.settings import ExportSettings, ScoreSettings, ScoringSettings
from exprlake.analyses.result import Result
from exprlake.analyses.settings import AnalysisSettings, inheriting
from exprlake.compendium.genes import match_sets
from exprlake.compendium.handle import Handle
from exprlake.compendium.reader import Reader
from exprlake.errors import InputError
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.enrichment import GeneSets
from exprlake.stats.modulemap import Calls


def score(lake: Handle, settings: ScoreSettings) -> pd.DataFrame:
    """Rows as in ``modulemap_conditions`` or ``modulemap_arrays``, under the modules' or the sets' names."""
    with query_context(lake, AnalysisSettings.resolve({"matrix": settings.matrix})) as context:
        return _score(context, settings)


def _score(context: Context[AnalysisSettings], settings: ScoreSettings) -> pd.DataFrame:
    aligned = select_arrays(context, settings.where)
    genes = aligned.features.tolist()
    if settings.gene_sets:
        sets = context.gene_sets(settings.gene_sets, genes)
        names = pd.DataFrame({"gene_set": sets.names})
    else:
        result = Result(JOB, context.lake, context.snapshot, settings.name)
        settings = inheriting(settings, result.run.settings, ScoringSettings)
        matched, note = match_sets(_modules(result), genes, context.gene_names, f"Module map '{settings.name}'")
        context.notes.append(note)
        sets, names = GeneSets.over(matched, genes), result.frame(tables.MODULES)[["module", "name"]]
    annotated = Annotated.of(aligned.samples, settings)

    load = partial(_call_tile, aligned.reader, settings.threshold)
    screener = Screener(context.map, tiles_of(aligned.samples), load, len(aligned.samples), settings.fdr)
    pairs, places = screener.significant(sets.members, "set").pairs, np.arange(len(sets))
    if settings.by == "array":
        table, rows = tables.ARRAYS, pd.concat(annotated.arrays(pairs, places))
    else:
        table = tables.CONDITIONS
        rows = annotated.conditions(pairs, places, settings.fdr).sort_values("p_value", kind="stable")
    shown = [name for name in table.schema.names if name not in ("module", "analysis")]
    return pd.concat([names.take(rows["set"]).reset_index(drop=True), rows[shown].reset_index(drop=True)], axis=1)


def export(lake: Handle, settings: ExportSettings) -> pd.DataFrame:
    """Write the GMT file, and return what it lists."""
    result = Result(JOB, lake, lake.snapshot(), settings.name)
    sets, modules = _modules(result), result.frame(tables.MODULES)
    write_gmt(str(settings.gmt), sets, dict(zip(sets, modules["name"], strict=True)))
    return modules[["module", "name", "genes"]]


def _modules(result: Result) -> dict[str, list[str]]:
    sets = {
        f"MODULE_{module}": genes.tolist() for module, genes in result.frame(tables.GENES).groupby("module")["gene"]
    }
    if not sets:
        raise InputError(f"The module map '{result.name}' has no modules.")
    return sets


def _call_tile(reader: Reader, threshold: float, tile: Tile) -> tuple[Calls, int]:
    return Calls.join([call_study(reader, rows, threshold) for rows in tile.values()]), first_array(tile)
