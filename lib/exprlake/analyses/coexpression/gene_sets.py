"""The gene sets and regulators of modules, and the functions that neighbours suggest."""

import re
from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.genes import both_ends
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.analyses.tasks import batches
from exprlake.errors import InputError, counted
from exprlake.formats.obo import Ontology, read_obo
from exprlake.stats.enrichment import GeneSets, enrich

MAX_P, MIN_OVERLAP = 0.01, 2
MIN_NEIGHBOURS, PREDICTIONS, PREDICTION_Q = 4, 3, 0.05
LISTS_PER_TASK = 500
_TERM_ID = re.compile(r"[A-Za-z]+:\d+")


def function_sets(context: Context[CoexpressionSettings], universe: list[str]) -> GeneSets:
    """The user's gene sets, less the ontology's terms at other depths."""
    settings = context.settings
    sets = context.gene_sets(settings.gene_sets, universe)
    if not settings.ontology:
        return sets
    ontology = read_obo(settings.ontology)
    depths = _depths(ontology, settings.term_depth)
    terms = [next(filter(None, map(ontology.get, _TERM_ID.findall(name))), None) for name in sets.names]
    if not any(terms):
        raise InputError(f"{settings.ontology}: no set of --gene-sets is named by one of its terms.")
    keep = np.array([term is None or depths.get(term.id) == settings.term_depth for term in terms])
    context.notes.append(f"Left out {counted((~keep).sum(), 'term')} at another depth than {settings.term_depth}.")
    return sets.subset(keep)


def _depths(ontology: Ontology, deepest: int) -> dict[str, int]:
    """Each term's shortest path from a root, down to ``deepest``."""
    parents = {name: term.is_a + term.part_of for name, term in ontology.terms.items()}
    depths = {name: 0 for name, own in parents.items() if not any(map(ontology.get, own))}
    for depth in range(1, deepest + 1):
        depths = {name: depth for name, own in parents.items() if not depths.keys().isdisjoint(own)} | depths
    return depths


def module_enrichment(
    context: Context[CoexpressionSettings], members: Mapping[int, list[str]], sources: Mapping[str, GeneSets]
) -> pd.DataFrame:
    lists = [(str(module), genes) for module, genes in members.items()]
    tasks = [(source, part) for source, sets in sources.items() if len(sets) for part in _in_parts(lists)]
    found = [rows for rows in context.map(partial(_enrich_modules, sources), tasks, "Testing modules") if len(rows)]
    if not found:
        return pd.DataFrame(columns=["module", "source", "gene_set"])
    rows = pd.concat(found, ignore_index=True)
    return rows.assign(module=rows["gene_list"].astype(int)).sort_values(["module", "p_value"], kind="stable")


def predictions(context: Context[CoexpressionSettings], edges: pd.DataFrame, sets: GeneSets) -> pd.DataFrame:
    neighbours = both_ends(edges).groupby("gene")["neighbour"].agg(list).items() if len(sets) else ()
    parts = _in_parts([(gene, others) for gene, others in neighbours if len(others) >= MIN_NEIGHBOURS])
    found = [rows for rows in context.map(partial(_predict, sets), parts, "Predicting functions") if len(rows)]
    return pd.concat(found, ignore_index=True) if found else pd.DataFrame()


def _in_parts(lists: list[tuple[str, list[str]]]) -> list[dict[str, list[str]]]:
    return [dict(batch) for batch in batches(lists, LISTS_PER_TASK)]


def _enrich_modules(sources: Mapping[str, GeneSets], task: tuple[str, dict[str, list[str]]]) -> pd.DataFrame:
    source, lists = task
    return enrich(lists, sources[source], max_p=MAX_P, min_overlap=MIN_OVERLAP).assign(source=source)


def _predict(sets: GeneSets, neighbours: dict[str, list[str]]) -> pd.DataFrame:
    rows = enrich(neighbours, sets, max_p=MAX_P, min_overlap=MIN_OVERLAP, most=PREDICTIONS)
    rows = rows[rows["q_value"] <= PREDICTION_Q].rename(columns={"gene_list": "gene"})
    place = {name: index for index, name in enumerate(sets.names)}
    members = cache(lambda name: set(sets.universe[sets.positions(place[name])]))
    return rows.assign(known=[gene in members(name) for gene, name in zip(rows["gene"], rows["gene_set"], strict=True)])
