"""What a step is given, and what it hands back."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from exprlake.analyses.context import Context
from exprlake.analyses.regulators.cohorts import PooledCohorts
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.errors import InputError, few
from exprlake.formats.networks import read_network
from exprlake.lake.schema import Table
from exprlake.stats.enrichment import GeneSets


class StepResult(NamedTuple):
    """The tables that a step writes, and its sentences for the summary."""

    tables: dict[Table, pd.DataFrame]
    summary: list[str]


@dataclass
class StepInput:
    """What every step can read: the run, the pooled samples, and the results so far."""

    context: Context[RegulatorsSettings]
    cohort: PooledCohorts
    earlier: dict[Table, pd.DataFrame]
    """The tables of the steps before it."""
    facts: dict[str, int] = field(default_factory=dict)
    """Counts of what the steps passed over. They are stored with the run, and not printed."""

    @property
    def settings(self) -> RegulatorsSettings:
        return self.context.settings

    def gene_sets(self, universe: list[str]) -> GeneSets:
        """The user's gene sets within ``universe``, with no note: the tables give each set's measured size."""
        with self.context.without_notes():
            return self.context.gene_sets(self.settings.gene_sets, universe)

    @cached_property
    def network(self) -> pd.DataFrame:
        """The user's edges under the lake's gene names, each pair once, without loops."""
        path = str(self.settings.network)
        names = self.context.gene_names
        edges = read_network(path)
        nodes = sorted({*edges["source"], *edges["target"]})
        measured = names.match(nodes, self.cohort.genes)
        if not measured:
            raise InputError(
                f"{path}: no node is a measured gene. It has {few(nodes)}; the lake has {few(self.cohort.genes)}."
            )
        self.facts["network_nodes"] = len(nodes)
        self.facts["measured_nodes"] = len(measured)
        rename = {node: measured.get(node) or names.official(node) for node in nodes}
        edges = edges.assign(source=edges["source"].map(rename), target=edges["target"].map(rename))
        pairs = edges[edges["source"] != edges["target"]].groupby(["source", "target"], as_index=False)
        merged = pairs.agg(length=("length", "min"), low=("sign", "min"), high=("sign", "max"))
        if merged.empty:
            raise InputError(f"{path}: holds no edge between two different genes.")
        return merged.assign(sign=np.sign(merged["low"] + merged["high"]))
