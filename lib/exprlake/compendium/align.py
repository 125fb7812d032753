"""Putting studies with different features on one common index."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.compendium.blocks import samples_in
from exprlake.compendium.reader import Reader, files_and_rows
from exprlake.compendium.studies import Study, fingerprint, studies_of
from exprlake.compendium.tables import EXPRESSION, FEATURES, GENE_EXPRESSION, GENE_MAPS, INGESTED
from exprlake.errors import InputError, few
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage

Level = Literal["auto", "probe", "gene"]


@dataclass(frozen=True, eq=False)
class StudyView:
    """Some samples of one study, on the study's own features. It is small enough to be a task.

    What is computed from a view depends on no other study, so it can be cached under ``fingerprint``.
    """

    study: str
    key: tuple
    """The labels by which the view was cut, after the study."""
    rows: np.ndarray
    """Its rows of the alignment's ``samples``."""
    samples: list[str]
    """Their names."""
    reader: Reader
    """Those samples by every feature of the study's own list."""
    feature_list: str
    """That list's name in ``features``. Studies of one platform share it."""
    positions: np.ndarray
    """For each feature of the alignment, its column in ``reader``, or -1."""
    source: str
    """A hash of the study's values and gene map."""
    fingerprint: str
    """A hash of exactly what ``reader`` reads."""

    @property
    def size(self) -> int:
        """How many values it has."""
        return math.prod(self.reader.shape)

    def on_common_features(self, own: np.ndarray, fill: float = np.nan) -> np.ndarray:
        """Move an array whose last axis is the study's own features onto the alignment's, with ``fill`` in gaps."""
        common = own.take(self.positions, axis=-1)
        common[..., self.positions < 0] = fill
        return common


@dataclass(frozen=True)
class Aligned:
    """A selection as one matrix. Rows of ``reader.read()`` follow ``samples``, and columns ``features``."""

    samples: pd.DataFrame
    features: np.ndarray
    genes: np.ndarray
    """Each feature's gene: "" for none, and joined by " /// " for several."""
    level: str
    studies: dict[str, Study]
    reader: Reader
    left_out: dict[str, str]
    """The reason for each study that could not be aligned."""

    def views(self, *columns: str) -> list[StudyView]:
        """One view for each study, or for each combination of study and these labels, in order of name."""
        sample_s = self.samples["sample"].to_numpy(object)
        positions_by_list = list(self.reader.positions)  # views of one list then share one array
        groups = self.samples.groupby(["study", *columns], observed=True, dropna=False).indices
        views = []
        for key, rows in groups.items():
            name, *labels = key if columns else (key,)
            study = self.studies[name]
            by_gene = self.level == "gene"
            feature_list = study.gene_list if by_gene else study.feature_list
            own = self.reader.of_samples(rows)
            names = sample_s[rows].tolist()
            views.append(
                StudyView(
                    study=name,
                    key=tuple(labels),
                    rows=np.asarray(rows),
                    samples=names,
                    reader=own.as_stored(study.genes if by_gene else study.features),
                    feature_list=feature_list,
                    positions=positions_by_list[own.list_of_file[0]],
                    source=study.content,
                    fingerprint=fingerprint(study.content, feature_list, names),
                )
            )
        return views

    def rows_by(self, *columns: str) -> dict[tuple, np.ndarray]:
        """The rows of each combination of labels, such as ``rows_by("study")[("GSE1",)]``."""
        groups = self.samples.groupby(list(columns), observed=True)
        return {key: group.index.to_numpy() for key, group in groups}


