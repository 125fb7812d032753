"""Scoring new samples against modules or gene sets, and exporting modules."""

import pandas as pd
import pyarrow as pa

from exprlake.analyses.context import Context, query_context
from exprlake.analyses.modulemap import JOB, tables
from exprlake.analyses.modulemap.annotations import Annotated
from exprlake.analyses.modulemap.arrays import select_arrays
from exprlake.analyses.modulemap.scoring import score_modules
from exprlake.analyses.modulemap.settings import InheritedSettings, ModuleGmtSettings, ModuleScoreSettings
from exprlake.analyses.result import Result
from exprlake.analyses.settings import AnalysisSettings, inheriting
from exprlake.compendium.genes import match_sets
from exprlake.compendium.handle import Handle
from exprlake.errors import InputError
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.enrichment import GeneSets


def score(lake: Handle, settings: ModuleScoreSettings) -> pd.DataFrame:
    """Rows as in ``modulemap_conditions``, ``modulemap_arrays`` or ``modulemap_tumours``, with the sets' names."""
    if not settings.gene_sets:
        stored = Result(JOB, lake, lake.snapshot(), settings.name).run.settings
        settings = inheriting(settings, stored, InheritedSettings)
    selecting = settings.model_dump(include={"matrix", "skip_materials", "keep_repeats"})
    with query_context(lake, AnalysisSettings.resolve(selecting)) as context:
        return _score(context, settings)


def _score(context: Context[AnalysisSettings], settings: ModuleScoreSettings) -> pd.DataFrame:
    aligned = select_arrays(context, settings.where)
    genes = aligned.features.tolist()
    if settings.gene_sets:
        sets = context.gene_sets(settings.gene_sets, genes)
        names = pd.DataFrame({"gene_set": sets.names})
    else:
        result = Result(JOB, context.lake, context.snapshot, settings.name)
        matched, note = match_sets(_modules(result), genes, context.gene_names, f"Module map '{settings.name}'")
        context.notes.append(note)
        sets = GeneSets.over(matched, genes)
        names = result.frame(tables.MODULES)[["module", "name"]]
    annotated = Annotated.of(aligned.samples, settings)

    members = [aligned.features[places].tolist() for places in sets.members.tolil().rows]
    scored = score_modules(context, aligned, members, settings)
    if settings.by == "array":
        table = tables.ARRAYS
        rows = pa.concat_tables(scored.arrays).to_pandas().sort_values(["module", "direction"], kind="stable")
    elif settings.by == "tumour":
        table = tables.TUMOURS
        rows = scored.contrasts.sort_values("p_value", kind="stable")
    else:
        table = tables.CONDITIONS
        rows = annotated.conditions(scored.moves, settings.fdr).sort_values("p_value", kind="stable")
    shown = [name for name in table.schema.names if name not in ("module", "analysis")]
    named = names.take(rows["module"] - 1).reset_index(drop=True)
    return pd.concat([named, rows[shown].reset_index(drop=True)], axis=1)


def export(lake: Handle, settings: ModuleGmtSettings) -> pd.DataFrame:
    """Write the GMT file, and return what it lists."""
    result = Result(JOB, lake, lake.snapshot(), settings.name)
    sets = _modules(result)
    modules = result.frame(tables.MODULES)
    write_gmt(str(settings.gmt), sets, dict(zip(sets, modules["name"], strict=True)))
    return modules[["module", "name", "genes"]]


def _modules(result: Result) -> dict[str, list[str]]:
    sets = {
        f"MODULE_{module}": genes.tolist() for module, genes in result.frame(tables.GENES).groupby("module")["gene"]
    }
    if not sets:
        raise InputError(f"The module map '{result.name}' has no modules.")
    return sets
