"""The lake's record of repeated specimens, which each job brings up to date for the studies that it selects."""

import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from exprlake.compendium.specimens.tables import MAX_GENES, MIN_CORRELATION, MIN_LEAD, PAIRS, SEARCHED
from exprlake.compendium.studies import studies_of
from exprlake.compendium.summaries import SummaryCache
from exprlake.lake.runs import Changes

METHOD_VERSION = 1
"""Raise it when the same two studies would give other pairs."""


@dataclass
class Specimens:
    """One run's view of the record. What it finds is published with the run, through ``changes``."""

    cache: SummaryCache
    _sources: dict[str, str] = field(init=False)
    _searched: set[str] = field(init=False)
    _pairs: pd.DataFrame = field(init=False)
    _is_changed: bool = False

    def __post_init__(self) -> None:
        snapshot = self.cache.snapshot
        self._sources = {name: f"{METHOD_VERSION} {study.content}" for name, study in studies_of(snapshot).items()}
        searched = snapshot.read(SEARCHED).to_pylist()
        self._searched = {row["study"] for row in searched if self._sources.get(row["study"]) == row["source"]}
        self._pairs = _among(snapshot.frame(PAIRS), self._searched)

    def pairs(self, studies: Iterable[str]) -> pd.DataFrame:
        """The rows of ``specimen_pairs`` among these studies. Only studies that are new are searched."""
        wanted = set(studies) & self._sources.keys()
        if new := wanted - self._searched:
            from exprlake.compendium.specimens.search import MatchRule, find_pairs  # it loads Numba

            self._searched |= new
            added = find_pairs(self.cache, self._searched, new, MatchRule(MIN_CORRELATION, MIN_LEAD), MAX_GENES)
            self._pairs = pd.concat([self._pairs, added], ignore_index=True) if len(self._pairs) else added
            self._is_changed = True
        return _among(self._pairs, wanted)

    def numbers(self, samples: pd.DataFrame) -> np.ndarray:
        """An integer for each sample, equal for the copies of one specimen among these samples."""
        keys = pd.MultiIndex.from_frame(samples[["study", "sample"]].astype(object))
        pairs = self.pairs(samples["study"].unique())
        pairs = pairs[pairs["counted_once"].astype(bool)]
        node_s, distinct = keys.factorize() if keys.has_duplicates else (np.arange(len(keys)), keys)
        if pairs.empty:
            return node_s

        from scipy.sparse import coo_array, csgraph

        ends = [pd.MultiIndex.from_frame(pairs[[f"study_{side}", f"sample_{side}"]]) for side in "ab"]
        nodes_a, nodes_b = (distinct.get_indexer(end) for end in ends)
        is_selected = (nodes_a >= 0) & (nodes_b >= 0)
        graph = coo_array(
            (np.ones(is_selected.sum()), (nodes_a[is_selected], nodes_b[is_selected])),
            shape=(len(distinct), len(distinct)),
        )
        _, component_of_node = csgraph.connected_components(graph, directed=False)
        return component_of_node[node_s]

    def kept_copies(self, samples: pd.DataFrame, prefers: Collection[str] = ()) -> np.ndarray:
        """For each sample, the row of the copy that stands for its specimen, which is usually its own.

        That is the copy with most of the labels ``prefers``; then the one in the study with the most genes; and then
        the one with the earliest accession.
        """
        specimen_s = self.numbers(samples)
        kept_s = np.arange(len(samples))
        repeated = np.flatnonzero(np.bincount(specimen_s)[specimen_s] > 1)
        studies = studies_of(self.cache.snapshot)
        study_s = samples["study"].to_numpy(object)
        label_count_s = samples.reindex(columns=list(prefers)).notna().to_numpy().sum(axis=1)

        def preference(row: int) -> tuple[int, int, list[str], int]:
            return -label_count_s[row], -studies[study_s[row]].genes, accession_order(study_s[row]), row

        kept_row_of: dict[int, int] = {}
        for row in sorted(repeated.tolist(), key=preference):
            kept_s[row] = kept_row_of.setdefault(specimen_s[row], row)
        return kept_s

    def changes(self) -> Changes:
        """The record's new files, if this run searched any study."""
        writer = self.cache.writer
        if not self._is_changed or writer is None:
            return {}
        names = sorted(self._searched)
        searched = {"study": names, "source": [self._sources[name] for name in names]}
        return {
            PAIRS.name: {"": [writer.write(PAIRS, self._pairs)]},
            SEARCHED.name: {"": [writer.write(SEARCHED, searched)]},
        }


def accession_order(name: str) -> list[str]:
    """A sort key under which GSE9 comes before GSE10."""
    return [part.zfill(20) for part in re.split(r"(\d+)", name)]


def _among(pairs: pd.DataFrame, studies: set[str]) -> pd.DataFrame:
    return pairs[pairs["study_a"].isin(studies) & pairs["study_b"].isin(studies)].reset_index(drop=True)