def align(
    snapshot: Snapshot,
    samples: pd.DataFrame,
    matrix: str = INGESTED,
    level: Level = "auto",
    shared: float | None = None,
    covered: float = 1.0,
) -> Aligned:
    """Align rows of the sample table, keeping their order. Features come sorted.

    ``auto`` means probes where all studies share them, else genes. By default the features are the
    union. A method that cannot cope with gaps sets ``shared``: the features are those that this share
    of studies have, and a study stays if it has ``covered`` of those. With ``covered`` under 1, gaps remain.
    """
    studies = selected = _studies_in(snapshot, samples, matrix)
    left_out: dict[str, str] = {}

    def keep_only(kept: Iterable[str], reason: str) -> dict[str, Study]:
        remaining = {name: studies[name] for name in kept}
        left_out.update({name: reason for name in studies if name not in remaining})
        return remaining

    if level == "auto":
        all_probes = all(study.has_probes for study in studies.values())
        level = "probe" if all_probes and len(_probe_family(snapshot, studies)) == len(studies) else "gene"
    elif level == "probe":
        family = _probe_family(snapshot, studies)
        if family:
            studies = keep_only(family, "with other probes than the rest")
    list_of = {name: s.gene_list if level == "gene" else s.feature_list for name, s in studies.items()}
    features, positions = _union(snapshot, list_of.values())

    if shared is not None:
        studies_per_list = Counter(list_of.values())
        study_count_g = np.sum([studies_per_list[name] * (places >= 0) for name, places in positions.items()], axis=0)
        keep_g = study_count_g >= shared * len(studies)
        covering_lists = {name for name, at in positions.items() if (at[keep_g] >= 0).sum() >= covered * keep_g.sum()}
        studies = keep_only((s for s in studies if list_of[s] in covering_lists), "with too few of the shared features")
        keep_g &= np.any([positions[name] >= 0 for name in covering_lists], axis=0)
        features = features[keep_g]
        positions = {name: at[keep_g] for name, at in positions.items()}
    in_use = {name for name, at in positions.items() if (at >= 0).any()}
    studies = keep_only((s for s in studies if list_of[s] in in_use), f"with no {level} in common")
    if not studies:
        raise InputError(f"The selected studies ({few(list_of)}) have no shared features at {level} level.")

    if len(studies) < len(selected):
        samples = samples[samples["study"].isin(studies)]
    samples = samples.reset_index(drop=True)
    genes = features if level == "gene" else _genes_of(snapshot, studies.values(), positions)
    reader = _reader(snapshot, samples, studies, level, list_of, positions)
    return Aligned(samples, features, genes, level, studies, reader, left_out)


def stored_union(snapshot: Snapshot, samples: pd.DataFrame, matrix: str = INGESTED) -> Aligned:
    """Every stored feature of the samples' studies, whether or not the studies share any."""
    studies = _studies_in(snapshot, samples, matrix)
    list_of = {name: study.feature_list for name, study in studies.items()}
    features, positions = _union(snapshot, list_of.values())
    genes = _genes_of(snapshot, studies.values(), positions)
    reader = _reader(snapshot, samples, studies, "probe", list_of, positions)
    return Aligned(samples, features, genes, "probe", studies, reader, {})


def _studies_in(snapshot: Snapshot, samples: pd.DataFrame, matrix: str) -> dict[str, Study]:
    everything = studies_of(snapshot, matrix)
    return {name: everything[name] for name in samples["study"].unique().tolist()}


