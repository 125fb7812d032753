"""The cache of study summaries.

A job first reduces each study to a few arrays, such as effects or moments, and then combines those. A summary
is stored under a fingerprint of all that went into it, so a new study costs one summary and the rest are read.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, is_dataclass, replace
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
import xxhash

from exprlake.cluster import planner
from exprlake.cluster.executors import Executors
from exprlake.compendium.align import StudyView
from exprlake.compendium.reader import read_together
from exprlake.compendium.studies import all_studies
from exprlake.compendium.tables import SUMMARIES
from exprlake.lake.runs import Changes
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Storage, Writer

Summary = TypeVar("Summary", bound=tuple)
"""A ``NamedTuple`` of numbers, or of arrays of numbers or fixed-width text."""
STUDIES_PER_FILE = 128
_READS_AT_ONCE = 16
_PARQUET = {"compression": "none", "use_dictionary": False, "write_statistics": False}


@dataclass(frozen=True)
class SummaryKind(Generic[Summary]):
    """One way to summarise a study."""

    name: str
    fields: type[Summary]
    version: int = 1
    """Raise it when the same inputs would give another summary, so that stored ones are not reused."""


@dataclass(frozen=True)
class SummaryFile(Generic[Summary]):
    """Some of a run's summaries. It is small, so a later stage can take it as a task and combine there."""

    kind: SummaryKind[Summary]
    storage: Storage
    source: DataFile | pa.Table
    """A stored file or, for a query, which writes nothing, the rows themselves."""
    views: Mapping[str, Sequence[int]]
    """For each fingerprint that is wanted, the numbers of the views that it summarises."""

    def load(self) -> dict[int, Summary]:
        """The summaries, by number of view. Their arrays are read-only."""
        rows = self.storage.read([self.source]) if isinstance(self.source, DataFile) else self.source
        described = (rows[name].to_pylist() for name in ("fingerprint", "field", "dtype", "shape"))
        fields: dict[str, dict[str, Any]] = defaultdict(dict)
        for fingerprint, name, dtype, shape, data in zip(*described, rows["data"], strict=True):
            if fingerprint in self.views:
                array = np.frombuffer(data.as_py(), dtype).reshape(shape)
                fields[fingerprint][name] = array if shape else array.item()
        summaries = {fingerprint: self.kind.fields(**own) for fingerprint, own in fields.items()}
        return {number: summaries[fingerprint] for fingerprint, numbers in self.views.items() for number in numbers}


@dataclass(frozen=True)
class SummaryBatch(Generic[Summary]):
    """The summaries of some views, in whichever files they lie."""

    files: list[SummaryFile[Summary]]

    @property
    def numbers(self) -> list[int]:
        """Of the views, rising."""
        return sorted(number for file in self.files for numbers in file.views.values() for number in numbers)

    def load(self) -> dict[int, Summary]:
        """The summaries by number of view, rising."""
        by_view: dict[int, Summary] = {}
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            for loaded in pool.map(SummaryFile.load, self.files):
                by_view |= loaded
        return {number: by_view[number] for number in sorted(by_view)}


