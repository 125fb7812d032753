"""The report's pages for ``modulemap``: the maps, their parts, each category's conditions, and each module."""

from functools import partial

import numpy as np
import pandas as pd

from exprlake.analyses.modulemap import figures, tables
from exprlake.analyses.modulemap.map_figure import MAX_CATEGORIES, MAX_CONDITIONS, MAX_MODULES, MapCells, signed_shares
from exprlake.analyses.modulemap.module_figure import ARRAYS_SHOWN, GENES_SHOWN, ModuleTables
from exprlake.analyses.pages import Blocks, Chart, GeneBlocks, GeneTable, Grid, Page, Section, sections_of
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.errors import counted, few
from exprlake.figures.style import Drawing

MAX_LISTED = 200
"""Rows of one module's comparisons, or of its conditions."""
_MODULE_COLUMNS = [
    *("module", "name", "genes", "sets", "higher_in_tumours", "lower_in_tumours", "tumour_difference"),
    *("induced", "repressed", "conditions", "validation_p"),
]
_TIE_COLUMNS = ["direction", "hits", "arrays", "q_value"]
_HITS = "Hits are those of a condition's arrays in which the module moves."
_GENERAL = (
    "These annotations cover most of their category, so each is compared with all arrays. Genes are centred within "
    "studies, so a cell says that the module varies much in that study, and not that it is high or low there."
)


def pages(result: Result) -> list[Page]:
    """The analysis's own page, followed by one for each module, each category and each part of a large map."""
    sets = result.frame(tables.SETS).sort_values("induced", ascending=False, kind="stable")
    tested = Grid(sets, "Every set, with the discovery arrays in which it is induced and repressed.")
    if result.frame(tables.MODULES).empty:
        return [Page(result.job.title, [Section("Gene sets", [tested])])]
    whole = MapCells(result)
    modules = ModuleTables(result, whole)
    listed = whole.modules.reset_index()
    parts = _parts(whole)
    sections: dict[str, Blocks] = {
        "Tumours against normals": _tumour_map(whole, whole.tumours),
        "Other conditions": [*_specific_map(whole, whole.specific), _conditions(whole)],
        "Against all arrays": _general_map(whole),
        "Modules": [
            Grid(listed[_MODULE_COLUMNS], "Higher and lower count comparisons, and the rest count arrays.", "module"),
            Grid(_part_list(whole, parts), "All modules, in parts that open as maps of their own.", "part"),
            Chart(figures.kept_share(result), "A module is the part of its sets that moves together."),
        ],
        "Gene sets": [tested],
    }
    return [
        Page(result.job.title, sections_of(sections)),
        *(_module_page(modules, about) for about in listed.to_dict("records")),
        *(_category_page(whole, str(name), ties) for name, ties in whole.conditions.groupby("category")),
        *(_part_page(whole, number, rows) for number, rows in enumerate(parts, start=1)),
    ]


def _chart(whole: MapCells, drawing: Drawing, shown: pd.DataFrame, cells: pd.DataFrame, caption: str) -> Blocks:
    """A map of the ``shown`` cells, whose caption says what it leaves out of ``cells``."""
    if shown.empty:
        return []
    rows, columns = (shown[side].nunique() for side in ("module", "condition"))
    all_rows, all_columns = (cells[side].nunique() for side in ("module", "condition"))
    if rows < all_rows:
        caption += (
            f" It has {rows:,} of {all_rows:,} modules: those with the best evidence, less any that shares most of "
            "its genes with a better one and moves the same way."
        )
    if columns < all_columns:
        caption += f" It has the {columns:,} of {all_columns:,} columns with most entries."
    if not whole.has_all_categories:
        caption += f" Maps draw on the {MAX_CATEGORIES} largest categories."
    links = {whole.labels[module]: str(module) for module in shown["module"].unique()}
    return [Chart(drawing, f"{caption} Click a cell to open its module.", wide=True, links=links)]


def _tumour_map(whole: MapCells, cells: pd.DataFrame) -> Blocks:
    shown = whole.legible(cells)
    caption = "The mean of a module's genes in a study's tumours less that in its normals, where that is significant."
    return _chart(whole, whole.draw_tumours(shown, "Tumours against normals"), shown, cells, caption)