def _union(snapshot: Snapshot, list_names: Iterable[str]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The sorted features of all these lists, and where each list stores them, or -1."""
    names = list(dict.fromkeys(list_names))
    if len(names) == 1:
        features = _strings(snapshot.storage, *snapshot.files(FEATURES.name, names[0]), "feature").copy()
        return features, {names[0]: np.arange(len(features), dtype=np.int32)}
    lists = {name: _feature_list(snapshot, name) for name in names}
    union = pc.unique(pa.concat_arrays(list(lists.values()))).sort()
    return np.asarray(union), {name: _positions(union, stored) for name, stored in lists.items()}


def _feature_list(snapshot: Snapshot, name: str) -> pa.Array:
    return snapshot.read(FEATURES, name, ["feature"]).column(0).combine_chunks()


def _gene_map(snapshot: Snapshot, name: str) -> np.ndarray:
    return _strings(snapshot.storage, *snapshot.files(GENE_MAPS.name, name), "gene")


@lru_cache(maxsize=32)
def _strings(storage: Storage, file: DataFile, column: str) -> np.ndarray:
    """Thousands of studies may share a list. Aligned one by one, they then share its strings too."""
    return np.asarray(storage.read([file], [column]).column(0).fill_null(""))


def _positions(features: pa.Array, stored: pa.Array) -> np.ndarray:
    return np.asarray(pc.index_in(features, stored).fill_null(-1))


def _probe_family(snapshot: Snapshot, studies: dict[str, Study]) -> list[str]:
    """The largest group of studies that each have most of their probes, for the same genes, on one's chip."""
    chips = Counter((s.feature_list, s.gene_map) for s in studies.values() if s.has_probes)
    if len(chips) > 1:
        lists = {chip: _feature_list(snapshot, chip[0]) for chip in chips}
        maps = {chip: _gene_map(snapshot, chip[1]) for chip in chips}

        def fits(chip: tuple[str, str], host: tuple[str, str]) -> bool:
            at = _positions(lists[chip], lists[host])
            ours = maps[chip][at >= 0]
            theirs = maps[host][at[at >= 0]]
            known = (ours != "") & (theirs != "")
            # Unrelated chips that number their probes share names, but not genes.
            same_genes = 2 * np.sum(ours[known] == theirs[known]) >= known.sum() > 0
            return (chip[0] == host[0] and not known.any()) or (2 * len(ours) >= len(at) and same_genes)

        hosts = {
            *sorted(chips, key=lambda chip: -len(lists[chip]))[:3],
            *(chip for chip, _ in chips.most_common(3)),
        }
        families = ([chip for chip in chips if fits(chip, host)] for host in sorted(hosts))
        chips = Counter(max(families, key=lambda family: sum(chips[chip] for chip in family)))
    return [name for name, study in studies.items() if (study.feature_list, study.gene_map) in chips]


def _genes_of(snapshot: Snapshot, studies: Iterable[Study], positions: dict[str, np.ndarray]) -> np.ndarray:
    """Where maps disagree on a probe, the one that more studies use wins."""
    genes = np.full(len(next(iter(positions.values()))), "", dtype=object)
    for (feature_list, gene_map), _ in Counter((s.feature_list, s.gene_map) for s in studies).most_common():
        open_places = (genes == "") & (positions[feature_list] >= 0)
        genes[open_places] = _gene_map(snapshot, gene_map)[positions[feature_list][open_places]]
    return genes


def _reader(
    snapshot: Snapshot,
    samples: pd.DataFrame,
    studies: dict[str, Study],
    level: str,
    list_of: dict[str, str],
    positions: dict[str, np.ndarray],
) -> Reader:
    list_numbers = {name: i for i, name in enumerate(dict.fromkeys(list_of[study] for study in studies))}
    files: list[DataFile] = []
    list_of_file = []
    sizes = []
    place_of = {}
    stored_before = 0
    for name, study in studies.items():
        collapsed = snapshot.files(GENE_EXPRESSION.name, study.slot) if level == "gene" else []
        for file in collapsed or snapshot.files(EXPRESSION.name, study.slot):
            files.append(file)
            sizes.append(samples_in(file, study.genes if collapsed else study.features))
            list_of_file.append(list_numbers[list_of[name]])
        place_of[name] = dict(zip(study.samples, itertools.count(stored_before), strict=False))
        stored_before += len(study.samples)
    keys = zip(samples["study"].tolist(), samples["sample"].tolist(), strict=True)
    places = np.array([place_of[study][sample] for study, sample in keys])
    file_s, row_s = files_and_rows(sizes)
    stacked = np.stack([positions[name] for name in list_numbers])
    return Reader(snapshot.storage, files, np.array(list_of_file), stacked, file_s[places], row_s[places])
