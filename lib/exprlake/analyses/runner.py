"""Running any job: skip it if it is up to date, else run it and publish all of its tables at once."""

from exprlake.analyses.context import Context
from exprlake.analyses.inputs import input_fingerprints
from exprlake.analyses.job import Job
from exprlake.analyses.result import Result
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.handle import Handle
from exprlake.compendium.studies import all_studies, studies_of
from exprlake.lake.heads import update_heads
from exprlake.lake.runs import Changes, Run
from exprlake.lake.snapshot import Snapshot
from exprlake.lake.transaction import transaction
from exprlake.progress import log


def run_job(job: Job, lake: Handle, settings: AnalysisSettings, force: bool = False) -> Result:
    snapshot, name = lake.snapshot(), settings.name
    inputs = input_fingerprints(job, snapshot, settings)
    last = snapshot.analyses.get((job.name, name))
    if last and last.inputs == inputs and not force:
        log.info("Nothing has changed since run %d, so its results stand.", last.run)
        update_heads(snapshot)
        return Result(job, lake, snapshot, name)

    with transaction(lake.storage) as opened:
        if opened.snapshot.number != snapshot.number:  # only the transaction's own state is safe from vacuum
            snapshot, inputs = opened.snapshot, input_fingerprints(job, opened.snapshot, settings)
        context = Context(lake, snapshot, settings, opened.writer, owner=f"{job.name} {name}")
        outcome = job.module("run").run(context)
        roles = context.selection.roles()
        tables = {**outcome.tables, job.roles: roles}
        files = context.specimens.changes() | context.cache.changes()
        for table in job.all_tables:
            rows = tables.get(table, {})
            files[table.name] = {
                name: rows if isinstance(rows, list) and rows else [opened.writer.write(table, rows, analysis=name)]
            }

        def changes(latest: Snapshot) -> Changes:
            if not outcome.matrix:
                return files
            replaced = [study for study in all_studies(latest) if study.matrix == outcome.matrix[0].study.matrix]
            ingested = studies_of(latest)  # a study that was removed while the job ran stays removed
            remaining = [stored for stored in outcome.matrix if stored.study.study in ingested]
            return files | catalog_changes(latest, opened.writer, remaining, removed=replaced)

        notes = list(dict.fromkeys(context.notes))
        used = roles[roles["role"].notna()]
        counts = {"samples_used": len(used), "studies_used": used["study"].nunique()}
        facts = outcome.facts | counts | {"read_at_run": snapshot.number, "lake": lake.storage.uri}
        run = Run(job.name, name, settings.model_dump(), inputs, outcome.summary, notes, facts)
        return Result(job, lake, opened.publish(run, changes), name)
