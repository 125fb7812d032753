"""Every cohort's connectivity: from an earlier run where nothing that it depends on has changed, else computed."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from exprlake.analyses.context import Context
from exprlake.analyses.metagene import JOB
from exprlake.analyses.metagene.cohorts import Cohort, patients_of
from exprlake.analyses.metagene.derivation import tables
from exprlake.analyses.metagene.derivation.gene_sets import listed
from exprlake.analyses.metagene.derivation.network_rows import rows_of
from exprlake.analyses.metagene.derivation.networks import Part, Plan
from exprlake.analyses.metagene.settings import CohortSettings, MetageneSettings, NetworkSettings
from exprlake.compendium.selection import require_columns
from exprlake.compendium.studies import Study, fingerprint
from exprlake.errors import InputError, counted
from exprlake.lake.schema import Table
from exprlake.lake.snapshot import Snapshot
from exprlake.progress import log
from exprlake.stats.enrichment import GeneSets

MAX_LISTS = 50
COHORTS_AT_ONCE = 16
"""The driver holds this many cohorts' single replicates, or one for every two cores."""
Rows = dict[Table, pa.Table]
_DEPENDS_ON = set(NetworkSettings.model_fields) - set(CohortSettings.model_fields) - {"literature", "seed_genes"}


def plans_for(settings: MetageneSettings, cohorts: Sequence[Cohort], seeds: list[str], lists: GeneSets) -> list[Plan]:
    if len(lists) > MAX_LISTS:
        raise InputError(f"{settings.literature}: has {len(lists):,} lists, and the limit is {MAX_LISTS}.")
    if settings.pool == "literature" and not len(lists):
        raise InputError("--pool literature needs a --literature file.")
    if settings.within:
        require_columns(cohorts[0].samples, settings.within)
    return [Plan(cohort, seeds, list(lists.names), listed(lists, cohort.genes), settings) for cohort in cohorts]


def connectivity_of(context: Context[MetageneSettings], plans: Sequence[Plan]) -> dict[Table, pd.DataFrame]:
    """The tables of ``tables.PER_COHORT``."""
    studies = context.studies
    wanted = {_fingerprint(plan, studies[plan.cohort.study]): plan for plan in plans}
    found = dict(_stored(context.snapshot, set(wanted)))
    if found:
        log.info("Reusing the connectivity of %s.", counted(len(found), "unchanged cohort"))
    todo = iter(sorted(wanted.keys() - found.keys(), key=lambda key: (-wanted[key].parts, key)))
    while wave := list(islice(todo, max(COHORTS_AT_ONCE, context.lake.executors.cores // 2))):
        tasks = [(wanted[key], part) for key in wave for part in range(wanted[key].parts)]
        parts = iter(context.map(_compute, tasks, f"Resampling the seed networks of {counted(len(wave), 'cohort')}"))
        for key in wave:
            found[key] = _as_stored(wanted[key], key, list(filter(None, islice(parts, wanted[key].parts))))
    return {table: pa.concat_tables(found[key][table] for key in wanted).to_pandas() for table in tables.PER_COHORT}


def _compute(task: tuple[Plan, int]) -> Part | None:
    return task[0].compute(task[1])


def _fingerprint(plan: Plan, study: Study) -> str:
    cohort, settings = plan.cohort, plan.settings
    strata = cohort.samples[settings.within].factorize()[0].tolist() if settings.within else None
    return fingerprint(
        (JOB.version, settings.seed, settings.model_dump(include=_DEPENDS_ON), plan.seeds),
        (study.values_fingerprint, study.gene_map, cohort.name, cohort.tumour_type, list(cohort.features)),
        (list(cohort.samples["sample"]), list(patients_of(cohort.samples)), strata),
        (plan.lists, np.argwhere(plan.listed_lg).tolist()),
    )


def _stored(snapshot: Snapshot, wanted: set[str]) -> Iterator[tuple[str, Rows]]:
    """From any of the lake's metagene analyses, whatever its name."""
    for name in [name for job, name in snapshot.analyses if job == JOB.name]:
        records = snapshot.read(tables.COHORTS, name, ["fingerprint", "cohort"]).to_pylist()
        if cohorts := {row["fingerprint"]: row["cohort"] for row in records if row["fingerprint"] in wanted}:
            wanted -= cohorts.keys()
            stored = {table: snapshot.read(table, name).cast(table.schema) for table in tables.PER_COHORT}
            for key, cohort in cohorts.items():
                yield key, {table: rows.filter(pc.equal(rows["cohort"], cohort)) for table, rows in stored.items()}


def _as_stored(plan: Plan, key: str, parts: list[Part]) -> Rows:
    """New rows take the stored types, so that nothing downstream can tell them from reused ones."""
    rows, cohort = rows_of(plan, parts), plan.cohort
    names = {"cohort": cohort.name, "study": cohort.study, "tumour_type": cohort.tumour_type, "fingerprint": key}
    frames = {table: pd.DataFrame(rows.get(table, {})).assign(**names) for table in tables.PER_COHORT}
    return {
        table: table.to_arrow(frame.reindex(columns=table.schema.names), analysis="") for table, frame in frames.items()
    }
