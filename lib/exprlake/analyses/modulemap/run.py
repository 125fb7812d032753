"""The job: call genes, test sets, cluster and refine them, and tie the modules to conditions."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.activity import Screener, arrays_moved
from exprlake.analyses.modulemap.annotations import Annotated
from exprlake.analyses.modulemap.calling import Caller, read_tile, select_arrays, study_rows, tiles_of
from exprlake.analyses.modulemap.naming import name_modules
from exprlake.analyses.modulemap.refining import Module, find_clusters, refine
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.analyses.modulemap.sources import Library, cluster_sets, combine, given_sets
from exprlake.analyses.modulemap.summary import summarise
from exprlake.errors import InputError, counted
from exprlake.lake.schema import Table
from exprlake.stats.modulemap import DIRECTIONS

MOST_VALUES = 2_000_000_000
"""Genes times arrays. A task that refines clusters holds three bits for each."""


def run(context: Context[ModuleMapSettings]) -> Outcome:
    settings = context.settings
    aligned = select_arrays(context, settings.where)
    samples, genes = aligned.samples, aligned.features
    if len(samples) * len(genes) > MOST_VALUES:
        raise InputError(
            f"{len(genes):,} genes by {len(samples):,} arrays is over the limit of {MOST_VALUES:,} values. "
            "Select fewer studies with --where."
        )
    annotated = Annotated.of(samples, settings)
    given = given_sets(context, genes)
    context.notes.append(annotated.note)

    caller = Caller(aligned.reader, genes, context.writer, settings)
    called = context.map(caller, tiles_of(samples), f"Centring {counted(len(aligned.studies), 'study', 'studies')}")
    files, coverage_g = [tile.file for tile in called], np.sum([tile.coverage_g for tile in called], axis=0)
    study_clusters = {study: groups for tile in called for study, groups in tile.clusters.items()}
    library = combine(context, [*given, cluster_sets(study_clusters, genes)])
    hidden = library.hidden(study_rows(samples))

    screener = Screener(context.map, files, partial(read_tile, context.snapshot.storage), len(samples), settings.fdr)
    significant = screener.significant(library.members, "set", hidden)
    clusters = find_clusters(context, library.members, significant, len(samples))
    refined = refine(context, clusters, files, library.members, hidden, coverage_g, significant.cutoff(settings.fdr))
    totals = dict(zip((*DIRECTIONS, "measured"), np.hstack([tile.totals for tile in called]), strict=True))
    results: dict[Table, Any] = {
        tables.CALLS: files,
        tables.SAMPLES: annotated.samples.assign(**totals),
        tables.SETS: library.table.assign(**arrays_moved(significant.pairs, len(library.table))),
    }
    facts = {
        "genes": len(genes),
        "tests": significant.tests,
        "significant_pairs": len(significant.pairs),
        "clusters": sum(len(cluster.sets) > 1 for cluster in clusters),
        "lone_sets": sum(len(cluster.sets) == 1 for cluster in clusters),
    }
    del significant  # the modules' pairs will need the room
    if modules := _kept(context, refined):
        results |= _describe(context, modules, library, genes, screener, annotated)
    return Outcome(results, summarise(results, facts, settings), facts)


def _kept(context: Context[ModuleMapSettings], refined: list[Module]) -> list[Module]:
    """Validated modules of a useful size. Of those with the same genes, the one from the tightest cluster stays."""
    settings = context.settings
    valid = [module for module in refined if module.validation_p <= settings.validation_level]
    large = [module for module in valid if len(module.genes) >= settings.min_set_size]
    distinct: dict[bytes, Module] = {}
    for module in sorted(large, key=lambda module: len(module.cluster.genes)):
        distinct.setdefault(np.sort(module.genes).tobytes(), module)
    context.notes.append(
        f"Of {counted(len(refined), 'candidate module')}, {len(refined) - len(valid):,} failed validation, "
        f"{len(valid) - len(large):,} kept under {settings.min_set_size} genes and {len(large) - len(distinct):,} "
        "had the same genes as another."
    )
    return list(distinct.values())


def _describe(
    context: Context[ModuleMapSettings],
    modules: list[Module],
    library: Library,
    genes: np.ndarray,
    screener: Screener,
    annotated: Annotated,
) -> dict[Table, Any]:
    """Find where the modules move, number them by how often, and name them after their sets."""
    sizes, members = [len(module.genes) for module in modules], np.concatenate([module.genes for module in modules])
    matrix = sparse.csr_array((np.ones(len(members), bool), members, np.cumsum([0, *sizes])), (len(sizes), len(genes)))
    pairs = screener.significant(matrix, "module").pairs
    moved = arrays_moved(pairs, len(modules))
    numbers = np.argsort(np.argsort(-sum(moved.values()), kind="stable")) + 1
    conditions = annotated.conditions(pairs, numbers, screener.fdr)
    names, sources = name_modules(modules, library, genes)

    overview = {
        "module": numbers,
        "name": names,
        "genes": sizes,
        "sets": [len(module.cluster.sets) for module in modules],
        "candidates": [len(module.cluster.genes) for module in modules],
        "correlation": [module.cluster.correlation for module in modules],
        "left_out_genes": [module.left_out_genes for module in modules],
        "binomial_p": [module.binomial_p for module in modules],
        "validation_p": [module.validation_p for module in modules],
        "conditions": np.bincount(conditions["set"], minlength=len(modules)),
    }
    evidence = pd.DataFrame(np.vstack([module.evidence for module in modules]), columns=["score", "p_value", "q_value"])
    results = {
        tables.MODULES: pd.DataFrame(overview | moved),
        tables.GENES: evidence.assign(module=np.repeat(numbers, sizes), gene=genes[members]),
        tables.SOURCES: sources.assign(module=numbers[sources["module"].to_numpy()]),
        tables.CONDITIONS: conditions,
    }
    partition = {"analysis": context.settings.name}
    parts = (tables.ARRAYS.to_arrow(part, **partition) for part in annotated.arrays(pairs, numbers))
    return {
        tables.ARRAYS: [context.writer.write_groups(tables.ARRAYS.name, parts, partition)],
        **{table: rows.sort_values("module", kind="stable") for table, rows in results.items()},
    }