@dataclass(frozen=True)
class Summaries(Generic[Summary]):
    """One summary for each view that was asked about."""

    files: list[SummaryFile[Summary]]
    computed: int
    """How many were not in the cache."""

    def load(self) -> list[Summary]:
        """All of them, in the order of the views."""
        return list(SummaryBatch(self.files).load().values())

    def batches(self, sizes: Sequence[float]) -> list[SummaryBatch[Summary]]:
        """Runs of consecutive views, as tasks of a later stage. ``sizes`` has the values that each view brings.

        Unlike the files, they do not depend on when each view was cached, and so neither do sums over them.
        """
        source_of = {
            number: (place, fingerprint)
            for place, file in enumerate(self.files)
            for fingerprint, numbers in file.views.items()
            for number in numbers
        }
        batches = []
        for run in _runs(sizes):
            wanted: dict[int, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
            for number in run:
                place, fingerprint = source_of[number]
                wanted[place][fingerprint].append(number)
            files = [replace(self.files[place], views=dict(views)) for place, views in wanted.items()]
            batches.append(SummaryBatch(files))
        return batches


class _Request(NamedTuple):
    fingerprint: str
    view: StudyView
    argument: Any


@dataclass
class SummaryCache:
    """One run's use of the cache. What it adds is published with the run, through ``changes``."""

    snapshot: Snapshot
    executors: Executors
    writer: Writer | None
    """None for a query, which reads the cache and adds nothing."""
    owner: str = ""
    """The analysis. A file that it wrote goes once a run of it uses nothing there."""
    _written: dict[str, DataFile] = field(default_factory=dict)
    _read: set[str] = field(default_factory=set)
    _orphaned: set[str] = field(default_factory=set)

    def summarise(
        self,
        kind: SummaryKind[Summary],
        function: Callable[[StudyView, Any], Summary],
        views: Sequence[StudyView],
        label: str,
        arguments: Sequence[Any] | None = None,
        settings: Any = None,
        passes: float = 1,
        shared: bool = False,
    ) -> Summaries[Summary]:
        """``function(view, argument)`` for each view, from the cache where it is there and else on executors.

        Parameters
        ----------
        arguments
            What else differs by view, such as its design matrix. Each is part of its summary's fingerprint.
        settings
            Everything that ``function`` holds which can change a summary. It is part of every fingerprint.
            Both may nest arrays, numbers, text, tuples, lists, dictionaries and dataclasses.
        passes
            About how many passes over a study's values a summary costs, which sizes the stage.
        shared
            Keep the summaries for as long as their studies stay, whatever this analysis does later.
        """
        method = content_hash((kind.name, kind.version, settings))
        requests: dict[str, _Request] = {}
        numbers: dict[str, list[int]] = defaultdict(list)
        for number, view in enumerate(views):
            argument = None if arguments is None else arguments[number]
            fingerprint = content_hash((method, view.fingerprint, argument))
            requests[fingerprint] = _Request(fingerprint, view, argument)
            numbers[fingerprint].append(number)

        sources: list[tuple[DataFile | pa.Table, list[str]]] = []
        for slot, file, fingerprints in self._stored(kind):
            wanted = [fingerprint for fingerprint in fingerprints if requests.pop(fingerprint, None)]
            if wanted:
                sources.append((file, wanted))
                self._read.add(slot)

        batches = _batches(list(requests.values()), passes)
        sizes = [passes * sum(request.view.size for request in batch) for batch in batches]
        answers = self.executors.map(_Summariser(kind.name, function, self.writer), batches, label, sizes)
        for batch, answer in zip(batches, answers, strict=True):
            sources.append((answer, [request.fingerprint for request in batch]))
            if isinstance(answer, DataFile):
                self._written[f"{kind.name}/{'' if shared else self.owner}/{answer.name}"] = answer

        storage = self.snapshot.storage
        files = [
            SummaryFile(kind, storage, source, {f: numbers[f] for f in fingerprints})
            for source, fingerprints in sources
        ]
        return Summaries(files, computed=len(requests))

    def summarise_jointly(
        self, kind: SummaryKind[Summary], compute: Callable[[], Summary], views: Sequence[StudyView], settings: Any
    ) -> Summary:
        """One summary of several views, from the cache if it is there and else from ``compute()``.

        That runs on the driver, and may start stages. ``settings`` is all else that can change its answer.
        """
        fingerprint = content_hash((kind.name, kind.version, settings, [view.fingerprint for view in views]))
        for slot, file, fingerprints in self._stored(kind):
            if fingerprint in fingerprints:
                self._read.add(slot)
                return SummaryFile(kind, self.snapshot.storage, file, {fingerprint: [0]}).load()[0]

        summary = compute()
        stored = _store(self.writer, _rows_of(kind.name, views[0], fingerprint, summary))
        if isinstance(stored, DataFile):
            self._written[f"{kind.name}/{self.owner}/{stored.name}"] = stored
        return summary

    def changes(self) -> Changes:
        """The new files, and the dropping of those that this analysis has outgrown or whose studies are gone."""
        stored = self.snapshot.slots.get(SUMMARIES.name, {})
        own = {slot for slot in stored if slot.split("/")[1] == self.owner}
        slots: dict[str, list[DataFile]] = {slot: [] for slot in sorted((own | self._orphaned) - self._read)}
        slots |= {slot: [file] for slot, file in self._written.items()}
        return {SUMMARIES.name: slots} if slots else {}

    def _stored(self, kind: SummaryKind[Any]) -> Iterable[tuple[str, DataFile, list[str]]]:
        """Each file of this kind, with its slot and its fingerprints. A slot is ``kind/owner/file``."""
        published = {slot: files[0] for slot, files in self.snapshot.slots.get(SUMMARIES.name, {}).items()}
        files = {slot: file for slot, file in (published | self._written).items() if slot.split("/")[0] == kind.name}
        if not files:
            return
        current = {study.content for study in all_studies(self.snapshot)}
        storage = self.snapshot.storage
        with ThreadPoolExecutor(_READS_AT_ONCE) as pool:
            indexes = list(pool.map(lambda file: storage.read([file], ["fingerprint", "source"]), files.values()))
        for (slot, file), index in zip(files.items(), indexes, strict=True):
            if current.isdisjoint(index["source"].unique().to_pylist()):
                self._orphaned.add(slot)
            yield slot, file, index["fingerprint"].unique().to_pylist()


def _batches(requests: list[_Request], passes: float) -> list[list[_Request]]:
    """A task and a file for each batch."""
    sizes = [passes * request.view.size for request in requests]
    return [requests[run.start : run.stop] for run in _runs(sizes)]


def _runs(sizes: Sequence[float]) -> list[range]:
    """The studies that share a task. Tiny ones count as larger than they are, to bound a file's rows."""
    smallest = planner.TASK_VALUES / STUDIES_PER_FILE
    return planner.pack([max(size, smallest) for size in sizes])


@dataclass(frozen=True)
class _Summariser:
    """The task: summarise a batch of views, and store them as one file."""

    kind: str
    function: Callable[[StudyView, Any], Any]
    writer: Writer | None

    def __call__(self, batch: list[_Request]) -> DataFile | pa.Table:
        rows = []
        readers = read_together([request.view.reader for request in batch])
        for (fingerprint, view, argument), reader in zip(batch, readers, strict=True):
            summary = self.function(replace(view, reader=reader), argument)
            rows += _rows_of(self.kind, view, fingerprint, summary)
        return _store(self.writer, rows)


def _rows_of(kind: str, view: StudyView, fingerprint: str, summary: Any) -> list[dict[str, Any]]:
    """A row of ``summaries`` for each of the summary's arrays."""
    identity = {"kind": kind, "study": view.study, "source": view.source, "fingerprint": fingerprint}
    rows = []
    for name, value in summary._asdict().items():
        array = np.asarray(value)
        assert not array.dtype.hasobject, f"{kind}.{name} must be numbers or fixed-width text"
        rows.append(identity | {"field": name, "dtype": array.dtype.str, "shape": array.shape, "data": array.tobytes()})
    return rows


def _store(writer: Writer | None, rows: list[dict[str, Any]]) -> DataFile | pa.Table:
    """The file of these rows or, for a query, the rows themselves."""
    table = pa.Table.from_pylist(rows, SUMMARIES.schema)
    return writer.write_groups(SUMMARIES.name, [table], {}, **_PARQUET) if writer else table


def content_hash(value: Any) -> str:
    """A hash of arrays, numbers and text, nested in tuples, lists, dictionaries and dataclasses."""
    digest = xxhash.xxh3_128()

    def add(part: Any) -> None:
        if isinstance(part, np.ndarray) and not part.dtype.hasobject:
            digest.update(f"<{part.dtype.str} {part.shape}>".encode())
            digest.update(part.tobytes())
        elif isinstance(part, np.ndarray):
            add(part.tolist())
        elif isinstance(part, Mapping):
            add(sorted(part.items()))
        elif is_dataclass(part):
            add(vars(part))
        elif isinstance(part, tuple | list):
            digest.update(f"[{len(part)}".encode())
            for item in part:
                add(item)
        elif part is None or isinstance(part, str | bytes | int | float | np.generic):
            digest.update(f"{part.item() if isinstance(part, np.generic) else part!r},".encode())
        else:
            raise TypeError(f"A {type(part).__name__} cannot be part of a fingerprint.")

    add(value)
    return digest.hexdigest()
