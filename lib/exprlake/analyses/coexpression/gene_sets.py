"""The gene sets and regulators of modules, and the functions that neighbours suggest."""

import re
from collections.abc import Mapping
from functools import cache, partial

import numpy as np
import pandas as pd

from exprlake.analyses.coexpression.modules import both_ends
from exprlake.analyses.coexpression.settings import CoexpressionSettings
from exprlake.analyses.context import Context
from exprlake.cluster import planner
from exprlake.errors import InputError, counted
from exprlake.formats.obo import Ontology, read_obo
from exprlake.stats.enrichment import GeneSets, enrich

MAX_P = 0.01
MIN_OVERLAP = 2
MIN_NEIGHBOURS = 4
PREDICTIONS = 3
PREDICTION_Q = 0.05
LISTS_PER_TASK = 500
COST_PER_LIST = 100_000
COST_PER_SET = 20
"""The time of testing one list, and what each set adds, in values of a stage's size."""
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
    context: Context[CoexpressionSettings], members: pd.DataFrame, sources: Mapping[str, GeneSets]
) -> pd.DataFrame:
    """The sets of each source that are enriched in each module of ``members``, best first."""
    lists = [(str(module), genes) for module, genes in members.groupby("module")["gene"].agg(list).items()]
    tasks = [(source, batch) for source, sets in sources.items() if len(sets) for batch in _in_batches(lists)]
    sizes = [_cost(batch, sources[source]) for source, batch in tasks]
    answers = context.map(partial(_enrich_modules, sources), tasks, "Testing modules", sizes)
    tables = [rows for rows in answers if len(rows)]
    if not tables:
        return pd.DataFrame(columns=["module", "source", "gene_set", "q_value"])
    rows = pd.concat(tables, ignore_index=True)
    return rows.assign(module=rows["gene_list"].astype(int)).sort_values(["module", "p_value"], kind="stable")


def predictions(context: Context[CoexpressionSettings], edges: pd.DataFrame, sets: GeneSets) -> pd.DataFrame:
    """The sets that are enriched among each gene's neighbours in the network."""
    if not len(sets):
        return pd.DataFrame()
    neighbours = both_ends(edges[["gene_a", "gene_b"]]).groupby("gene")["partner"].agg(list)
    tasks = _in_batches([(gene, others) for gene, others in neighbours.items() if len(others) >= MIN_NEIGHBOURS])
    sizes = [_cost(batch, sets) for batch in tasks]
    tables = [rows for rows in context.map(partial(_predict, sets), tasks, "Predicting functions", sizes) if len(rows)]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _in_batches(lists: list[tuple[str, list[str]]]) -> list[dict[str, list[str]]]:
    return [dict(lists[run.start : run.stop]) for run in planner.pack([1] * len(lists), LISTS_PER_TASK)]


def _cost(lists: dict[str, list[str]], sets: GeneSets) -> float:
    return len(lists) * (COST_PER_LIST + COST_PER_SET * len(sets))


def _enrich_modules(sources: Mapping[str, GeneSets], task: tuple[str, dict[str, list[str]]]) -> pd.DataFrame:
    source, lists = task
    return enrich(lists, sources[source], max_p=MAX_P, min_overlap=MIN_OVERLAP).assign(source=source)


def _predict(sets: GeneSets, neighbours: dict[str, list[str]]) -> pd.DataFrame:
    rows = enrich(neighbours, sets, max_p=MAX_P, min_overlap=MIN_OVERLAP, most=PREDICTIONS)
    rows = rows[rows["q_value"] <= PREDICTION_Q].rename(columns={"gene_list": "gene"})
    place = {name: index for index, name in enumerate(sets.names)}
    members = cache(lambda name: set(sets.universe[sets.positions(place[name])]))
    return rows.assign(known=[gene in members(name) for gene, name in zip(rows["gene"], rows["gene_set"], strict=True)])
