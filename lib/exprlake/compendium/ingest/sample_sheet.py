"""Matching a sample sheet's rows to the samples of studies."""

import re
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import pandas as pd

from exprlake.compendium.ingest.sample_names import Pairing, loosest, pair_names, pair_patients
from exprlake.errors import InputError, counted, few
from exprlake.formats.headings import column_name
from exprlake.formats.labels import Labels

Pair = tuple[str, str, int]
"""A study, its sample, and a row of the sheet that labels it."""


class NoMatchError(InputError):
    """A sheet labels none of the samples."""


@dataclass
class Matched:
    """What a sheet says of the samples that it was matched to."""

    labels: pd.DataFrame
    """Rows for the ``annotations`` table."""
    problems: dict[str, str] = field(default_factory=dict)
    """By study: why none of its labels could be used."""
    notes: list[str] = field(default_factory=list)


class SampleSheet:
    """A sheet of labels, to be matched to samples.

    It checks what it can by itself, so that its faults show before any matrix is read.
    """

    def __init__(self, labels: Labels) -> None:
        self.labels = labels
        self.path = labels.source
        self._lines = labels.cells.index
        self._names = [(str(heading), [name or "" for name in column]) for heading, column in labels.names.items()]
        self._studies = [name or "" for name in labels.studies] if labels.studies is not None else None
        if len(self._names) == 1:
            keys = list(zip(self._studies or [""] * len(self._lines), self._names[0][1], strict=True))
            counts = Counter(keys)
            self._annotations([(*key, row) for row, key in enumerate(keys) if key[1] and counts[key] > 1])

    def loose_names(self, but_of: Container[str] = ()) -> frozenset[str]:
        """Every name that may be a sample's, in its loosest spelling, except in the rows of the studies ``but_of``."""
        is_wanted = [study not in but_of for study in self._studies or [""] * len(self._lines)]
        names = {name for _, column in self._names for name in compress(column, is_wanted) if name}
        return frozenset(map(loosest, names))

    def match(self, samples_of: Mapping[str, Sequence[str]], arriving: Sequence[str]) -> Matched:
        """Match the sheet's rows to samples, and return their labels with any problems and notes.

        ``samples_of`` has every study that the lake will hold, and ``arriving`` those named in this command.
        """
        matched = Matched(pd.DataFrame(), notes=list(self.labels.notes))
        pairs = list[Pair]()
        candidates = [name for name in arriving or samples_of if name in samples_of]
        unknown = []
        if not self._names:
            pairs = self._by_position(samples_of, candidates)
        elif self._studies is None:
            pairs = self._by_name(range(len(self._lines)), {name: samples_of[name] for name in candidates}, matched)
        else:
            for name, rows, studies in self._by_study(self._studies, samples_of):
                if not studies:
                    unknown.append(name or "(blank)")
                    continue
                own_pairs = self._by_name(rows, {study: samples_of[study] for study in studies}, matched)
                pairs += own_pairs
                if not own_pairs:
                    for study in studies:
                        matched.problems[study] = self._no_match(f" of {study}", rows, samples_of[study])
        if not pairs and not matched.problems:
            if unknown:
                raise NoMatchError(
                    f"{self.path}: its labels match no sample. It has {few(unknown, 3)}; "
                    f"the studies are {few(candidates, 3) or 'none'}."
                )
            samples = [sample for name in candidates for sample in samples_of[name]]
            raise NoMatchError(self._no_match("", range(len(self._lines)), samples))

        if absent := sorted(set(arriving) - {study for study, _, _ in pairs} - set(matched.problems)):
            matched.notes.append(f"The sample sheet has no rows for {few(absent, 10)}.")
        if unknown:
            matched.notes.append(f"The sample sheet's rows for {few(unknown)} were skipped: no such study is stored.")
        matched.labels = self._annotations(pairs)
        return matched

    @staticmethod
    def _by_study(
        names: list[str], samples_of: Mapping[str, Sequence[str]]
    ) -> Iterator[tuple[str, list[int], list[str]]]:
        """Each name in the sheet with its rows and its studies: a series may be stored as one for each platform."""
        rows_of: dict[str, list[int]] = {}
        loosely: dict[str, list[str]] = {}
        for row, name in enumerate(names):
            rows_of.setdefault(name, []).append(row)
        for study in samples_of:
            for spelling in {study.lower(), re.sub(r"-gpl\d+$", "", study.lower())}:
                loosely.setdefault(spelling, []).append(study)
        for name, rows in rows_of.items():
            yield name, rows, [name] if name in samples_of else loosely.get(name.lower(), [])

    def _by_position(self, samples_of: Mapping[str, Sequence[str]], candidates: list[str]) -> list[Pair]:
        fitting = [name for name in candidates if len(samples_of[name]) == len(self._lines)]
        if len(fitting) != 1:
            sizes = few(f"{name} has {len(samples_of[name])}" for name in fitting or candidates)
            raise NoMatchError(
                f"{self.path}: labels {counted(len(self._lines), 'sample')} by position, so it goes with one "
                f"matrix of that size; {sizes}."
            )
        return [(fitting[0], sample, row) for row, sample in enumerate(samples_of[fitting[0]])]

    def _by_name(self, rows: Sequence[int], samples_of: Mapping[str, Sequence[str]], matched: Matched) -> list[Pair]:
        owners: dict[str, list[str]] = {}
        for study, samples in samples_of.items():
            for sample in samples:
                owners.setdefault(sample, []).append(study)
        heading, names, pairing = self._best_column(rows, list(owners))
        rows_of: dict[str, list[int]] = {}
        for row in rows:
            rows_of.setdefault(names[row], []).append(row)

        pairs = []
        for sample, studies in owners.items():
            own_rows = rows_of[pairing.name_of[sample]] if sample in pairing.name_of else []
            if own_rows and len(studies) > 1:
                raise InputError(
                    f"{self.path}: line {self._lines[own_rows[0]]}: sample {sample} is in {few(studies)}. "
                    "Add a study column that tells them apart."
                )
            pairs += [(studies[0], sample, row) for row in own_rows]
        if pairs or pairing.ambiguous:
            labelled = {study: samples_of[study] for study in dict.fromkeys(study for study, _, _ in pairs)}
            matched.notes += _notes(heading, list(rows_of), labelled, pairing)
        return pairs

    def _best_column(self, rows: Sequence[int], samples: list[str]) -> tuple[str, list[str], Pairing]:
        """Of the columns that may name the samples, the first of those that name the most."""
        tried = []
        for heading, names in self._names:
            own = [names[row] for row in rows]
            pairing = pair_names(own, samples)
            if not pairing.name_of and not pairing.ambiguous:
                pairing = pair_patients(own, samples)
            tried.append((heading, names, pairing))
            if len(pairing.name_of) == len(samples):
                break
        return max(tried, key=lambda each: len(each[2].name_of))

    def _no_match(self, of_study: str, rows: Sequence[int], samples: Sequence[str]) -> str:
        heading, names = self._names[0]
        return (
            f"{self.path}: its labels match no sample{of_study}. Its column '{heading}' has "
            f"{few((names[row] for row in rows), 3) or 'no rows'}; the matrix has {few(samples, 3)}."
        )

    def _annotations(self, pairs: list[Pair]) -> pd.DataFrame:
        """One row for each sample and label, in the order of the sheet's columns."""
        cells = self.labels.cells
        headings = np.array(self.labels.cells.columns, dtype=object)
        paired = pd.DataFrame(pairs, columns=["study", "sample", "row"], dtype=object)
        rows = paired["row"].to_numpy(int)
        column, pair = np.nonzero(cells.notna().to_numpy(bool)[rows].T)
        values = cells.to_numpy(object)[rows[pair], column]

        # A sample may have several rows, and a label several columns; the first cell takes in the later ones.
        names = [column_name(str(heading)) for heading in headings]
        name_of_cell = np.unique(names, return_inverse=True)[1][column]
        sample_of_cell = paired.groupby(["study", "sample"]).ngroup().to_numpy()[pair]
        _, firsts, label = np.unique(name_of_cell * len(pairs) + sample_of_cell, return_index=True, return_inverse=True)
        is_first = firsts[label] == np.arange(len(label))
        for later in np.flatnonzero(~is_first).tolist():
            first = firsts[label[later]]
            values[first] = self._merged(values[first], values[later], pairs[pair[later]], names[column[later]])

        labels = {key: paired[key].to_numpy()[pair[is_first]] for key in ("study", "sample")}
        labels |= {"key": headings[column[is_first]], "value": np.where(values == "", None, values)[is_first]}
        return pd.DataFrame(labels | {"origin": "sheet"}, dtype=object)

    def _merged(self, earlier: str, cell: str, pair: Pair, name: str) -> str:
        if not earlier or not cell or cell.casefold() in (earlier.casefold(), *earlier.casefold().split("; ")):
            return earlier or cell
        if not self.labels.merges:
            _, sample, row = pair
            raise InputError(
                f"{self.path}: line {self._lines[row]} gives sample {sample} a second, different {name} ('{cell}')."
            )
        return f"{earlier}; {cell}"


