"""Training frozen RMA's vectors on equal batches of arrays, and storing them in the lake."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from exprlake.compendium.arrays.duplicates import file_digest, originals
from exprlake.compendium.arrays.joint import Normalised
from exprlake.compendium.arrays.quality import ENOUGH_BATCHES, GNUSE_SLACK, judge_arrays
from exprlake.compendium.arrays.records import Recipe
from exprlake.compendium.arrays.remarks import unreadable
from exprlake.compendium.arrays.settings import FreezeSettings
from exprlake.compendium.arrays.source import ArraySource, Scan
from exprlake.compendium.arrays.vectors import stored_vectors, vector_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.ingest.sample_sheet import SampleSheet
from exprlake.compendium.labels import is_excluding, with_columns
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.formats.affymetrix.files import ArrayFile
from exprlake.formats.headings import column_name
from exprlake.formats.labels import Labels, read_labels
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from exprlake.stats.arrays import FrozenVectors, ProbeModel, frozen_summary, train_probe_model
from exprlake.stats.streams import stream

BATCH_COLUMNS = ("study", "tissue", "batch")
MAX_DEFAULT_BATCH_SIZE = 5


@dataclass
class FreezeReport:
    """What ``freeze`` did, which prints as its notes and its summary."""

    vectors: str
    """Their name in the ``frozen_vectors`` table."""
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    """None if the lake already had them."""

    def __repr__(self) -> str:
        return "\n".join([*self.notes, *self.summary])


def freeze(lake: Handle, settings: FreezeSettings, sheet: Labels | None = None) -> FreezeReport:
    """Train frozen RMA on equal batches of the named CEL files, and store the vectors in the lake.

    Damaged, repeated and poor arrays are named and passed over, as training draws only a sample anyway. ``sheet``
    gives the batches if the settings name no sample sheet.
    """
    source = ArraySource(settings, settings.files)
    if settings.samples:
        sheet = read_labels(settings.samples)
    batch_of = read_batches(settings, sheet, source.files)
    layout = source.layout
    name = fingerprint(
        [(file.sample, file_digest(file), batch_of and batch_of.get(file)) for file in source.files],
        [layout.fingerprint, source.quality_layout.fingerprint],
        settings.model_dump(exclude=set(settings.file_fields())),
    )
    with transaction(lake.storage) as opened:
        fitting = (stored for stored in stored_vectors(opened.snapshot) if stored.layout == layout.fingerprint)
        newest = next(fitting, None)
        if newest and newest.vectors == name:
            return FreezeReport(name, ["The lake has these vectors already."])

        report = FreezeReport(name, notes=source.notes)
        scratch = Scratch(opened.writer)
        files = [file for file in source.files if batch_of is None or file in batch_of]
        unlabelled = len(source.files) - len(files)
        if unlabelled:
            report.notes.append(f"Left out {counted(unlabelled, 'array')} that the sheet excludes or gives no batch.")
        scans = source.scan(lake.executors, files, "", Recipe(), scratch)
        sound = _sound_scans(lake, scans, settings.limits, report.notes)
        labels = [batch_of[scan.array.file] if batch_of else scan.array.scan_date for scan in sound]
        batches = draw_batches(labels, settings, report.notes)
        drawn = [sound[row] for row in batches.ravel()]

        trained = _train(lake, scratch, [scan.values for scan in drawn], layout.sizes_g, batches.shape[1])
        sets = counted(len(layout.names_g), "probe set")
        report.summary.append(f"Froze {sets} on {len(batches):,} batches of {batches.shape[1]} arrays.")
        if len(batches) < ENOUGH_BATCHES:
            report.notes.append(
                f"Fewer than {ENOUGH_BATCHES} batches give noisy probe weights, and new arrays a high GNUSE: with "
                f"these vectors it excludes an array only at {GNUSE_SLACK} times its limit."
            )
        if newest:
            report.notes.append("New studies will use these vectors. Those already frozen keep their own.")
        changes = vector_changes(
            opened.writer,
            trained,
            vectors=name,
            layout=layout.fingerprint,
            chips=sorted({scan.array.chip for scan in drawn if scan.array.chip}),
            batches=len(batches),
            samples=[scan.array.sample for scan in drawn],
            probe_sets=layout.names_g,
        )
        inputs = {str(scan.array.file): scan.array.file_fingerprint for scan in drawn}
        run = Run("freeze", "", settings.model_dump(), inputs, report.summary, report.notes)
        report.run = opened.publish(run, lambda _: changes).number
    return report


def _sound_scans(lake: Handle, scans: Sequence[Scan], limits: list[str], notes: list[str]) -> list[Scan]:
    """The scans that are readable, no copies and of good quality. ``notes`` gains a sentence for each other one."""
    notes += unreadable([scan.array for scan in scans])
    readable = [scan for scan in scans if scan.array.is_stored]
    arrays = [scan.array for scan in readable]
    repeated = originals(lake.executors, [], arrays)
    marked = [array.copy_of(original) for array, original in zip(arrays, repeated, strict=True)]
    sound = []
    for scan, array in zip(readable, judge_arrays(marked, limits), strict=True):
        if array.reason:
            notes.append(f"Left out {scan.array.file}: {array.reason}.")
        else:
            sound.append(scan)
    return sound


def _train(
    lake: Handle, scratch: Scratch, corrected: Sequence[str], sizes_g: np.ndarray, batch_size: int
) -> FrozenVectors:
    normalised, target_p = Normalised.of(lake.executors, scratch, corrected, sizes_g)
    blocks = normalised.map(lake.executors, partial(_train_block, batch_size), "Fitting probes")
    *model, median_error_g, mean_g = map(np.concatenate, zip(*blocks, strict=True))
    return FrozenVectors(target_p, ProbeModel(*model), median_error_g, mean_g)


def _train_block(batch_size: int, y_ps: np.ndarray, sizes_g: np.ndarray) -> tuple[np.ndarray, ...]:
    model = train_probe_model(y_ps, sizes_g, batch_size)
    expression_sg, error_sg = np.stack([frozen_summary(y_p, sizes_g, model) for y_p in y_ps.T], axis=1)
    return *model, np.median(error_sg, axis=0), expression_sg.mean(axis=0)


def read_batches(
    settings: FreezeSettings, labels: Labels | None, files: Sequence[ArrayFile]
) -> dict[ArrayFile, str] | None:
    """The batch of each file that the sheet lists and does not exclude; None with no sheet."""
    if labels is None:
        return None
    cells = labels.cells if labels.studies is None else labels.cells.assign(study=labels.studies)
    whole = SampleSheet(replace(labels, cells=cells, studies=None))
    matched = whole.match({"the arrays": list(dict.fromkeys(file.sample for file in files))}, [])
    sheet = with_columns(matched.labels).pivot(index="sample", columns="column", values="value").fillna("")
    columns = [column_name(name) for name in settings.batch_by]
    if not columns:
        columns = [name for name in BATCH_COLUMNS if name in sheet]
    for name in columns or ["batch"]:
        if name not in sheet:
            raise InputError(f"{labels.source}: needs a column '{name}' to make batches.{did_you_mean(name, sheet)}")
    if "exclude" in sheet:
        sheet = sheet[~is_excluding(sheet["exclude"])]
    batch_of = {sample: " / ".join(values).lower() for sample, *values in sheet[columns].itertuples() if any(values)}
    return {file: batch_of[file.sample] for file in files if file.sample in batch_of}


def draw_batches(labels: Sequence[str | None], settings: FreezeSettings, notes: list[str]) -> np.ndarray:
    """Draw batches of equal size, choosing the size that uses the most arrays unless the settings give one.

    Parameters
    ----------
    labels
        Each array's batch, or None.
    notes
        Gains a sentence if arrays go unused.

    Returns
    -------
    (batches, arrays per batch)
        Places in ``labels``.
    """
    counts = Counter(filter(None, labels))

    def batches_with(size: int) -> list[str]:
        names = sorted(name for name, count in counts.items() if count >= size)
        return names if len(names) > 1 else []

    sizes = [settings.batch_size] if settings.batch_size else range(MAX_DEFAULT_BATCH_SIZE, 1, -1)
    size = max(sizes, key=lambda size: size * min(len(batches_with(size)), settings.max_batches))
    names = batches_with(size)
    if not names:
        counts_text = few(f"{count} in {name}" for name, count in counts.most_common()) or "none"
        advice = "Batches come from the columns of --samples that --batch-by names, or else from scan dates."
        shortfall = f"Training needs 2 batches of {min(sizes)} sound arrays, and has {counts_text}."
        raise InputError(" ".join([*notes[:10], shortfall, advice]))
    chosen = np.sort(stream(settings.seed, "batches").permutation(len(names))[: settings.max_batches])
    batch_s = np.array(labels, object)
    drawn = []
    for place in chosen:
        rows = np.flatnonzero(batch_s == names[place])
        drawn.append(stream(settings.seed, "arrays", names[place]).permutation(rows)[:size])
    batches = np.sort(drawn)
    spare = len(labels) - batches.size
    if spare:
        notes.append(f"{counted(spare, 'sound array')} went unused, as batches must be equal in size.")
    return batches
