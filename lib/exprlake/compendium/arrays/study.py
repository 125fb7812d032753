"""A study of CEL files: its record and its values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from exprlake.compendium.arrays.intake import Intake
from exprlake.compendium.arrays.values import JointValues, SingleValues, Values, store_values
from exprlake.compendium.genes import GeneNames
from exprlake.compendium.store import Stored, StudyWriter
from exprlake.compendium.studies import Study, fingerprint
from exprlake.compendium.tables import EXPRESSION, GENE_EXPRESSION
from exprlake.lake.storage import DataFile
from exprlake.paths import folder_of


def describe(intake: Intake, base: Study) -> Stored:
    """The study's record and labels, with no files yet. ``base`` gives all that the arrays do not decide."""
    arrays = intake.stored
    recipe = intake.plan.recipe
    paths = {array.file.path for array in arrays}
    study = replace(
        base,
        scale="log2",
        scale_origin=recipe.normalization,
        platform=base.platform or next((array.chip for array in arrays if array.chip), None),
        samples=[array.sample for array in arrays],
        features=len(intake.plan.source.layout.names_g),
        source=min(paths) if len(paths) == 1 else folder_of(min(paths)),
        source_fingerprint=fingerprint([array.file_fingerprint for array in arrays]),
        values_fingerprint=fingerprint(vars(recipe), [(array.sample, array.content_hash) for array in arrays]),
    )
    return Stored(study, descriptions={"scan_date": {a.sample: a.scan_date for a in arrays if a.scan_date}})


def store(
    intake: Intake,
    described: Stored,
    writer: StudyWriter,
    stated: Sequence[str],
    names: GeneNames,
    kept_genes: Callable[[Study], list[DataFile]],
) -> Stored:
    """Write the fresh arrays' values. ``kept_genes`` gives the kept arrays' gene values under a study's gene map."""
    plan = intake.plan
    scratch = intake.scratch
    layout = intake.plan.source.layout
    assert scratch is not None
    files = [scan.values for scan in intake.fresh]
    values: Values
    if plan.vectors:
        values = SingleValues(scratch, files, plan.vectors.typical(layout.names_g))
    elif files:
        values = JointValues.of(intake.executors, scratch, files, layout.sizes_g)
    else:  # only verdicts or genes change
        values = SingleValues(scratch, [], np.zeros((1, len(layout.names_g))))
    stored, columns = writer.index(described.study, layout.names_g, values.typical_sg, stated, names)
    samples = [scan.array.sample for scan in intake.fresh]
    slot = stored.study.slot
    written, measures = store_values(intake.executors, values, stored.study, samples, columns)
    if intake.kept:
        written[EXPRESSION.name][:0] = plan.snapshot.files(EXPRESSION.name, slot)
        written[GENE_EXPRESSION.name][:0] = kept_genes(stored.study)
    stored.files |= {table: {slot: files} for table, files in written.items()}
    intake.fresh = [
        scan._replace(array=replace(scan.array, measures=scan.array.measures | relative))
        for scan, relative in zip(intake.fresh, measures, strict=True)
    ]
    return replace(stored, descriptions=described.descriptions)
