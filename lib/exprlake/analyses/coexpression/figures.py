"""Figures of ``coexpression``. Those of one module take its number, and by default the largest."""

from collections.abc import Collection

import numpy as np

from exprlake.analyses.coexpression.figure_labels import module_labels
from exprlake.analyses.parts import arrays_of, rows_of
from exprlake.analyses.result import Result
from exprlake.errors import InputError
from exprlake.figures.charts import evenly
from exprlake.figures.heatmap import heatmap
from exprlake.figures.network import Edge, Stroke, network
from exprlake.figures.style import DOWN, GREY, INK, UP, Drawing, figure, line, points, rule

DRAWN_EDGES, PROFILED_EDGES, DRAWN_MODULES, DRAWN_COMPONENTS, DRAWN_DATASETS = 150, 40, 60, 5000, 400
_TICKS = [step * 10.0**power for power in range(-3, 6) for step in (1, 3)]
_LOG = {"type": "log", "tickvals": _TICKS, "tickformat": "~r"}
_STROKES = {
    "gained": Stroke(GREY),
    "lost": Stroke(DOWN),
    "gained, negative": Stroke(GREY, "dot"),
    "lost, negative": Stroke(DOWN, "dot"),
}


def module_network(result: Result, module: int = 1) -> Drawing:
    """A module's genes and edges. Its three most connected genes are orange."""
    edges, title = _drawn_edges(result, module, DRAWN_EDGES)
    kinds = edges["direction"] + np.where(edges["case_mean"] < 0, ", negative", "")
    drawn = list(map(Edge, edges["gene_a"], edges["gene_b"], kinds))
    return network(drawn, title, _STROKES, dict.fromkeys(_members(result, module)[:3], UP))


def module_profiles(result: Result, module: int = 1) -> Drawing:
    """A module's edges in every dataset, with the case datasets left of the line."""
    edges, title = _drawn_edges(result, module, PROFILED_EDGES)
    profiles = np.stack(list(arrays_of(result, "profiles")["profile"][edges["row"]]))
    return _by_dataset(result, profiles, edges["gene_a"] + " - " + edges["gene_b"], title, "correlation")


def module_activity(result: Result) -> Drawing:
    """The activity of the largest modules in every dataset, with those of one cluster together."""
    overview, activity = result.frame("overview")[:DRAWN_MODULES], result.frame("activity").query("kind == 'module'")
    overview = overview.sort_values(["cluster", "module"])
    values = activity.pivot(index="number", columns="dataset", values="activity")
    values = values.reindex(index=overview["module"], columns=result.frame("datasets")["dataset"])
    return _by_dataset(result, values.to_numpy(float), module_labels(overview), "Activity", "mean correlation")


def degrees(result: Result) -> Drawing:
    """How many genes have each number of edges."""
    genes = result.frame("genes").groupby("degree")["gene"].agg(count="size", names=lambda own: ", ".join(own[:5]))
    hover = {"text": genes["names"], "hovertemplate": "%{y} with %{x} edges: %{text}<extra></extra>"}
    marks = points(genes.index, genes["count"], **hover)
    return figure([marks], "Degree distribution", "edges", "genes", xaxis=_LOG, yaxis=_LOG)


def size_and_diameter(result: Result) -> Drawing:
    """Each component's diameter against its size, with the fit by which modules are chosen."""
    components = result.frame("components").query("diameter > 0")
    chosen = components["module"].notna()
    others, modules = components[~chosen][:: 1 + len(components) // DRAWN_COMPONENTS], components[chosen]
    ends = np.array([2, max([4, *components["edges"]])])
    traces = [
        points(others["edges"], others["diameter"], name="components", marker={"color": GREY, "size": 4}),
        points(modules["edges"], modules["diameter"], name="modules", marker={"color": UP, "size": 5}),
        line(ends, ends ** result.facts["alpha"] / 2 ** result.facts["beta"], INK, name="fit"),
        line(ends, [result.settings.max_diameter] * 2, DOWN, "dot", name="limit"),
    ]
    return figure(traces, "Size and diameter", "edges", "diameter", xaxis=_LOG, yaxis=_LOG)


def _members(result: Result, module: int) -> list[str]:
    """Most connected first."""
    members = arrays_of(result, "overview")["members"]
    if not 1 <= module <= len(members):
        raise InputError(f"'{result.name}' has no module {module}; it has {len(members)}, from 1.")
    return str(members[module - 1]).split(", ")


def _drawn_edges(result: Result, module: int, most: int) -> tuple[dict[str, np.ndarray], str]:
    """Of a large module, the edges among its most connected genes."""
    place = {gene: rank for rank, gene in enumerate(_members(result, module))}
    edges = arrays_of(result, "edges", module=module) | {"row": rows_of(result, "edges", module=module)}
    later = [max(place[a], place[b]) for a, b in zip(edges["gene_a"], edges["gene_b"], strict=True)]
    drawn = np.argsort(later, kind="stable")[:most]
    part = f": {most} of {len(later):,} edges" if len(later) > most else ""
    return {name: column[drawn] for name, column in edges.items()}, f"Module {module}{part}"


def _by_dataset(result: Result, values: np.ndarray, rows: Collection[str], title: str, unit: str) -> Drawing:
    names, is_case = arrays_of(result, "datasets", "dataset", "is_case").values()
    shown = evenly(len(names), DRAWN_DATASETS)
    divide = rule("x", is_case[shown].sum() - 0.5)
    title += f", in {len(shown)} of {len(names):,} datasets" if len(shown) < len(names) else ", by dataset"
    return heatmap(values[:, shown], rows, names[shown], title, unit, limit=1, shapes=[divide], plot_bgcolor=GREY)