def _notes(heading: str, names: list[str], samples_of: Mapping[str, Sequence[str]], pairing: Pairing) -> Iterator[str]:
    about = f"{few(samples_of, 3)}: " if samples_of else ""
    if column_name(heading) not in ("sample", ""):
        yield f"{about}samples are named by the sheet's column '{heading}'."
    respelt = [f"{sample} to {name}" for sample, name in pairing.name_of.items() if sample != name]
    if pairing.by_patient:
        yield f"{about}{counted(len(pairing.name_of), 'sample')} took the row of the patient in their barcode."
    elif respelt:
        yield f"{about}{counted(len(respelt), 'sample')} matched to another spelling in the sheet ({few(respelt, 3)})."
    if pairing.ambiguous:
        yield f"{about}these names in the sheet are ambiguous, and were not matched: {few(pairing.ambiguous, 10)}."
    used = {*pairing.name_of.values(), *pairing.ambiguous}
    if strays := [name or "(blank)" for name in names if name not in used]:
        yield f"{about}{counted(len(strays), 'sheet row')} match no sample ({few(strays, 3)})."
    for study, samples in samples_of.items():
        if unlabelled := sorted(set(samples) - pairing.name_of.keys()):
            yield f"{study}: the sheet lacks {counted(len(unlabelled), 'sample')} ({few(unlabelled, 3)})."
