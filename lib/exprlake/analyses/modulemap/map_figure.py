"""The maps of modules: by tumours against normals, by conditions within categories, and against all arrays."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import leaves_list

from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.annotations import TUMOUR_OR_NORMAL
from exprlake.analyses.modulemap.summary import overlap_much
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.figures.heatmap import category_axis, colour_bar
from exprlake.figures.style import DIVERGING, GREY, INK, Drawing, bars, blank, distinct, figure, points, shortened
from exprlake.stats.trees import profile_tree

LABEL_LENGTH = 46
MAX_MODULES = 50
MAX_CONDITIONS = 40
"""So many columns keep their labels apart in a window of 1,280 pixels."""
MAX_CATEGORIES = 150
"""Maps draw on the largest so many."""
MIN_AGREEMENT = 0.9
ROW_PIXELS = 14


def condition_names(rows: Any) -> Any:
    """Each row's ``category: annotation``. ``rows`` is a frame, or arrays by name."""
    return rows["category"] + ": " + rows["annotation"]


class MapCells:
    """A result's significant cells, of three kinds that are never drawn together.

    Each frame has ``module``, ``condition``, ``direction``, ``share`` and ``p_value``. Of the annotations that mark
    the same arrays, ``specific`` and ``general`` have one, and none that merely restates ``tumours``.
    """

    def __init__(self, result: Result) -> None:
        self.modules = result.frame(tables.MODULES).set_index("module")
        names = [f"{number} {name.replace('HALLMARK_', '')}" for number, name in self.modules["name"].items()]
        self.labels = dict(zip(self.modules.index, (shortened(name, LABEL_LENGTH) for name in names), strict=True))
        self.genes_of = {
            number: set(arrays_of(result, "genes", "gene", module=number)["gene"]) for number in self.labels
        }

        self.samples = result.frame(tables.SAMPLES)
        sizes = self.samples["category"].value_counts().sort_index()
        self.categories = sizes.nlargest(MAX_CATEGORIES).index
        self.has_all_categories = len(sizes) <= MAX_CATEGORIES
        shown = self.samples[self.samples["category"].isin(self.categories)]
        held = shown[["category", "annotations"]].explode("annotations").dropna().astype(str)
        held = held.rename(columns={"annotations": "annotation"})
        self.tissue_of = _sole_tissues(held)

        tumours = result.frame(tables.TUMOURS)
        tumours = tumours[tumours["significant"] & tumours["study"].isin(shown["study"].unique())]
        self.tumours = tumours.assign(
            condition=tumours["tissue"].fillna("unknown tissue") + ": " + tumours["study"],
            direction=np.where(tumours["difference"] > 0, "induced", "repressed"),
            share=tumours["difference"].abs(),
        )

        conditions = result.frame(tables.CONDITIONS)
        self.conditions = conditions[conditions["category"].isin(self.categories)].assign(condition=condition_names)
        compared = shown.loc[shown["study"].isin(tumours["study"].unique()), "category"].unique()
        cells = self.conditions[self.conditions["condition"].isin(self._one_name_each(held, compared))]
        self.specific = cells[~cells["general"]]
        self.general = cells[cells["general"]]

    def _one_name_each(self, held: pd.DataFrame, compared: Any) -> pd.Series:
        """A contrast goes by the name that most categories use, and a general annotation by the most particular."""
        held = held.assign(condition=condition_names)
        marked = {name: arrays.to_numpy().tobytes() for name, arrays in held.groupby("condition").groups.items()}
        sides = held[held["annotation"].isin(TUMOUR_OR_NORMAL) & held["category"].isin(compared)]
        restated = {marked[name] for name in sides["condition"].unique()}

        names = self.conditions.drop_duplicates("condition")
        uses = names.groupby("annotation")["category"].transform("size")
        names = names.assign(
            technical=names["annotation"].str.match("(platform|organism|material)="),
            rank=uses.where(names["general"], -uses),
            length=names["annotation"].str.len(),
            marked=[marked[name] for name in names["condition"]],
        )
        names = names[np.array([arrays not in restated for arrays in names["marked"]], bool)]
        return names.sort_values(["technical", "rank", "length", "condition"]).drop_duplicates("marked")["condition"]

    def with_tissue(self, category: str) -> str:
        """A category's name with its tissue, if it has just one, since an accession tells a reader little."""
        tissue = self.tissue_of.get(category, "")
        return category if tissue.lower() in category.lower() else f"{category} ({tissue})"

    def leading(self, cells: pd.DataFrame, most: int) -> pd.DataFrame:
        """The cells of the modules with the best evidence, less the modules that repeat a better one."""
        if cells.empty:
            return cells
        row_of, modules = cells["module"].factorize(sort=True)
        evidence_m = np.bincount(row_of, -np.log(cells["p_value"].clip(lower=1e-300)))
        signs_mc = np.sign(_signed_grid(cells).to_numpy())
        chosen: list[int] = []
        for row in np.argsort(-evidence_m, kind="stable"):
            # A repeat shares many genes with a better module, and also moves as that does.
            products_mc = signs_mc[chosen] * signs_mc[row]
            same_m = np.count_nonzero(products_mc > 0, axis=1)
            agrees_m = same_m >= MIN_AGREEMENT * np.maximum(np.count_nonzero(products_mc, axis=1), 1)
            genes = self.genes_of[modules[row]]
            if not any(
                overlap_much(genes, self.genes_of[modules[chosen[place]]]) for place in np.flatnonzero(agrees_m)
            ):
                chosen.append(row)
            if len(chosen) == most:
                break
        return cells[cells["module"].isin(modules[chosen])]

    def legible(self, cells: pd.DataFrame, min_entries: int = 1) -> pd.DataFrame:
        """As many cells as can be labelled: the conditions with most entries and, if need be, the leading modules."""
        cells = recurring(cells, min_entries, MAX_CONDITIONS)
        return self.leading(cells, MAX_MODULES) if cells["module"].nunique() > MAX_MODULES else cells

    def draw_tumours(self, cells: pd.DataFrame, title: str) -> Drawing:
        """Cells of ``tumours``, with the comparisons in order of tissue."""
        if cells.empty:
            return blank(f"{title}: no study shows a difference")
        grid = signed_shares(cells).sort_index(axis=1)
        limit = float(np.quantile(cells["share"], 0.95))
        colours = {
            "z": grid.to_numpy(np.float32),
            "zmin": -limit,
            "zmax": limit,
            "colorbar": colour_bar("tumours less normals, log2", 200),
            "hovertemplate": "%{y}<br>%{x}<br>%{z:.2f} log2<extra></extra>",
        }
        return self._figure(grid.index, distinct(grid.columns, LABEL_LENGTH), colours, [], title)

    def draw(self, cells: pd.DataFrame, title: str) -> Drawing:
        """A heat map of some rows of ``conditions``. A dot marks a cell that is both induced and repressed."""
        if cells.empty:
            return blank(f"{title}: no module is tied to a condition")
        grid = signed_shares(cells)
        conditions = cells.drop_duplicates("condition").set_index("condition").loc[grid.columns]
        named = zip(conditions["category"].tolist(), conditions["annotation"].tolist(), strict=True)
        names = distinct([f"{self.with_tissue(category)}: {annotation}" for category, annotation in named], 52)
        colours = {
            "z": (100 * grid.to_numpy()).round().astype(np.int8),
            "zmin": -100,
            "zmax": 100,
            "colorbar": colour_bar("% repressed (-) or induced (+)", 200),
            "hovertemplate": "%{y}<br>%{x}<br>%{z}% of arrays<extra></extra>",
        }
        both = cells[cells.duplicated(["module", "condition"])]
        dots = points(
            pd.Series(names, grid.columns)[both["condition"]],
            [self.labels[number] for number in both["module"]],
            type="scatter",
            name="induced in some arrays and repressed in others",
            showlegend=True,
            marker={"color": INK, "size": 4},
            hoverinfo="name",
            hoverlabel={"namelength": -1},
        )
        return self._figure(grid.index, names, colours, [dots] if len(both) else [], title)

    def _figure(self, modules: pd.Index, columns: list[str], colours: dict, marks: list, title: str) -> Drawing:
        """A heat map of modules by ``columns``, beside bars of the modules' sizes.

        ``colours`` has the heat map's values and colour scale, and ``marks`` are traces to draw over it.
        """
        rows = [self.labels[number] for number in modules]
        cells = {"type": "heatmap", "x": columns, "y": rows, "colorscale": DIVERGING, "xgap": 1, "ygap": 1} | colours
        sizes = bars(
            self.modules["genes"][modules],
            rows,
            GREY,
            orientation="h",
            xaxis="x2",
            showlegend=False,
            hovertemplate="%{y}: %{x} genes<extra></extra>",
        )
        # The columns' labels hang below the cells, and must not take the rows' room.
        label_pixels = 6 * max(map(len, columns))
        return figure(
            [cells, *marks, sizes],
            title,
            xaxis=category_axis(len(columns), [0, 0.9]) | {"tickangle": -90},
            yaxis=category_axis(len(rows), [0, 1], downwards=True),
            xaxis2={"domain": [0.91, 1], "title": {"text": "genes"}, "nticks": 3},
            height=120 + label_pixels + max(200, ROW_PIXELS * len(rows)),
        )


