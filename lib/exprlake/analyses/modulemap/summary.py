"""The run's findings, in sentences."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.annotations import TUMOUR_OR_NORMAL
from exprlake.analyses.modulemap.settings import ModuleMapSettings
from exprlake.errors import counted
from exprlake.lake.schema import Table

HIGHLIGHTS = 3
ALIKE = 0.5
"""Two modules overlap much if this share of the smaller one's genes is in both."""


def overlap_much(first: set[str], second: set[str]) -> bool:
    """Whether two modules share at least ``ALIKE`` of the smaller one's genes."""
    return len(first & second) >= ALIKE * min(len(first), len(second))


def summarise(results: Mapping[Table, Any], facts: dict[str, Any], settings: ModuleMapSettings) -> list[str]:
    """The summary's paragraphs: the leading modules in tumours and in other conditions, then the counts."""
    discovery = facts["discovery"]
    modules = results[tables.MODULES].set_index("module")
    tested = (
        f"{counted(discovery['sets'], 'gene set')} in {counted(discovery['arrays'], 'array')} of "
        f"{counted(discovery['studies'], 'study', 'studies')}"
    )
    if not discovery["tests"] and not discovery["given_sets"]:
        return [f"Had {tested}. A set made from a study is scored on the other studies only, and there are none."]
    if modules.empty:
        return [f"Tested {tested}, which give no validated module."]

    genes_of = results[tables.GENES].groupby("module")["gene"]
    lines = []
    for way, other in (("higher", "lower"), ("lower", "higher")):
        lines += _tumour_lines(modules, genes_of, way, other)
    lines += _condition_lines(results[tables.CONDITIONS], modules, settings.category)
    overview = (
        f"Found {counted(len(modules), 'validated module')}, with a median of {modules['genes'].median():.0f} genes, "
        f"from {tested}."
    )
    if discovery["arrays"] < facts["arrays"]:
        overview += f" They were scored in all {facts['arrays']:,} arrays of {facts['studies']:,} studies."
    return [*lines, overview]


def _tumour_lines(modules: pd.DataFrame, genes_of: Any, way: str, other: str) -> list[str]:
    """The modules that differ this way in most comparisons, less those that overlap a better one."""
    lead = modules[f"{way}_in_tumours"] - modules[f"{other}_in_tumours"]
    ranked = modules.assign(lead=lead, size=modules["tumour_difference"].abs())
    ranked = ranked[3 * lead >= modules["comparisons"].clip(lower=1)].sort_values(["lead", "size"], ascending=False)
    lines = []
    named: list[set[str]] = []
    for module in ranked.reset_index().to_dict("records"):
        genes = set(genes_of.get_group(module["module"]))
        if any(overlap_much(genes, earlier) for earlier in named):
            continue
        named.append(genes)
        lines.append(
            f"Module {module['module']}, {module['name']} ({module['genes']:,} genes), is {way} in tumours than in "
            f"normals in {module[f'{way}_in_tumours']:,} of {counted(module['comparisons'], 'comparison')} and "
            f"{other} in {module[f'{other}_in_tumours']:,} (median {module['tumour_difference']:+.2f} log2)."
        )
        if len(lines) == HIGHLIGHTS:
            break
    return lines


def _condition_lines(conditions: pd.DataFrame, modules: pd.DataFrame, category: str) -> list[str]:
    """The specific annotations that recur in most categories, each with its best module."""
    specific = conditions[~conditions["general"]]
    # In a study of tumours and normals, a diagnosis mostly restates that contrast.
    restating = specific.loc[specific["annotation"].isin(TUMOUR_OR_NORMAL), "category"]
    is_disease = specific["annotation"].str.match("(disease|diagnosis)")
    if modules["comparisons"].any():
        specific = specific[~(is_disease & specific["category"].isin(restating))]
    ties = specific.groupby(["module", "annotation", "direction"], as_index=False)["p_value"].agg(["size", "median"])
    ties = ties.join(modules[["name", "genes"]], on="module")
    ties = ties.sort_values(["size", "median", "genes"], ascending=[False, True, True])
    ties = ties.drop_duplicates("annotation").drop_duplicates("module")[:HIGHLIGHTS]
    nouns = ("study", "studies") if category == "study" else ("group",)
    return [
        f"Module {tie['module']}, {tie['name']} ({tie['genes']:,} genes), is {tie['direction']} with "
        f"{tie['annotation']}, against the other arrays of {counted(tie['size'], *nouns)}."
        for tie in ties.to_dict("records")
    ]
