"""The map of modules by conditions, whole or in part."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list

from exprlake.analyses.modulemap import tables
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.figures.heatmap import category_axis, colour_bar
from exprlake.figures.style import (
    DIVERGING,
    GREY,
    INK,
    LABELS_UP_TO,
    Drawing,
    bars,
    blank,
    distinct,
    figure,
    points,
    shortened,
)
from exprlake.stats.trees import profile_tree

LABEL_LENGTH = 46
ALIKE = 0.5
"""Two modules repeat each other if this share of the smaller one's genes is in both."""


def condition_names(rows: Any) -> Any:
    """From a frame, or from arrays by name."""
    return rows["category"] + ": " + rows["annotation"]


class Map:
    """``cells`` has the significant conditions. Of annotations that mark the same arrays, it has one."""

    def __init__(self, result: Result) -> None:
        self.modules = result.frame(tables.MODULES).set_index("module")
        self.labels = {
            number: shortened(f"{number} {name}", LABEL_LENGTH) for number, name in self.modules["name"].items()
        }
        self.conditions = result.frame(tables.CONDITIONS).assign(condition=condition_names)
        self.samples = result.frame(tables.SAMPLES)
        held = self.samples[["category", "annotations"]].explode("annotations").dropna().astype(str)
        held = held.rename(columns={"annotations": "annotation"})
        marked = held.groupby(condition_names(held).to_numpy()).groups
        self.marked_by = {name: arrays.to_numpy() for name, arrays in marked.items()}
        self.tissue_of = _sole_tissues(held)
        self.conditions["on_map"] = self.conditions["condition"].isin(self._one_name_each())
        self.cells = self.conditions[self.conditions["on_map"]]
        self.genes_of = {
            number: set(arrays_of(result, "genes", "gene", module=number)["gene"]) for number in self.labels
        }

    def _one_name_each(self) -> pd.Series:
        """A contrast goes by the name that most categories use, and a general annotation by the most particular."""
        names = self.conditions.drop_duplicates("condition")
        uses = names.groupby("annotation")["category"].transform("size")
        names = names.assign(
            technical=names["annotation"].str.startswith("platform="),
            rank=uses.where(names["general"], -uses),
            length=names["annotation"].str.len(),
            marked=[self.marked_by[name].tobytes() for name in names["condition"]],
        )
        return names.sort_values(["technical", "rank", "length", "condition"]).drop_duplicates("marked")["condition"]

    def with_tissue(self, category: str) -> str:
        """An accession tells a reader little."""
        tissue = self.tissue_of.get(category, "")
        return category if tissue.lower() in category.lower() else f"{category} ({tissue})"

    def leading(self, cells: pd.DataFrame, most: int) -> pd.DataFrame:
        """The cells of the modules with the best evidence for specific conditions, less modules that repeat those."""
        evidence = -np.log(cells["p_value"].clip(lower=1e-300)) * np.where(cells["general"], 1e-6, 1)
        chosen: list[Any] = []
        for module in evidence.groupby(cells["module"]).sum().sort_values(ascending=False, kind="stable").index:
            genes, others = self.genes_of[module], (self.genes_of[other] for other in chosen)
            if all(len(genes & other) < ALIKE * min(len(genes), len(other)) for other in others):
                chosen.append(module)
            if len(chosen) == most:
                break
        return cells[cells["module"].isin(chosen)]

    def draw(self, cells: pd.DataFrame, title: str) -> Drawing:
        if cells.empty:
            return blank(f"{title}: no module is tied to a condition")
        grid = signed_shares(cells)
        rows = np.array([self.labels[number] for number in grid.index], object)
        conditions = cells.drop_duplicates("condition").set_index("condition").loc[grid.columns]
        named = zip(conditions["category"].tolist(), conditions["annotation"].tolist(), strict=True)
        names = distinct([f"{self.with_tissue(category)}: {annotation}" for category, annotation in named], 52)
        columns = pd.Series(names, grid.columns)
        both, general = cells[cells.duplicated(["module", "condition"])], columns[conditions["general"]]
        small = max(grid.shape) > LABELS_UP_TO
        traces = [
            {
                "type": "heatmap",
                "z": (100 * grid.to_numpy()).round().astype(np.int8),
                "x": columns.to_numpy(),
                "y": rows,
                "colorscale": DIVERGING,
                "zmin": -100,
                "zmax": 100,
                "colorbar": colour_bar("% of arrays repressed (-) or induced (+)", 280),
                "hovertemplate": "%{y}<br>%{x}<br>%{z}% of arrays<extra></extra>",
            },
            points(
                columns[both["condition"]],
                [self.labels[number] for number in both["module"]],
                type="scatter",
                name="both induced and repressed",
                marker={"color": INK, "size": 1.5 if len(rows) > LABELS_UP_TO else 4},
                hoverinfo="name",
                hoverlabel={"namelength": -1},
            ),
            points(
                general,
                np.zeros(len(general)),
                name="general annotation",
                yaxis="y2",
                marker={"color": INK, "symbol": "triangle-down", "size": 4 if small else 8},
                hoverinfo="x",
                cliponaxis=False,
            ),
            bars(
                self.modules["genes"][grid.index],
                rows,
                GREY,
                orientation="h",
                xaxis="x2",
                showlegend=False,
                hovertemplate="%{y}: %{x} genes<extra></extra>",
            ),
        ]
        height = 900 if len(rows) > LABELS_UP_TO else 480 + 13 * len(rows)
        return figure(
            traces,
            title,
            xaxis=category_axis(len(columns), [0, 0.9]),
            yaxis=category_axis(len(rows), [0, 0.97], downwards=True),
            xaxis2={"domain": [0.91, 1], "title": {"text": "genes"}, "nticks": 3},
            yaxis2={"domain": [0.975, 1], "visible": False, "fixedrange": True},
            height=height,
        )


def _sole_tissues(held: pd.DataFrame) -> dict[str, str]:
    """Of the categories that have just one."""
    tissues = held[held["annotation"].str.startswith("tissue=")].drop_duplicates()
    tissues = tissues.drop_duplicates("category", keep=False)
    return dict(zip(tissues["category"], tissues["annotation"].str.removeprefix("tissue="), strict=True))


def recurring(cells: pd.DataFrame, least: int = 2, most_conditions: int | None = None) -> pd.DataFrame:
    """Only the modules and conditions with ``least`` entries or more; all, if that would leave none."""
    entries = cells.drop_duplicates(["module", "condition"])
    modules, conditions = (entries[side].value_counts().sort_index() for side in ("module", "condition"))
    conditions = conditions[conditions >= least].sort_values(ascending=False, kind="stable")[:most_conditions]
    kept = cells[cells["module"].isin(modules.index[modules >= least]) & cells["condition"].isin(conditions.index)]
    return kept if len(kept) else cells


def signed_shares(cells: pd.DataFrame) -> pd.DataFrame:
    """Modules by conditions, both clustered. A cell that is both induced and repressed shows the larger share."""
    (rows, modules), (columns, conditions) = (cells[side].factorize(sort=True) for side in ("module", "condition"))
    shares = np.zeros((2, len(modules), len(conditions)))
    shares[(cells["direction"] == "repressed").to_numpy(int), rows, columns] = cells["share"]
    induced, repressed = shares
    grid = np.where(induced >= repressed, induced, -repressed)
    down, across = _clustered(grid), _clustered(grid.T)
    return pd.DataFrame(grid[np.ix_(down, across)], modules[down], conditions[across])


def _clustered(rows: np.ndarray) -> np.ndarray:
    return leaves_list(profile_tree(rows)) if len(rows) > 2 else np.arange(len(rows))