def _sole_tissues(held: pd.DataFrame) -> dict[str, str]:
    """The tissue of each category that has just one."""
    tissues = held[held["annotation"].str.startswith("tissue=")].drop_duplicates()
    tissues = tissues.drop_duplicates("category", keep=False)
    return dict(zip(tissues["category"], tissues["annotation"].str.removeprefix("tissue="), strict=True))


def recurring(cells: pd.DataFrame, least: int = 2, most_conditions: int | None = None) -> pd.DataFrame:
    """Only the modules and conditions with ``least`` entries or more; any, if that would leave none."""
    entries = cells.drop_duplicates(["module", "condition"])
    modules, conditions = (entries[side].value_counts().sort_index() for side in ("module", "condition"))
    conditions = conditions[conditions >= least].sort_values(ascending=False, kind="stable")[:most_conditions]
    kept = cells[cells["module"].isin(modules.index[modules >= least]) & cells["condition"].isin(conditions.index)]
    return kept if len(kept) or least <= 1 else recurring(cells, 1, most_conditions)


def _signed_grid(cells: pd.DataFrame) -> pd.DataFrame:
    """Modules by conditions, both sorted. A cell that is both induced and repressed has the larger share."""
    rows, modules = cells["module"].factorize(sort=True)
    columns, conditions = cells["condition"].factorize(sort=True)
    shares = np.zeros((2, len(modules), len(conditions)))
    shares[(cells["direction"] == "repressed").to_numpy(int), rows, columns] = cells["share"]
    induced, repressed = shares
    return pd.DataFrame(np.where(induced >= repressed, induced, -repressed), modules, conditions)


def signed_shares(cells: pd.DataFrame) -> pd.DataFrame:
    """Modules by conditions, both clustered, with repression below zero."""
    grid = _signed_grid(cells)
    return grid.iloc[_clustered(grid.to_numpy()), _clustered(grid.to_numpy().T)]


def _clustered(rows: np.ndarray) -> np.ndarray:
    return leaves_list(profile_tree(rows)) if len(rows) > 2 else np.arange(len(rows))
