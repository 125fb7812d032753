"""The report's pages for ``modulemap``: the map, its parts, each category's conditions, and each module."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.modulemap import figures, tables
from exprlake.analyses.modulemap.map_figure import Map, recurring, signed_shares
from exprlake.analyses.modulemap.module_figure import ARRAYS_SHOWN, GENES_SHOWN, Modules
from exprlake.analyses.pages import Blocks, Chart, Grid, Page, Section, sections_of
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.errors import counted, few
from exprlake.figures.style import LABELS_UP_TO

MODULES_PER_MAP, CONDITIONS_PER_MAP = 50, 55
_MODULE_COLUMNS = ["module", "name", "genes", "sets", "induced", "repressed", "conditions", "validation_p"]
_TIE_COLUMNS = ["direction", "general", "hits", "arrays", "q_value"]
_HITS = "Specific conditions first. Hits are those of a condition's arrays in which the module moves."
_CLICK = "Click a cell to open its module."


def pages(result: Result) -> list[Page]:
    sets = result.frame(tables.SETS).sort_values("induced", ascending=False, kind="stable")
    tested = Grid(sets, "Every set, with the arrays in which it is induced and repressed.")
    whole = Map(result)
    if whole.modules.empty:
        return [Page(result.job.title, [Section("Gene sets", [tested])])]
    modules, cells, listed = Modules(result, whole), recurring(whole.cells), whole.modules.reset_index()
    parts = _parts(whole, cells)
    sections: dict[str, Blocks] = {
        "The map": _maps(whole, cells, parts),
        "Modules": [
            Grid(listed[_MODULE_COLUMNS], "Induced and repressed count arrays.", "module"),
            Chart(figures.kept_share(result), "A module is the part of its sets that moves together."),
        ],
        "Conditions": [_conditions(whole)],
        "Gene sets": [tested],
    }
    return [
        Page(result.job.title, sections_of(sections)),
        *(_module_page(modules, about) for about in listed.to_dict("records")),
        *(_category_page(whole, str(name), ties) for name, ties in whole.conditions.groupby("category")),
        *(page for page, _ in parts),
    ]


def _chart(whole: Map, cells: pd.DataFrame, title: str, caption: str) -> Chart:
    links = {whole.labels[module]: str(module) for module in cells["module"].unique()}
    return Chart(whole.draw(cells, title), f"{caption} {_CLICK}", wide=True, links=links)


def _maps(whole: Map, cells: pd.DataFrame, parts: list[tuple[Page, str]]) -> Blocks:
    """A map with too many rows or columns to label comes after one that can be read."""
    caption = "Rows and columns with two or more entries. Annotations that mark the same arrays share a column."
    everything = _chart(whole, cells, "Modules by conditions", caption)
    if cells[["module", "condition"]].nunique().max() <= LABELS_UP_TO:
        return [everything]
    leading = recurring(whole.leading(cells[~cells["general"]], MODULES_PER_MAP), most_conditions=CONDITIONS_PER_MAP)
    caption = "The modules most tied to specific conditions, without those that share most genes with a better one."
    listed = pd.DataFrame([(page.key, names) for page, names in parts], columns=["part", "leading modules"])
    return [
        *([_chart(whole, leading, "Leading modules", caption)] if len(leading) else []),
        everything,
        Grid(listed, "The whole map from top to bottom, in parts that open as maps of their own.", "part"),
    ]


def _parts(whole: Map, cells: pd.DataFrame) -> list[tuple[Page, str]]:
    """Neighbouring rows of a map that is too large to label, each with its leading modules' names."""
    if cells["module"].nunique() <= LABELS_UP_TO:
        return []
    order, parts = signed_shares(cells).index.to_numpy(), []
    for number, rows in enumerate(np.array_split(order, -(-len(order) // MODULES_PER_MAP)), start=1):
        own, title = cells[cells["module"].isin(rows)], f"Part {number} of the map"
        chart = _chart(whole, recurring(own, 1, CONDITIONS_PER_MAP), title, "The conditions with most entries.")
        listed = whole.modules.loc[rows].reset_index()[_MODULE_COLUMNS]
        page = Page(title, [Section("Modules", [chart, Grid(listed, page_column="module")])], f"part-{number}", "map")
        parts.append((page, few(whole.modules["name"][whole.leading(own, 3)["module"].unique()])))
    return parts


def _conditions(whole: Map) -> Grid:
    counts = whole.conditions.groupby(["category", "annotation", "general", "arrays"])["module"].nunique()
    rows = counts.reset_index(name="modules").sort_values(["general", "modules"], ascending=[True, False])
    caption = "How many modules are tied to each condition. A general one marks most of its category's arrays."
    return Grid(rows.assign(page="in " + rows["category"]), caption, "page")


def _category_page(whole: Map, category: str, ties: pd.DataFrame) -> Page:
    cells = whole.leading(ties[ties["on_map"]], MODULES_PER_MAP)
    listed = ties.sort_values(["general", "p_value"]).join(whole.modules["name"], on="module")
    blocks: Blocks = [
        _chart(whole, cells, f"Leading modules of {category}", "Modules that repeat a better one are left out."),
        Grid(
            listed[["module", "name", "condition", *_TIE_COLUMNS]],
            _HITS,
            "module",
        ),
    ]
    title, terms = (
        f"Conditions of {whole.with_tissue(category)}",
        dict.fromkeys(ties["condition"].unique(), "condition"),
    )
    sections = [Section("Modules", blocks)]
    return Page(title, sections, f"in {category}", "category", terms, whole.tissue_of.get(category, ""))


def _module_page(modules: Modules, about: dict) -> Page:
    number = about["module"]
    opening = (
        f"{about['genes']:,} of the {about['candidates']:,} genes in {counted(about['sets'], 'set')} move together "
        f"(leave-one-out p = {about['validation_p']:.2g}). The module is induced in "
        f"{counted(about['induced'], 'array')} and repressed in {about['repressed']:,}."
    )
    caption = (
        f"Up to {GENES_SHOWN} best genes, in up to {ARRAYS_SHOWN} arrays where the module is induced (left) or "
        "repressed (right). Beside them are the sets that hold each gene. Below them are its conditions, each marked "
        "only in the categories where it is significant."
    )
    own = partial(arrays_of, modules.result, module=number)
    sections: dict[str, Blocks] = {
        "Expression": [opening, Chart(modules.draw(number), caption, wide=True)],
        "Conditions": [
            Grid(modules.ties(number, "category", "annotation", *_TIE_COLUMNS), _HITS, if_empty="None is significant.")
        ],
        "Genes": [Grid(own("genes", "gene", "score", "q_value"), "The most consistent first.")],
        "Sets": [Grid(own("sources", "gene_set", "set_size", "overlap"), "Those that it came from.")],
    }
    return Page(f"Module {number}: {about['name']}", sections_of(sections), str(number), "module")


def gene_facts(result: Result) -> pd.DataFrame:
    """The modules that have it, first those with which it moves most surely."""
    genes = result.frame(tables.GENES).merge(result.frame(tables.MODULES)[["module", "genes"]], on="module")
    return genes.sort_values("p_value", kind="stable")[["gene", "module", "genes", "score", "q_value"]]


def methods(result: Result) -> str:
    settings = result.settings
    null = f"{settings.random_sets:,} random sets of each size" if settings.random_sets else "a binomial"
    return (
        f"Log2 values were centred by gene within each study, and called induced or repressed beyond "
        f"{settings.threshold:g}. Each gene set was tested in each array by the hypergeometric distribution. Sets were "
        f"merged by centroid linkage on Pearson correlation, and nodes differing from their parents by over "
        f"{settings.gap:g} were clusters. A cluster's module was its genes whose consistency score passed by a "
        f"{settings.tail} tail, and was kept if a leave-one-out test against {null} gave p of "
        f"{settings.validation_level:g} or less. Annotations were tested among the arrays where a module moved, "
        f"within their {settings.category} if they covered under {settings.general_share:.0%} of it and otherwise "
        f"against all arrays. Each step controlled the Benjamini-Hochberg false discovery rate at {settings.fdr:g}."
    )
