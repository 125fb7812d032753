"""What an ingest did, study by study."""

from dataclasses import dataclass, field

from exprlake.compendium.scale import UNIT_OF_SCALE
from exprlake.compendium.species import HUMAN
from exprlake.compendium.studies import Study
from exprlake.errors import InputError, counted


@dataclass
class IngestReport:
    """Printing it gives a line for each study, then the notes and the summary."""

    studies: dict[str, Study] = field(default_factory=dict)
    actions: dict[str, str] = field(default_factory=dict)
    """By study: added, replaced, extended, updated, remapped, relabelled or unchanged; on a dry run, read."""
    problems: dict[str, str] = field(default_factory=dict)
    """By study: why it was left as it was."""
    left_out: list[str] = field(default_factory=list)
    """A sentence for each CEL file that could not be used."""
    notes: list[str] = field(default_factory=list)
    run: int | None = None
    """None if nothing changed."""

    @property
    def summary(self) -> list[str]:
        """One sentence that counts the studies by what was done, or none if nothing was read."""
        counts = {action: list(self.actions.values()).count(action) for action in sorted(set(self.actions.values()))}
        parts = [f"{counted(count, 'study', 'studies')} {action}" for action, count in counts.items()]
        parts += [f"{len(self.problems):,} refused"] if self.problems else []
        parts += [f"{counted(len(self.left_out), 'file')} left out"] if self.left_out else []
        return [f"{', '.join(parts)}."] if parts else []

    def __repr__(self) -> str:
        width = max(map(len, self.actions), default=0)
        lines = [
            f"{name:{width}}  {self.actions[name]:10}{len(study.samples):>7,} samples{study.features:>9,} features"
            f"{study.genes:>8,} genes  {study.scale} ({study.scale_origin}){_details(study)}"
            for name, study in sorted(self.studies.items())
        ]
        return "\n".join([*lines, *self.notes, *self.summary])


def _details(study: Study) -> str:
    """The unit and the organism, where they add to what the scale says or to what is usual."""
    details = []
    if study.unit and study.unit != UNIT_OF_SCALE.get(study.scale):
        details.append(study.unit)
    if study.organism and study.organism != HUMAN:
        details.append(study.organism)
    return "".join(f", {detail}" for detail in details)


class IngestError(InputError):
    """Some studies or CEL files were refused. The others are in the lake, as ``report`` tells."""

    def __init__(self, report: IngestReport) -> None:
        refusals = [f"{name} was not ingested. {why}" for name, why in report.problems.items()]
        super().__init__("\n".join([*report.left_out, *refusals]))
        self.report = report
