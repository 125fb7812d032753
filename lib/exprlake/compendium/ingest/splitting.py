"""One compendium as many studies: ``--split-by``, and ARCHS4 by series.

A first task divides the source into parts, each small enough for a task of its own. A text matrix lists every
sample on every line, so it is streamed once, and its rows are written to scratch files by groups of samples.
HDF5 can be read by sample, so a part of ARCHS4 is only a list of positions.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.cluster.planner import TASK_VALUES, pack
from exprlake.compendium.conditions import columns_in, filter_rows
from exprlake.compendium.ingest.requests import Request, Split
from exprlake.compendium.ingest.sample_names import pair_names, pair_patients
from exprlake.compendium.scratch import Scratch
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.formats.detect import name_of
from exprlake.formats.headings import column_name
from exprlake.formats.labels import Labels
from exprlake.formats.matrix import Matrix
from exprlake.formats.text import MISSING

MAX_STUDY_VALUES = 120_000_000
"""A larger group is cut into several studies, so that its task stays under 1 GB."""
MAX_SINGLE_CELL_PROBABILITY = 0.5
_SLAB_SAMPLES = 128
_OF_EACH_STUDY = ("samples", "values_sg", "descriptions", "notes", "samples_in")
_SINGLE_CELL = "singlecellprobability"

Group = tuple[str, np.ndarray]
"""A study's name, and the positions of its samples in the source."""


class StudyGroup(Protocol):
    """Some whole studies of a compendium, for one task to read."""

    @property
    def size(self) -> int:
        """The number of its values."""

    def studies(self) -> Iterator[tuple[str, Matrix]]: ...


def split_of(column: str, labels: Labels | None) -> Split:
    """The split by a column of the sample sheet. If that has no such column, the matrix's file must."""
    if labels is None:
        return Split(column)
    columns = {column_name(str(heading)): cells for heading, cells in labels.cells.items()}
    if labels.studies is not None:
        columns.setdefault("study", labels.studies)
    name = "study_group" if column == "_study" and "study_group" in columns else column_name(column)  # as in Xena
    if name not in columns:
        return Split(column)
    names = tuple(tuple(cells.fillna("")) for _, cells in labels.names.items())
    return Split(column, names, tuple(columns[name].fillna("")))


def divide_matrix(
    request: Request, batches: Iterator[Matrix], scratch: Scratch, notes: list[str]
) -> list["ScratchPart"]:
    """Write a matrix to scratch files in the order of its groups.

    Parameters
    ----------
    batches
        The matrix, some of its features at a time. The first has the samples' descriptions.
    notes
        Added to.
    """
    assert request.split is not None
    whole = next(batches)
    whole.check(request.file)
    labels = _labels(request.file, request.split, whole)
    is_named = request.split.column.lower() == "study" and not request.study
    prefix = None if is_named else request.study or whole.accession or name_of(request.file)
    groups = _groups(labels, prefix, request.split.column, whole.samples, notes)
    order = np.concatenate([positions for _, positions in groups])

    files = [_scatter(whole.values_sg, order, scratch)]
    whole.values_sg = np.empty((0, 0))
    for batch in batches:
        files.append(_scatter(batch.values_sg, order, scratch))
        whole.features += batch.features
        for heading, cells in batch.annotations.items():
            whole.annotations[heading] += cells
        del batch  # before the next one is read
    notes += whole.notes
    shared = {field.name: getattr(whole, field.name) for field in fields(Matrix) if field.name not in _OF_EACH_STUDY}
    shared_file = scratch.put([np.frombuffer(json.dumps(shared).encode(), np.uint8)], np.uint8)

    parts = []
    start = 0
    for own in _packed(groups, len(whole.features), notes):
        studies = [(name, _without_values(whole, positions)) for name, positions in own]
        parts.append(ScratchPart(scratch, files, shared_file, len(order), start, len(whole.features), studies))
        start += sum(len(positions) for _, positions in own)
    return parts


