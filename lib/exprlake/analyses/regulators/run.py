"""The job: run the steps that are asked for, and keep what the others stored under the same name."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.regulators import JOB, clusters, interactions, known_network, pathways, rules, tables
from exprlake.analyses.regulators.cohorts import Cohort, prepare
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.regulators.work import Found, Work
from exprlake.compendium.studies import fingerprint
from exprlake.errors import InputError, counted, few
from exprlake.formats.networks import read_network
from exprlake.lake.schema import Table

Record = dict[str, Any]
"""What a run's facts hold of a step: its ``settings``, ``tables``, ``summary`` and ``notes``; and
fingerprints of what it rested on (``basis``) and of what it made (``outcome``)."""


class Step(NamedTuple):
    function: Callable[[Work], Found]
    settings: str
    """The names of those that it reads."""
    after: str = ""
    """The step whose tables it reads."""
    file: str = ""
    """The setting without which it cannot run."""

    def needs(self, settings: RegulatorsSettings) -> str:
        return "" if "genes" in self.settings.split() and settings.genes else self.after


STEPS = {
    "lefe": Step(
        pathways.lefe,
        "seed gene_sets fdr min_set_size max_set_size trees repeats forest_samples stop_early lefe_permutations",
        file="gene_sets",
    ),
    "rules": Step(rules.induce, "seed guards rounds max_goals rule_bootstraps"),
    "factors": Step(known_network.factors, "seed network genes fdr", "rules", "network"),
    "paths": Step(known_network.paths, "seed network genes max_edges", "rules", "network"),
    "shaving": Step(clusters.shave, "seed gene_sets network fdr guards shaving max_genes clusters shaving_bootstraps"),
    "selection": Step(interactions.select, "min_auc min_tau", "shaving"),
    "bayes": Step(interactions.bayes, "seed fdr guards binning bayes_bootstraps", "selection"),
}
QUESTION = ("subtype", "subtype_column", "calls", "where", "matrix")


def run(context: Context[RegulatorsSettings]) -> Outcome:
    settings, stored = context.settings, _stored_steps(context)
    wanted = _wanted(context, stored)
    if settings.network:
        read_network(settings.network)  # a bad file should not wait for the steps before it
    cohort = prepare(context)
    frames: dict[Table, pd.DataFrame] = {tables.SAMPLES: cohort.samples}
    records: dict[str, Record] = {}
    data = _data_fingerprint(context, cohort)
    for name, step in STEPS.items():
        if name not in wanted and name not in stored:
            continue
        own = settings if name in wanted else settings.model_copy(update=stored[name]["settings"])
        basis = records[step.needs(own)]["outcome"] if step.needs(own) else data
        if name not in wanted and stored[name]["basis"] == basis:
            records[name] = stored[name]
            kept = (table for table in tables.TABLES if table.name in stored[name]["tables"])
            frames |= {table: context.snapshot.frame(table, settings.name).drop(columns="analysis") for table in kept}
            context.notes.append(f"Kept the stored results of {name}.")
            continue
        if name not in wanted:
            context.notes.append(f"Ran {name} again with the settings it had, as what it rests on has changed.")
        work = Work(replace(context, settings=own, notes=[]), cohort, frames)
        found, used = step.function(work), own.model_dump(include=set(step.settings.split()))
        frames |= {table: table.to_arrow(rows, analysis="").to_pandas() for table, rows in found.tables.items()}
        records[name] = {
            "settings": used,
            "basis": basis,
            "outcome": fingerprint(basis, used),
            "tables": [table.name for table in found.tables],
            "summary": found.summary,
            "notes": work.context.notes,
        }
    context.notes += [note for record in records.values() for note in record["notes"]]
    summary = [_describe(cohort, settings), *(line for done in records.values() for line in done["summary"])]
    return Outcome(frames, summary, {"steps": records, "genes": len(cohort.genes)})


def _stored_steps(context: Context[RegulatorsSettings]) -> dict[str, Record]:
    """The steps to keep. A run that names no steps replaces them all."""
    settings, last = context.settings, context.snapshot.analyses.get((JOB.name, context.settings.name))
    if not last:
        return {}
    if not settings.steps:
        steps = last.facts["steps"]
        if lost := [name for name in steps if STEPS[name].file and not getattr(settings, STEPS[name].file)]:
            context.notes.append(f"This run replaces all steps; run {last.run} still has the results of {few(lost)}.")
        return {}
    others = {name: record for name, record in last.facts["steps"].items() if name not in settings.steps}
    for key in QUESTION:
        if others and last.settings[key] != getattr(settings, key):
            raise InputError(
                f"The analysis '{settings.name}' holds {few(others, 7)} for {key} = {last.settings[key]!r}, "
                f"not {getattr(settings, key)!r}. Repeat that setting, choose another --name, or leave out --steps."
            )
    return others


def _wanted(context: Context[RegulatorsSettings], stored: dict[str, Record]) -> set[str]:
    """The steps to run with the settings given: those asked for, and those they need that are not stored."""
    settings, wanted = context.settings, set(context.settings.steps or STEPS)
    for file in ("gene_sets", "network"):
        if not getattr(settings, file) and (unable := [n for n in STEPS if n in wanted and STEPS[n].file == file]):
            flag = f"--{file.replace('_', '-')}"
            if settings.steps:
                raise InputError(f"The step {unable[0]} needs {flag}.")
            context.notes.append(f"Skipped {' and '.join(unable)}, for want of {flag}.")
            wanted -= set(unable)
    for name, step in reversed(STEPS.items()):
        if name in wanted and (needed := step.needs(settings)) and needed not in {*wanted, *stored}:
            context.notes.append(f"Ran {needed} too, which {name} needs.")
            wanted.add(needed)
    return wanted


def _data_fingerprint(context: Context[RegulatorsSettings], cohort: Cohort) -> str:
    studies = context.studies
    values = [(studies[name].values_fingerprint, studies[name].gene_map) for name in cohort.samples["study"].unique()]
    return fingerprint(JOB.version, values, cohort.samples.to_numpy().tolist(), cohort.genes.tolist())


def _describe(cohort: Cohort, settings: RegulatorsSettings) -> str:
    samples, inside = cohort.samples, int(cohort.status_s.sum())
    return (
        f"Compared {inside:,} samples {'called' if settings.calls else 'labelled'} {settings.subtype} with "
        f"{len(samples) - inside:,} others of {few(samples['study'].unique(), 8)}, "
        f"on {counted(len(cohort.genes), 'gene')}."
    )
