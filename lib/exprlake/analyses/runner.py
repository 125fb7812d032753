"""Running any job: skip it if it is up to date, else run it and publish all of its tables at once."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from exprlake.analyses.changes import what_changed
from exprlake.analyses.context import Context
from exprlake.analyses.inputs import input_fingerprints
from exprlake.analyses.job import Job
from exprlake.analyses.result import Result
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.store import Stored
from exprlake.compendium.studies import all_studies, studies_of
from exprlake.lake.heads import update_heads
from exprlake.lake.runs import Changes, Run
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.storage import DataFile, Writer
from exprlake.lake.transaction import transaction
from exprlake.progress import log


def run_job(job: Job, lake: Handle, settings: AnalysisSettings, force: bool = False) -> Result:
    """The analysis's results: the stored ones if its inputs are unchanged and ``force`` is off, or else new ones."""
    name = settings.name
    snapshot = lake.snapshot()
    inputs = input_fingerprints(job, snapshot, settings)
    last = snapshot.analyses.get((job.name, name))
    if last and last.inputs == inputs and not force:
        log.info("Nothing has changed since run %d, so its results stand.", last.run)
        update_heads(snapshot)
        return Result(job, lake, snapshot, name)

    with transaction(lake.storage) as opened:
        if opened.snapshot.number != snapshot.number:  # only the transaction's own state is safe from vacuum
            snapshot = opened.snapshot
            inputs = input_fingerprints(job, snapshot, settings)
        context = Context(lake, snapshot, settings, opened.writer, owner=f"{job.name} {name}")
        outcome = job.implementation.run(context)

        roles = context.selection.roles()
        files = _emptied(snapshot, job, name) | context.specimens.changes() | context.cache.changes()
        files |= _written(context, {table: outcome.tables.get(table, []) for table in job.tables})
        gained_and_lost, news = what_changed(job, name, snapshot, files)
        files |= _written(context, {job.roles: roles, job.changes: gained_and_lost})

        used = roles[roles["role"].notna()]
        facts = outcome.facts | {
            "samples_used": len(used),
            "studies_used": used["study"].nunique(),
            "changes": news,
            "read_at_run": snapshot.number,
            "lake": lake.storage.uri,
        }
        notes = list(dict.fromkeys(context.notes))
        run = Run(job.name, name, settings.model_dump(), inputs, outcome.summary, notes, facts)
        published = opened.publish(run, lambda latest: files | _matrix_changes(latest, opened.writer, outcome.matrix))
        return Result(job, lake, published, name)


def _emptied(snapshot: Snapshot, job: Job, name: str) -> Changes:
    """Empty the analysis's slot in each table that an earlier run of it wrote, and that the job no longer has."""
    written = {
        file.table
        for run in snapshot.runs
        if (run.job, run.analysis) == (job.name, name)
        for file in run.all_files
        if file.partition.get("analysis") == name
    }
    retired = written - {table.name for table in job.all_tables}
    return {table: {name: []} for table in sorted(retired) if snapshot.files(table, name)}


def _written(context: Context[Any], tables: Mapping[Table, pd.DataFrame | list[DataFile]]) -> Changes:
    """The analysis's slot in each table, holding the files that tasks wrote or else a new one with these rows."""
    name = context.settings.name
    files: Changes = {}
    for table, rows in tables.items():
        if isinstance(rows, list) and rows:
            files[table.name] = {name: rows}
        else:
            files[table.name] = {name: [context.writer.write(table, rows, analysis=name)]}
    return files


def _matrix_changes(latest: Snapshot, writer: Writer, matrix: Sequence[Stored]) -> Changes:
    """Put a derived matrix in place of its former self. A study that was removed while the job ran stays removed."""
    if not matrix:
        return {}
    replaced = [study for study in all_studies(latest) if study.matrix == matrix[0].study.matrix]
    ingested = studies_of(latest)
    remaining = [stored for stored in matrix if stored.study.study in ingested]
    return catalog_changes(latest, writer, remaining, removed=replaced)
