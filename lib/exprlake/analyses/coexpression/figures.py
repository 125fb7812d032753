"""Figures of ``coexpression``. Those of one module take its number, and by default the first."""

from collections.abc import Collection
from functools import lru_cache

import numpy as np
import pandas as pd

from exprlake.analyses.parts import arrays_of, part_of
from exprlake.analyses.result import Result
from exprlake.errors import InputError
from exprlake.figures.charts import evenly
from exprlake.figures.heatmap import heatmap
from exprlake.figures.network import Edge, Stroke, network
from exprlake.figures.style import DOWN, GREY, INK, UP, Drawing, blank, figure, line, points, rule, shortened

DRAWN_GENES = 40
PAIRS_PER_GENE = 3
DRAWN_MODULES = 60
DRAWN_COMPONENTS = 5000
DRAWN_DATASETS = 400
_TICKS = [step * 10.0**power for power in range(-3, 6) for step in (1, 3)]
_LOG = {"type": "log", "tickvals": _TICKS, "tickformat": "~r"}
_STROKES = {
    "correlated": Stroke(GREY),
    "gained": Stroke(UP),
    "lost": Stroke(DOWN),
    "gained, negative": Stroke(UP, "dot"),
    "lost, negative": Stroke(DOWN, "dot"),
}


def module_network(result: Result, module: int = 1) -> Drawing:
    """A module's most central genes, each with its strongest pairs. Those that are edges are in colour."""
    genes = _members(result, module)
    pairs = arrays_of(result, "modules", module=module)
    shown = set(genes[:DRAWN_GENES])
    links = dict.fromkeys(shown, 0)
    drawn = []
    for a, b, correlation, edge in zip(*map(pairs.get, ("gene_a", "gene_b", "correlation", "edge")), strict=True):
        if a in shown and b in shown and min(links[a], links[b]) < PAIRS_PER_GENE:
            links[a] += 1
            links[b] += 1
            kind = edge or "correlated"
            drawn.append(Edge(a, b, f"{kind}, negative" if correlation < 0 else kind))
    title = f"Module {module}"
    if len(genes) > DRAWN_GENES:
        title += f": the {DRAWN_GENES} most central of {len(genes):,} genes"
    return network(drawn, title, _STROKES, dict.fromkeys(genes[:3], UP))


def module_profiles(result: Result, module: int = 1) -> Drawing:
    """A module's strongest pairs in every dataset, with the case datasets left of the line."""
    _members(result, module)
    stored = _drawn_profiles(result)
    pairs = part_of(result, "modules", module=module)
    drawn = [pair for pair in zip(pairs["gene_a"], pairs["gene_b"], strict=True) if pair in stored]
    positions = arrays_of(result, "datasets")["position"]
    correlations_ed = np.stack([stored[pair][positions] for pair in drawn])
    title = f"Module {module}"
    if len(pairs) > len(drawn):
        title += f": {len(drawn)} of {len(pairs):,} pairs"
    return _by_dataset(result, correlations_ed, list(map(" - ".join, drawn)), title, "correlation")


def module_activity(result: Result) -> Drawing:
    """The activity of the first modules in every dataset, with the case datasets left of the line."""
    overview = result.frame("overview")[:DRAWN_MODULES]
    if overview.empty:
        return blank("Activity: no modules")
    activity = result.frame("activity").query("kind == 'module'")
    values = activity.pivot(index="number", columns="dataset", values="activity")
    values = values.reindex(index=overview["module"], columns=result.frame("datasets")["dataset"])
    return _by_dataset(result, values.to_numpy(float), _labels(overview), "Activity", "mean correlation")


def degrees(result: Result) -> Drawing:
    """How many genes have each number of edges."""
    genes = result.frame("genes").groupby("degree")["gene"].agg(count="size", names=lambda own: ", ".join(own[:5]))
    hover = {"text": genes["names"], "hovertemplate": "%{y} with %{x} edges: %{text}<extra></extra>"}
    marks = points(genes.index, genes["count"], **hover)
    return figure([marks], "Degree distribution", "edges", "genes", xaxis=_LOG, yaxis=_LOG)


def size_and_diameter(result: Result) -> Drawing:
    """Each component's diameter against its size, with the fit by which ``rank-sum`` chooses modules."""
    if "alpha" not in result.facts:
        return blank("Size and diameter: only --method rank-sum has components")
    components = result.frame("components").query("diameter > 0")
    chosen = components["module"].notna()
    modules = components[chosen]
    others = components[~chosen][:: 1 + len(components) // DRAWN_COMPONENTS]
    ends = np.array([2, max([4, *components["edges"]])])
    traces = [
        points(others["edges"], others["diameter"], name="components", marker={"color": GREY, "size": 4}),
        points(modules["edges"], modules["diameter"], name="modules", marker={"color": UP, "size": 5}),
        line(ends, ends ** result.facts["alpha"] / 2 ** result.facts["beta"], INK, name="fit"),
        line(ends, [result.settings.max_diameter] * 2, DOWN, "dot", name="limit"),
    ]
    return figure(traces, "Size and diameter", "edges", "diameter", xaxis=_LOG, yaxis=_LOG)


def _labels(overview: pd.DataFrame) -> list[str]:
    """What an axis calls each module."""
    return [shortened(f"{module} {name}") for module, name in zip(overview["module"], overview["name"], strict=True)]


def _members(result: Result, module: int) -> list[str]:
    """Most central first."""
    genes = arrays_of(result, "members", "gene", module=module)["gene"]
    if not len(genes):
        raise InputError(f"'{result.name}' has no module {module}; it has {len(result.frame('overview'))}, from 1.")
    return list(genes)


@lru_cache(maxsize=1)
def _drawn_profiles(result: Result) -> dict[tuple[str, str], np.ndarray]:
    """Read once for all modules, as the whole table may not fit in memory."""
    rows = result.select("profiles", ["gene_a", "gene_b", "correlations"], drawn=[True])
    return {(a, b): np.asarray(correlations, float) for a, b, correlations in rows.itertuples(index=False)}


def _by_dataset(result: Result, values: np.ndarray, rows: Collection[str], title: str, unit: str) -> Drawing:
    names, is_case = arrays_of(result, "datasets", "dataset", "is_case").values()
    shown = evenly(len(names), DRAWN_DATASETS)
    # The line stands out above the cells, since dark ones hide it.
    divide = rule("x", is_case[shown].sum() - 0.5) | {"y1": 1.04, "line": {"color": INK, "width": 3}}
    title += f", in {len(shown)} of {len(names):,} datasets" if len(shown) < len(names) else ", by dataset"
    return heatmap(values[:, shown], rows, names[shown], title, unit, limit=1, shapes=[divide], plot_bgcolor=GREY)