def _specific_map(whole: MapCells, cells: pd.DataFrame) -> Blocks:
    shown = whole.legible(cells)
    caption = "Each condition against its category's other arrays. Those that mark the same arrays share a column."
    return _chart(whole, whole.draw(shown, "Modules by conditions"), shown, cells, caption)


def _general_map(whole: MapCells) -> Blocks:
    shown = whole.legible(whole.general)
    return _chart(whole, whole.draw(shown, "Modules against all arrays"), shown, whole.general, _GENERAL)


def _parts(whole: MapCells) -> list[np.ndarray]:
    """Where the modules are too many for one map, runs of those that behave alike."""
    cells = pd.concat([whole.tumours, whole.specific])
    if cells["module"].nunique() <= MAX_MODULES:
        return []
    frequent = cells["condition"].value_counts().sort_index().nlargest(10 * MAX_CONDITIONS).index
    order = signed_shares(cells[cells["condition"].isin(frequent)]).index.to_numpy()
    return np.array_split(order, -(-len(order) // MAX_MODULES))


def _part_list(whole: MapCells, parts: list[np.ndarray]) -> pd.DataFrame:
    names = [few(whole.modules["name"][np.sort(rows)[:3]]) for rows in parts]
    return pd.DataFrame({"part": [f"part-{number + 1}" for number in range(len(parts))], "first modules": names})


def _part_page(whole: MapCells, number: int, rows: np.ndarray) -> Page:
    blocks = [
        *_tumour_map(whole, whole.tumours[whole.tumours["module"].isin(rows)]),
        *_specific_map(whole, whole.specific[whole.specific["module"].isin(rows)]),
        Grid(whole.modules.loc[rows].reset_index()[_MODULE_COLUMNS], page_column="module"),
    ]
    return Page(f"Part {number} of the map", [Section("Modules", blocks)], f"part-{number}", "map")


def _conditions(whole: MapCells) -> Grid:
    counts = whole.conditions.groupby(["category", "annotation", "general", "arrays"])["module"].nunique()
    rows = counts.reset_index(name="modules").sort_values(["general", "modules"], ascending=[True, False])
    caption = "How many modules are tied to each condition. A general one was compared with all arrays."
    if not whole.has_all_categories:
        caption += f" These are of the {MAX_CATEGORIES} largest categories; modulemap_conditions has all."
    return Grid(rows.assign(page="in " + rows["category"]), caption, "page")


def _category_page(whole: MapCells, category: str, ties: pd.DataFrame) -> Page:
    listed = ties.sort_values(["general", "p_value"]).join(whole.modules["name"], on="module")
    cells = whole.specific[whole.specific["category"] == category]
    blocks = [
        *_tumour_map(whole, whole.tumours[whole.tumours["study"] == category]),
        *_specific_map(whole, cells),
        Grid(listed[["module", "name", "condition", "general", *_TIE_COLUMNS]], _HITS, "module"),
    ]
    title = f"Conditions of {whole.with_tissue(category)}"
    terms = dict.fromkeys(ties["condition"].unique(), "condition")
    topic = whole.tissue_of.get(category, "")
    return Page(title, [Section("Modules", blocks)], f"in {category}", "category", terms, topic)


def _module_page(modules: ModuleTables, about: dict) -> Page:
    number = about["module"]
    opening = (
        f"{about['genes']:,} of the {about['candidates']:,} genes in {counted(about['sets'], 'set')} move together "
        f"(leave-one-out p = {about['validation_p']:.2g}). The module is induced in "
        f"{counted(about['induced'], 'array')} and repressed in {about['repressed']:,}."
    )
    if about["comparisons"]:
        opening += (
            f" It is higher in tumours than in normals in {about['higher_in_tumours']:,} of "
            f"{counted(about['comparisons'], 'comparison')}, and lower in {about['lower_in_tumours']:,}."
        )
    caption = (
        f"Up to {GENES_SHOWN} best genes, in up to {ARRAYS_SHOWN} discovery arrays where the module is induced (left) "
        "or repressed (right). Beside them are the sets that hold each gene. Below them are tumours and normals, and "
        "its conditions, each marked only in the categories where it is significant."
    )
    own = partial(arrays_of, modules.result, module=number)
    tumours = own("tumours", "study", "tissue", "tumours", "normals", "difference", "q_value")
    ties = own("conditions", "general", "category", "annotation", *_TIE_COLUMNS)
    general = ties.pop("general").astype(bool)
    sections: dict[str, Blocks] = {
        "Expression": [opening, Chart(modules.draw(number), caption, wide=True)],
        "Tumours against normals": [_best(tumours, None, "Differences are in log2 units.")],
        "Within categories": [_best(ties, ~general, _HITS)],
        "Against all arrays": [_best(ties, general, _GENERAL)],
        "Genes": [Grid(own("genes", "gene", "score", "q_value"), "The most consistent first.")],
        "Sets": [Grid(own("sources", "gene_set", "set_size", "overlap"), "Those that it came from.")],
    }
    return Page(f"Module {number}: {about['name']}", sections_of(sections), str(number), "module")


def _best(columns: dict[str, np.ndarray], chosen: np.ndarray | None, caption: str) -> Grid:
    """The chosen rows, or all, with the lowest q-values first."""
    order = np.argsort(columns["q_value"], kind="stable")
    if chosen is not None:
        order = order[chosen[order]]
    if len(order) > MAX_LISTED:
        caption += f" These are the best {MAX_LISTED} of {len(order):,}, which the lake's tables all hold."
    return Grid({name: column[order[:MAX_LISTED]] for name, column in columns.items()}, caption)


def gene_blocks(result: Result) -> GeneBlocks:
    """For each gene's page: the modules that have it."""
    modules = result.frame(tables.MODULES)[["module", "genes", "higher_in_tumours", "lower_in_tumours"]]
    genes = result.frame(tables.GENES).merge(modules, on="module").sort_values("p_value", kind="stable")
    rows = genes[["gene", "module", "genes", "score", "q_value", "higher_in_tumours", "lower_in_tumours"]]
    return [GeneTable(rows, "The modules that have it, first those with which it moves most surely.", "module")]


def methods(result: Result) -> str:
    """The paragraph for a paper's Methods section."""
    settings = result.settings
    facts = result.facts
    discovery = facts["discovery"]
    gene_test = f"a {settings.tail} tail that takes all genes to move equally often"
    if settings.tail == "conditional":
        gene_test = "both the paper's score and a test conditional on how often each gene moved in each study"
    null = f"{settings.random_sets:,} random sets of each size" if settings.random_sets else "a binomial"
    drawn = ", drawn at random" if discovery["arrays"] < facts["arrays"] else ""
    sentences = [
        "Log2 values were centred by gene within each study, and called induced or repressed beyond "
        f"{settings.threshold:g}.",
        f"Each of {counted(discovery['sets'], 'gene set')} was tested by the hypergeometric distribution in each of "
        f"{counted(discovery['arrays'], 'array')} of {counted(discovery['studies'], 'study', 'studies')}{drawn}.",
        "Sets were merged by centroid linkage on Pearson correlation, and nodes differing from their parents by over "
        f"{settings.gap:g} were clusters.",
        f"A cluster's module was its genes that moved with it by {gene_test}, and was kept if a leave-one-out test "
        f"against {null} gave p of {settings.validation_level:g} or less.",
        f"Modules were tested likewise in all {counted(facts['arrays'], 'array')} of "
        f"{counted(facts['studies'], 'study', 'studies')}.",
    ]
    if not settings.both_directions:
        sentences.append("A module counted as moving only where its genes mostly moved one way, by a sign test.")
    if facts["compared_studies"]:
        sentences.append(
            f"In {counted(facts['compared_studies'], 'study', 'studies')}, each module's mean, less the array's, was "
            "compared between tumours and normals of one tissue by Welch's t-test."
        )
    if facts["annotation_columns"]:
        sentences.append(
            f"Annotations ({', '.join(facts['annotation_columns'])}) were tested among the arrays where a module "
            f"moved, within their {settings.category} if they covered under {settings.general_share:.0%} of it and "
            "otherwise against all arrays."
        )
    scope = ", that of modules in arrays within each study" if settings.fdr_scope == "study" else ""
    sentences.append(f"Each step controlled the Benjamini-Hochberg false discovery rate at {settings.fdr:g}{scope}.")
    return " ".join(sentences)
