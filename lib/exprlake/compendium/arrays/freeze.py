"""Training frozen RMA's vectors, and storing them in the lake."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from exprlake.compendium.arrays.batches import draw_batches, read_batches
from exprlake.compendium.arrays.duplicates import file_digest, originals
from exprlake.compendium.arrays.joint import Normalised
from exprlake.compendium.arrays.quality import ENOUGH_BATCHES, GNUSE_SLACK, judge_arrays
from exprlake.compendium.arrays.records import Recipe
from exprlake.compendium.arrays.remarks import unreadable
from exprlake.compendium.arrays.scan import Scan
from exprlake.compendium.arrays.settings import FreezeSettings
from exprlake.compendium.arrays.source import Source
from exprlake.compendium.arrays.vectors import stored_vectors, vector_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.scratch import Scratch
from exprlake.compendium.studies import fingerprint
from exprlake.errors import counted
from exprlake.formats.labels import Labels, read_labels
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from exprlake.stats.arrays import FrozenVectors, ProbeModel, frozen_summary, train_probe_model


@dataclass
class FreezeReport:
    vectors: str
    """Their name in the ``frozen_vectors`` table."""
    summary: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    """None if the lake already had them."""

    def __repr__(self) -> str:
        return "\n".join([*self.notes, *self.summary])


def freeze(lake: Handle, settings: FreezeSettings, sheet: Labels | None = None) -> FreezeReport:
    """Damaged, repeated and poor arrays are named and passed over, as training draws only a sample anyway."""
    source = Source(settings, settings.files)
    batch_of = read_batches(settings, read_labels(settings.samples) if settings.samples else sheet, source.files)
    layout = source.layout
    name = fingerprint(
        [(file.sample, file_digest(file), batch_of and batch_of.get(file)) for file in source.files],
        [layout.fingerprint, source.quality_layout.fingerprint],
        settings.model_dump(exclude=set(settings.file_fields())),
    )
    with transaction(lake.storage) as opened:
        newest = next((v for v in stored_vectors(opened.snapshot) if v.layout == layout.fingerprint), None)
        if newest and newest.vectors == name:
            return FreezeReport(name, ["The lake has these vectors already."])

        report = FreezeReport(name, notes=source.notes)
        scratch = Scratch(opened.writer)
        files = [file for file in source.files if batch_of is None or file in batch_of]
        if unlabelled := len(source.files) - len(files):
            report.notes.append(f"Left out {counted(unlabelled, 'array')} that the sheet excludes or gives no batch.")
        scans = source.scan(lake.executors, files, "", Recipe(), scratch)
        sound = _sound(lake, scans, settings.limits, report.notes)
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


def _sound(lake: Handle, scans: Sequence[Scan], limits: list[str], notes: list[str]) -> list[Scan]:
    notes += unreadable([scan.array for scan in scans])
    readable = [scan for scan in scans if scan.array.is_stored]
    arrays = [scan.array for scan in readable]
    marked = [
        array.copy_of(original) for array, original in zip(arrays, originals(lake.executors, [], arrays), strict=True)
    ]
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
