"""The job: find the modules, score them in every study, and tie them to conditions."""

from typing import Any

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.annotations import Annotated
from exprlake.analyses.modulemap.arrays import select_arrays
from exprlake.analyses.modulemap.discovery import discover
from exprlake.analyses.modulemap.scoring import ModuleScores, score_modules
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.analyses.modulemap.summary import summarise
from exprlake.lake.schema import Table
from exprlake.stats.modulemap import DIRECTIONS


def run(context: Context[ModuleMapSettings]) -> Outcome:
    """Find the modules in the discovery arrays, score them in all arrays, and test them against annotations."""
    settings = context.settings
    aligned = select_arrays(context, settings.where)
    samples = aligned.samples
    annotated = Annotated.of(samples, settings)
    discovery = discover(context, aligned)
    call_s = pd.Series(np.arange(len(discovery.rows)), discovery.rows).reindex(samples.index)
    context.selection.assign(samples, call_s.notna().map({True: "discovery", False: "scored"}))

    members = [genes.tolist() for _, genes in discovery.genes.groupby("module")["gene"]]
    scored = score_modules(context, aligned, members, settings)
    conditions = annotated.conditions(scored.moves, settings.fdr)
    results: dict[Table, Any] = {
        **discovery.files,
        tables.GENES: discovery.genes,
        tables.MODULES: _with_activity(discovery.modules, scored, conditions),
        tables.CONDITIONS: conditions,
        tables.TUMOURS: scored.contrasts,
        tables.ARRAYS: scored.arrays,
        tables.SAMPLES: {
            "study": samples["study"],
            "sample": samples["sample"],
            "category": annotated.category_a,
            "annotations": annotated.by_array(),
            "call": call_s,
            **dict(zip((*DIRECTIONS, "measured"), scored.totals, strict=True)),
        },
    }
    facts = {name: discovery.facts[name] for name in ("genes", "tests", "significant_pairs", "clusters", "lone_sets")}
    facts |= {
        "discovery": discovery.facts,
        "arrays": len(samples),
        "studies": len(aligned.studies),
        "compared_studies": scored.contrasts["study"].nunique(),
        "annotation_columns": annotated.columns,
    }
    return Outcome(results, summarise(results, facts, settings), facts)


def _with_activity(modules: pd.DataFrame, scored: ModuleScores, conditions: pd.DataFrame) -> pd.DataFrame:
    """Add to each module what scoring found."""
    moved = np.diff(scored.moves.indptr).reshape(len(modules), 2)
    contrasts = scored.contrasts
    significant = contrasts[contrasts["significant"]]

    def count(rows: pd.DataFrame) -> np.ndarray:
        return np.bincount(rows["module"], minlength=len(modules) + 1)[1:]

    return modules.assign(
        induced=moved[:, 0],
        repressed=moved[:, 1],
        conditions=count(conditions),
        comparisons=count(contrasts),
        higher_in_tumours=count(significant[significant["difference"] > 0]),
        lower_in_tumours=count(significant[significant["difference"] < 0]),
        tumour_difference=modules["module"].map(contrasts.groupby("module")["difference"].median()),
    )
