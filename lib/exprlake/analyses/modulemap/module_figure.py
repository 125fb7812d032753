"""One module: its genes by its significant arrays, beside their sets and above the arrays' annotations."""

from collections import defaultdict

import numpy as np
import pandas as pd

from exprlake.analyses.modulemap import tables
from exprlake.analyses.modulemap.calling import read_calls
from exprlake.analyses.modulemap.map_figure import Map, condition_names
from exprlake.analyses.names import sample_names
from exprlake.analyses.parts import arrays_of
from exprlake.analyses.result import Result
from exprlake.figures.charts import evenly
from exprlake.figures.heatmap import category_axis, colour_bar, flat_cells
from exprlake.figures.style import DIVERGING, GREY, INK, Drawing, distinct, figure

GENES_SHOWN, ARRAYS_SHOWN, SETS_SHOWN, CONDITIONS_SHOWN = 50, 150, 10, 12
ROW_PIXELS = 13
_STATES = {"repressed": DIVERGING[1][1], "unchanged": DIVERGING[2][1], "induced": DIVERGING[3][1], "not measured": GREY}
_MARKS = ("#F1F3F5", INK)


class Modules:
    """What all of a result's module figures need, read once."""

    def __init__(self, result: Result, whole: Map) -> None:
        self.result, self.map, snapshot = result, whole, result.snapshot
        files = snapshot.files(tables.CALLS.name, result.name)
        self._calls = read_calls(snapshot.storage, files)
        genes = snapshot.storage.read(files[:1], ["gene"])["gene"].to_pylist()
        self._place_of_gene = {gene: place for place, gene in enumerate(genes)}
        self._names = sample_names(whole.samples).to_numpy(object)
        self._on_map = set(whole.cells["condition"].unique())
        keys = ["study", "sample"]
        active = snapshot.frame(tables.ARRAYS, result.name, ["module", "direction", *keys])
        self._modules, self._induced = active["module"].to_numpy(), (active["direction"] == "induced").to_numpy()
        self._places = pd.MultiIndex.from_frame(whole.samples[keys]).get_indexer(pd.MultiIndex.from_frame(active[keys]))

    def ties(self, module: int, *columns: str) -> dict[str, np.ndarray]:
        """Its conditions, best first, and specific ones before general ones."""
        rows = arrays_of(self.result, "conditions", "general", *columns, module=module)
        order = rows["general"].argsort(kind="stable")
        return {name: rows[name][order] for name in columns}

    def draw(self, module: int, most_genes: int = GENES_SHOWN, most_arrays: int = ARRAYS_SHOWN) -> Drawing:
        genes = arrays_of(self.result, "genes", "gene", module=module)["gene"][:most_genes]
        sources = arrays_of(self.result, "sources", "gene_set", "genes", module=module)
        sets, members = sources["gene_set"][:SETS_SHOWN], sources["genes"][:SETS_SHOWN]
        places = np.array([self._place_of_gene[gene] for gene in genes])
        arrays = self._arrays(module, most_arrays)
        induced, repressed, measured = self._calls.rows(places).unpacked().take(arrays, axis=2).swapaxes(0, 1)
        names, conditions = self._names[arrays], self._annotations(module, arrays)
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
        split, edge = 1 - len(genes) / lines, 0.99 - 0.016 * len(sets)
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
        rows = slice(*self._modules.searchsorted(np.array([module, module + 1], np.int32)))  # stored by module
        arrays, pairs = np.unique(self._places[rows], return_inverse=True)
        arrays = arrays[np.argsort(np.bincount(pairs, np.where(self._induced[rows], -1, 1)), kind="stable")]
        return arrays[evenly(len(arrays), most)]

    def _annotations(self, module: int, arrays: np.ndarray) -> dict[str, np.ndarray]:
        """The best annotations, each marking its arrays in all the categories where it is tied to the module."""
        marked: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(self._names), bool))
        ties = self.ties(module, "category", "annotation")
        for annotation, condition in zip(ties["annotation"], condition_names(ties), strict=True):
            if condition in self._on_map and (annotation in marked or len(marked) < CONDITIONS_SHOWN):
                marked[annotation][self.map.marked_by[condition]] = True
        return {annotation: flags[arrays] for annotation, flags in marked.items()}
