"""Which studies and samples an analysis used, and why not the rest."""

from collections import Counter, defaultdict
from typing import NamedTuple

import pandas as pd

from exprlake.analyses.pages import Blocks, Grid, Link, Page, Section
from exprlake.compendium.selection import USED
from exprlake.compendium.studies import studies_of
from exprlake.errors import counted
from exprlake.report.entry import Entry

SECTION_TITLE = "Studies and samples"
SAMPLES_KEY = "\0samples"
"""The key of the page of samples. No job's page can have it."""


class StudyUse(NamedTuple):
    """What one analysis did with one study."""

    used: int
    left_out: int
    used_as: str | None
    why_left_out: str | None


class Usage:
    """An analysis's table of roles, summed up by study."""

    def __init__(self, entry: Entry) -> None:
        self.entry = entry
        self.roles = entry.result.frame(entry.result.job.roles)
        self.by_study = self._by_study()

    def section(self) -> Section:
        """The last section of the analysis's page."""
        studies = pd.DataFrame(list(self.by_study.values()), columns=StudyUse._fields)
        studies.insert(0, "study", list(self.by_study))
        is_used = studies["used"] > 0
        used = f"{counted(studies['used'].sum(), 'sample')} of {counted(is_used.sum(), 'study', 'studies')}"
        sentences = [f"The analysis used {used}."]
        left_out = studies["left_out"][is_used].sum()
        if left_out:
            sentences.append(f"It left out {counted(left_out, 'other sample')} of those.")
        if not is_used.all():
            sentences.append(f"It used no sample of {counted((~is_used).sum(), 'other study', 'other studies')}.")
        blocks: Blocks = [
            " ".join(sentences),
            Grid(pd.concat([studies[is_used], studies[~is_used]]), "Every study, first those that were used."),
            Link("Every sample, with its role or the reason why it was left out", SAMPLES_KEY),
        ]
        return Section(SECTION_TITLE, blocks)

    def samples_page(self) -> Page:
        caption = "Each sample that met the analysis's condition has a role, or else a reason why it was left out."
        return Page("Samples used and left out", [Section("Samples", [Grid(self.roles, caption)])], SAMPLES_KEY)

    def _by_study(self) -> dict[str, StudyUse]:
        result = self.entry.result
        roles = _counts_by_study(self.roles["study"], self.roles["role"])
        reasons = _counts_by_study(self.roles["study"], general_reasons(self.roles))
        at_the_run = studies_of(result.source)
        in_the_matrix = studies_of(result.source, result.settings.matrix)
        now = studies_of(result.snapshot)

        uses = {}
        for name in sorted(at_the_run.keys() | now.keys()):
            if name not in at_the_run:
                uses[name] = StudyUse(0, len(now[name].samples), None, "The study was added after this run")
                continue
            size = len(at_the_run[name].samples)
            in_matrix = len(in_the_matrix[name].samples) if name in in_the_matrix else 0
            used = roles[name].total()
            why = reasons[name].copy()
            why["outside the analysis's condition"] = in_matrix - used - reasons[name].total()
            why[f"not in the matrix '{result.settings.matrix}'"] = size - in_matrix
            used_as = "; ".join(f"{role} ({count:,})" for role, count in roles[name].items() if role != USED)
            why_left_out = "; ".join(f"{counted(count, 'sample')} {text}" for text, count in why.items() if count > 0)
            uses[name] = StudyUse(used, size - used, used_as or None, why_left_out or None)
        return uses


def general_reasons(roles: pd.DataFrame) -> pd.Series:
    """Why each sample was left out, less the detail after a colon, which is particular to the sample.

    >>> general_reasons(pd.DataFrame({"reason": ["marked to be excluded: degraded", "counted as: S2"]})).tolist()
    ['marked to be excluded', 'counted as another sample']
    """
    reason_s = roles["reason"].str.replace(" as: .*", " as another sample", regex=True)
    return reason_s.str.replace("(?s): .*", "", regex=True)


def _counts_by_study(study_s: pd.Series, label_s: pd.Series) -> dict[str, Counter[str]]:
    """How many samples of each study have each label. Null is no label."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    sizes = label_s.groupby([study_s, label_s]).size()
    for (study, label), size in zip(sizes.index.tolist(), sizes.tolist(), strict=True):
        counts[study][label] = size
    return counts
