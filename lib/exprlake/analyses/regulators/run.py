"""The job: choose the samples and genes, then run each step that is wanted, in order."""

from collections.abc import Callable

from exprlake.analyses.context import Context, Outcome
from exprlake.analyses.regulators import clusters, interactions, known_network, pathways, rules, tables
from exprlake.analyses.regulators.cohorts import PooledCohorts, prepare
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.regulators.steps import StepInput, StepResult
from exprlake.errors import InputError, counted, few
from exprlake.formats.networks import read_network

STEPS: dict[str, Callable[[StepInput], StepResult]] = {
    "lefe": pathways.lefe,
    "rules": rules.induce,
    "factors": known_network.factors,
    "paths": known_network.paths,
    "shaving": clusters.shave,
    "selection": interactions.select,
    "bayes": interactions.bayes,
}
NEEDS_FILE = {"lefe": "gene_sets", "factors": "network", "paths": "network"}


def run(context: Context[RegulatorsSettings]) -> Outcome:
    """Run the wanted steps in order, each with the tables of those before it."""
    settings = context.settings
    steps = _wanted_steps(context)
    if settings.network:
        read_network(settings.network)  # a bad file should not wait for the steps before it
    cohort = prepare(context)

    step_input = StepInput(context, cohort, earlier={tables.SAMPLES: cohort.samples})
    summary = []
    for name in steps:
        result = STEPS[name](step_input)
        summary += result.summary
        for table, rows in result.tables.items():
            step_input.earlier[table] = table.to_arrow(rows, analysis="").to_pandas()  # an empty one gets its columns

    context.note_left_out("regulators")
    facts = {
        "steps": steps,
        "genes": len(cohort.genes),
        "unusable_genes": cohort.unusable_genes,
        "called_samples": int(cohort.samples["predicted"].sum()),
        **step_input.facts,
    }
    return Outcome(step_input.earlier, [*summary, _describe(cohort, settings)], facts)


def _wanted_steps(context: Context[RegulatorsSettings]) -> list[str]:
    """The steps that were asked for and those whose tables they read; by default, all that have their files."""
    settings = context.settings
    wanted = set(settings.steps or STEPS)
    for file in dict.fromkeys(NEEDS_FILE.values()):
        needing_it = [step for step in STEPS if step in wanted and NEEDS_FILE.get(step) == file]
        if getattr(settings, file) or not needing_it:
            continue
        flag = f"--{file.replace('_', '-')}"
        if settings.steps:
            raise InputError(f"The step {needing_it[0]} needs {flag}.")
        context.notes.append(f"Skipped {' and '.join(needing_it)}, for want of {flag}.")
        wanted -= set(needing_it)

    if wanted & {"factors", "paths"} and not settings.genes:
        wanted.add("rules")
    if "bayes" in wanted:
        wanted.add("selection")
    if "selection" in wanted:
        wanted.add("shaving")
    return [step for step in STEPS if step in wanted]


def _describe(cohort: PooledCohorts, settings: RegulatorsSettings) -> str:
    inside = int(cohort.status_s.sum())
    outside = len(cohort.samples) - inside
    how = "called" if cohort.samples["predicted"].any() else "labelled"
    return (
        f"Compared {inside:,} samples {how} {settings.subtype} with {outside:,} others of "
        f"{few(cohort.samples['study'].unique(), 8)}, on {counted(len(cohort.genes), 'gene')}."
    )
