"""One module: its genes by its significant arrays, beside their sets and above the arrays' annotations."""

import numpy as np
import pandas as pd

from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.annotations import TUMOUR_OR_NORMAL
from exprlake.analyses.modulemap.discovery import read_calls
from exprlake.analyses.modulemap.map_figure import MapCells
from exprlake.analyses.names import sample_names
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.figures.charts import evenly
from exprlake.figures.heatmap import category_axis, colour_bar, flat_cells
from exprlake.figures.style import DIVERGING, GREY, INK, Drawing, distinct, figure

GENES_SHOWN = 50
ARRAYS_SHOWN = 150
SETS_SHOWN = 10
CONDITIONS_SHOWN = 12
ROW_PIXELS = 13
_STATES = {"repressed": DIVERGING[1][1], "unchanged": DIVERGING[2][1], "induced": DIVERGING[3][1], "not measured": GREY}
_MARKS = ("#F1F3F5", INK)


class ModuleTables:
    """What all of a result's module figures need, read once."""

    def __init__(self, result: Result, whole: MapCells) -> None:
        self.result = result
        self.map = whole
        snapshot = result.snapshot
        self._calls, genes = read_calls(snapshot.storage, snapshot.files(tables.CALLS.name, result.name))
        self._place_of_gene = {gene: place for place, gene in enumerate(genes)}

        samples = whole.samples.dropna(subset="call").sort_values("call")
        self._names = sample_names(samples).to_numpy(object)
        self._categories = samples["category"].tolist()
        self._annotations_of = [set(names) for names in samples["annotations"]]

        keys = ["study", "sample"]
        active = result.select(tables.ARRAYS, ["module", "direction", *keys], study=samples["study"].unique().tolist())
        active["place"] = pd.MultiIndex.from_frame(samples[keys]).get_indexer(pd.MultiIndex.from_frame(active[keys]))
        active = active[active["place"] >= 0].sort_values("module", kind="stable")
        self._modules = active["module"].to_numpy()
        self._induced = (active["direction"] == "induced").to_numpy()
        self._places = active["place"].to_numpy()
        self._specific = {
            module: list(zip(own["category"].tolist(), own["annotation"].tolist(), strict=True))
            for module, own in whole.specific.groupby("module")
        }

    def draw(self, module: int, most_genes: int = GENES_SHOWN, most_arrays: int = ARRAYS_SHOWN) -> Drawing:
        """A module's calls as genes by arrays, with its sets to the right and the annotations below."""
        genes = arrays_of(self.result, "genes", "gene", module=module)["gene"][:most_genes]
        sources = arrays_of(self.result, "sources", "gene_set", "genes", module=module)
        sets = sources["gene_set"][:SETS_SHOWN]
        members = sources["genes"][:SETS_SHOWN]
        places = np.array([self._place_of_gene[gene] for gene in genes])
        arrays = self._arrays(module, most_arrays)
        induced, repressed, measured = self._calls.rows(places).unpacked().take(arrays, axis=2).swapaxes(0, 1)
        names = self._names[arrays]
        conditions = self._annotations(module, arrays)
        in_sets = np.transpose([[gene in own for gene in genes] for own in map(set, members)])
        key = colour_bar("", 110) | {"tickvals": [0, 1, 2, 3], "ticktext": list(_STATES)}
        states = np.where(measured, np.int8(1) + induced - repressed, 3)
        traces = [
            flat_cells(states, names, genes, list(_STATES.values()), showscale=True, colorbar=key),
            flat_cells(in_sets, distinct(sets, 34), genes, _MARKS, xaxis="x2", xgap=1),
        ]
        if conditions:
            marked = np.array(list(conditions.values()))
            traces.append(flat_cells(marked, names, distinct(conditions), _MARKS, yaxis="y2", ygap=1))
        # The sets' names hang beside the annotations, so that strip is never shorter than they are.
        lines = len(genes) + 1 + CONDITIONS_SHOWN + 2
        split = 1 - len(genes) / lines
        edge = 0.99 - 0.016 * len(sets)
        strip = [split - (1 + max(len(conditions), 1)) / lines, split - 1 / lines]
        return figure(
            traces,
            f"Module {self.map.labels[module]}",
            xaxis=category_axis(len(names), [0, edge]) | {"showticklabels": False},
            yaxis=category_axis(len(genes), [split, 1], downwards=True),
            xaxis2=category_axis(len(sets), [edge + 0.01, 1]) | {"tickangle": 90, "automargin": False},
            yaxis2=category_axis(len(conditions), strip, downwards=True),
            height=100 + ROW_PIXELS * lines,
        )

    def _arrays(self, module: int, most: int) -> np.ndarray:
        """An even sample of those where it is induced, both induced and repressed, and repressed, in that order."""
        rows = slice(*self._modules.searchsorted(np.array([module, module + 1], np.int32)))
        arrays, pairs = np.unique(self._places[rows], return_inverse=True)
        net_repression = np.bincount(pairs, np.where(self._induced[rows], -1, 1))
        arrays = arrays[np.argsort(net_repression, kind="stable")]
        return arrays[evenly(len(arrays), most)]

    def _annotations(self, module: int, arrays: np.ndarray) -> dict[str, np.ndarray]:
        """Tumours, normals and the best annotations, each in all the categories where it is tied to the module."""
        categories_of: dict[str, set[str]] = {}
        for category, annotation in self._specific.get(module, ()):
            if annotation in categories_of or len(categories_of) < CONDITIONS_SHOWN - len(TUMOUR_OR_NORMAL):
                categories_of.setdefault(annotation, set()).add(category)
        shown = [(self._categories[array], self._annotations_of[array]) for array in arrays]
        marked = {side: [side in own for _, own in shown] for side in TUMOUR_OR_NORMAL}
        for annotation, categories in categories_of.items():
            marked.setdefault(annotation, [category in categories and annotation in own for category, own in shown])
        return {annotation: np.array(flags) for annotation, flags in marked.items() if any(flags)}