@dataclass(frozen=True)
class ScratchPart:
    """Studies whose samples follow each other in the scratch files."""

    scratch: Scratch
    files: list[str]
    """One for each batch of features, with a slab for every ``_SLAB_SAMPLES`` samples."""
    shared_file: str
    """The features and whatever else all parts have in common, as JSON."""
    all_samples: int
    start: int
    features: int
    described: list[tuple[str, Matrix]]
    """Each study's name, and its samples with their descriptions."""

    @property
    def size(self) -> int:
        return self.features * sum(len(matrix.samples) for _, matrix in self.described)

    def studies(self) -> Iterator[tuple[str, Matrix]]:
        shared = json.loads(self.scratch.get(self.shared_file, dtype=np.uint8).tobytes())
        values_sg = self._read()
        for name, described in self.described:
            count = len(described.samples)
            matrix = Matrix(samples=described.samples, values_sg=values_sg[:count], samples_in=None, **shared)
            matrix.descriptions = described.descriptions
            matrix.annotations = dict(matrix.annotations)
            matrix.wording = list(matrix.wording)
            yield name, matrix
            values_sg = values_sg[count:]

    def _read(self) -> np.ndarray:
        stop = self.start + self.size // self.features
        values_sg = np.empty((stop - self.start, self.features), dtype=np.float32)
        for slab in range(self.start // _SLAB_SAMPLES, math.ceil(stop / _SLAB_SAMPLES)):
            offset = slab * _SLAB_SAMPLES
            height = min(_SLAB_SAMPLES, self.all_samples - offset)
            first = max(self.start, offset)
            last = min(stop, offset + height)
            column = 0
            for file in self.files:
                tile_sg = self.scratch.get(file, slab).reshape(height, -1)[first - offset : last - offset]
                values_sg[first - self.start : last - self.start, column : column + tile_sg.shape[1]] = tile_sg
                column += tile_sg.shape[1]
        return values_sg


def divide_archs4(request: Request, notes: list[str]) -> list["Archs4Part"]:
    """Choose samples by ``request.where``, and group them by their series or by the field that is asked for."""
    from exprlake.formats.archs4 import first_series, open_archs4  # h5py is slow to import

    column = request.split.column if request.split else "series_id"
    with open_archs4(request.file) as archs4:
        named = columns_in(request.where)
        has_own_labels = not (request.split and request.split.labels)
        for name in [*sorted(named), *([column] if has_own_labels else [])]:
            if name not in archs4.field_names:
                raise InputError(f"{request.file}: has no field '{name}'.{did_you_mean(name, archs4.field_names)}")
        samples = archs4.field("geo_accession").tolist()
        table = pa.table({"_position": np.arange(len(samples))} | {name: archs4.field(name) for name in named})
        chosen = filter_rows(table, request.where)["_position"].to_numpy()
        if _SINGLE_CELL in archs4.field_names and _SINGLE_CELL not in named:
            is_bulk = archs4.field(_SINGLE_CELL)[chosen] < MAX_SINGLE_CELL_PROBABILITY
            if not is_bulk.all():
                notes.append(f"Left out as likely single cells: {counted(int((~is_bulk).sum()), 'sample')}.")
            chosen = chosen[is_bulk]
        if not len(chosen):
            raise InputError(f"{request.file}: none of its {len(samples):,} samples is bulk tissue and meets --where.")
        samples = [samples[position] for position in chosen]
        if has_own_labels:
            labels = [str(label) for label in archs4.field(column)[chosen]]
        else:
            assert request.split is not None
            labels = _sheet_labels(request.file, request.split, samples)
        features = len(archs4.features)

    if column == "series_id":
        labels = list(map(first_series, labels))
    prefix = request.study if column in ("series_id", "study") else request.study or name_of(request.file)
    groups = [(name, chosen[places]) for name, places in _groups(labels, prefix, column, samples, notes)]
    return [Archs4Part(request.file, features, own) for own in _packed(groups, features, notes)]


@dataclass(frozen=True)
class Archs4Part:
    """Some studies of an ARCHS4 file, each given by the positions of its samples there."""

    path: str
    features: int
    groups: list[Group]

    @property
    def size(self) -> int:
        return self.features * sum(len(positions) for _, positions in self.groups)

    def studies(self) -> Iterator[tuple[str, Matrix]]:
        from exprlake.formats.archs4 import open_archs4

        with open_archs4(self.path) as archs4:
            matrices = [(name, archs4.read(positions)) for name, positions in self.groups]
        return iter(matrices)


def _labels(source: str, split: Split, matrix: Matrix) -> list[str]:
    """Each sample's label, or nothing."""
    if split.labels:
        return _sheet_labels(source, split, matrix.samples)
    own = {column_name(key): values for key, values in matrix.descriptions.items()}
    if column_name(split.column) not in own:
        raise InputError(
            f"{source}: neither it nor a sheet after --samples has the column '{split.column}' to split by."
            f"{did_you_mean(split.column, own)}"
        )
    return [own[column_name(split.column)].get(sample, "") for sample in matrix.samples]


def _sheet_labels(source: str, split: Split, samples: list[str]) -> list[str]:
    """By whichever of the sheet's columns names the most samples, as when the sheet labels them."""
    best: dict[str, str] = {}
    for names in split.names:
        name_of_sample = pair_names(names, samples).name_of or pair_patients(names, samples).name_of
        label_of_name = {name: label for name, label in zip(names, split.labels, strict=True) if label}
        labels = {sample: label_of_name.get(name, "") for sample, name in name_of_sample.items()}
        if len(labels) > len(best):
            best = labels
    if not best:
        named = few(split.names[0], 3) if split.names else "no names"
        raise InputError(f"{source}: the sample sheet has none of its samples ({few(samples, 3)}); it has {named}.")
    return [best.get(sample, "") for sample in samples]


def _groups(labels: list[str], prefix: str | None, column: str, samples: list[str], notes: list[str]) -> list[Group]:
    """In order of first appearance. After a prefix, labels that differ only in case or punctuation are one."""
    name_of_label = {}
    spellings: dict[str, str] = {}
    for label in dict.fromkeys(labels):
        word = re.sub(r"\s+-\s+|[^\w.+<>=-]+", "_", label).strip("_") or label
        if label not in MISSING:
            name_of_label[label] = f"{prefix}-{spellings.setdefault(word.casefold(), word)}" if prefix else label
    names = pd.Series([name_of_label.get(label) for label in labels], dtype=object)
    if names.isna().all():
        raise InputError(f"No sample has a value in '{column}' to split by.")
    if unlabelled := [samples[place] for place in np.flatnonzero(names.isna())]:
        notes.append(f"{counted(len(unlabelled), 'sample')} with no {column} left out ({few(unlabelled, 3)}).")
    positions = names.groupby(names).indices
    return [(name, np.asarray(positions[name])) for name in names.dropna().unique()]


def _packed(groups: list[Group], features: int, notes: list[str]) -> list[list[Group]]:
    """The groups of each task, with those that are too large for one cut evenly."""
    max_samples = max(MAX_STUDY_VALUES // features, 1)
    studies = []
    for name, positions in groups:
        pieces = math.ceil(len(positions) / max_samples)
        if pieces == 1:
            studies.append((name, positions))
            continue
        notes.append(f"{name} has {len(positions):,} samples, too many for one task, so it is {pieces} studies.")
        studies += [(f"{name}-{n}", piece) for n, piece in enumerate(np.array_split(positions, pieces), start=1)]
    runs = pack([len(positions) * features for _, positions in studies], TASK_VALUES)
    return [studies[run.start : run.stop] for run in runs]


def _scatter(values_sg: np.ndarray, order: np.ndarray, scratch: Scratch) -> str:
    starts = range(0, len(order), _SLAB_SAMPLES)
    return scratch.put(values_sg[order[start : start + _SLAB_SAMPLES]] for start in starts)


def _without_values(whole: Matrix, positions: np.ndarray) -> Matrix:
    samples = [whole.samples[position] for position in positions]
    described = Matrix([], samples, np.empty((0, 0)))
    for key, values in whole.descriptions.items():
        if own := {sample: values[sample] for sample in samples if sample in values}:
            described.descriptions[key] = own
    return described
