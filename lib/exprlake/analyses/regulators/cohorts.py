"""Which samples are in the subtype, which are the rest, and the genes that they all have."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.analyses import jobs
from exprlake.analyses.context import Context, S
from exprlake.analyses.regulators.settings import RegulatorsSettings
from exprlake.analyses.result import Result
from exprlake.analyses.settings import OneSubtypeSettings
from exprlake.analyses.subtype_calls.calls import call_samples
from exprlake.analyses.subtype_calls.settings import SubtypesSettings
from exprlake.compendium.contrast import REST
from exprlake.compendium.reader import Reader
from exprlake.compendium.selection import select_samples
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, counted, few
from exprlake.progress import log
from exprlake.stats.centring import fill_with_medians
from exprlake.stats.permutation import spans
from exprlake.stats.regulators.association import level_studies
from exprlake.stats.sampling import proportional_draw
from exprlake.stats.streams import stream

MIN_SAMPLES = 5
"""On each side."""
ENOUGH_SAMPLES = 12
"""On each side. Fewer cannot pick rules from thousands of genes, so no narrow study is left out for their sake."""
MIN_GENES = 10
MAX_SAMPLES = 4000
MAX_VALUES = 30_000_000
ENOUGH_GENES = 10_000
"""In choosing studies, genes beyond this many count for nothing. A regulator that is not measured cannot be found."""
FEW_GENES = 3000
"""Where the labelled studies share fewer, the subtype is called in the others."""
MIN_WIDENING = 4
"""Calls are less sure than labels, so they are used only if they give this many times the genes."""
MIN_MEASURED_SHARE = 0.8


@dataclass(frozen=True)
class PooledCohorts:
    """The chosen studies as one matrix with no gaps. It travels to tasks, which read the values for themselves."""

    samples: pd.DataFrame
    """By study: ``study``, ``sample``, ``in_subtype`` and ``predicted``, which marks a status that is not a label."""
    genes: np.ndarray
    reader: Reader
    harmonised: bool
    variances: np.ndarray
    """Each gene's variance within studies."""
    unusable_genes: int
    """How many shared genes were left out, as constant or too often missing."""

    @property
    def status_s(self) -> np.ndarray:
        """True for each sample of the subtype."""
        return self.samples["in_subtype"].to_numpy(bool)

    @property
    def sizes(self) -> list[int]:
        """How many samples each study has."""
        return _sizes(self.samples)

    def values(self, levelled: bool = True) -> np.ndarray:
        """Genes by samples, with gaps filled and the studies on one level, as a harmonised matrix is already."""
        values_gs = _filled(np.ascontiguousarray(self.reader.read().T), self.sizes)
        if levelled and not self.harmonised:
            level_studies(values_gs, self.sizes, self.status_s)
        return values_gs


def prepare(context: Context[RegulatorsSettings]) -> PooledCohorts:
    """Choose the samples, the studies and the genes."""
    with context.without_notes():  # why each sample was left out is in the table of roles
        samples, caveats = _choose_samples(context)
        samples = _within_limits(context, samples, _shared_genes(context, samples))
        aligned = context.align(samples, "gene", shared=1)
    context.notes += caveats
    samples = aligned.samples[["study", "sample", "in_subtype", "predicted"]]

    variances = _variances(aligned.reader.read().T, _sizes(samples))
    usable = variances > 0
    if usable.sum() < MIN_GENES:
        raise InputError(
            f"Only {counted(int(usable.sum()), 'gene')} vary and are measured in all of {few(aligned.studies)}; "
            f"regulators needs {MIN_GENES}. Leave a study out with --where."
        )
    reader = aligned.reader.reindexed(np.flatnonzero(usable))
    harmonised = context.settings.matrix != INGESTED
    return PooledCohorts(samples, aligned.features[usable], reader, harmonised, variances[usable], int((~usable).sum()))


def _choose_samples(context: Context[RegulatorsSettings]) -> tuple[pd.DataFrame, list[str]]:
    """The samples with their status, and any caveat on them.

    The status comes from the labels, unless the labelled studies are narrow and calling the subtype in the others
    gives many more genes.
    """
    settings = context.settings
    if settings.calls:
        return _comparable(context, _with_calls(context, _stored_calls(context, settings.calls))), []

    labelled = _comparable(context, _with_labels(context))
    genes = _shared_genes(context, labelled)
    wanted_genes = MIN_WIDENING * genes
    if genes >= FEW_GENES or not settings.call_unlabelled or _most_genes(context) < wanted_genes:
        return labelled, []

    narrow = f"The studies that label {settings.subtype} ({few(labelled['study'].unique())}) share only {genes:,} genes"
    calls = _calls_that_widen(context, wanted_genes)
    if calls is None:
        return labelled, [f"{narrow}, and calling it in other studies would add too few."]
    caveat = (
        f"{narrow}, so it was called in wider ones, as the job subtypes does. Calls come from expression, which "
        "flatters every accuracy. --no-call-unlabelled keeps to the labels."
    )
    return _comparable(context, _with_calls(context, calls)), [caveat]


def _calls_that_widen(context: Context[RegulatorsSettings], wanted_genes: int) -> pd.DataFrame | None:
    """Calls by the classifier of ``subtypes``, if the studies chosen on them share ``wanted_genes``."""
    shared_settings = context.settings.model_dump(include=set(OneSubtypeSettings.model_fields))
    trial = _unrecorded(context, context.settings)
    try:
        calls = call_samples(_unrecorded(context, SubtypesSettings.resolve(shared_settings)))
        calls["called"] = calls["labelled"].fillna(calls["called"])  # a label outranks a call
        samples = _comparable(trial, _with_calls(trial, calls))
    except InputError as error:  # the labels can still be analysed
        log.info("The subtype cannot be called in other studies. %s", error)
        return None
    return calls if _shared_genes(trial, samples) >= wanted_genes else None


def _unrecorded(context: Context[RegulatorsSettings], settings: S) -> Context[S]:
    """A context whose notes and roles stay out of the run's, though it shares the run's caches."""
    other = Context(context.lake, context.snapshot, settings, context.writer, context.owner)
    other.cache = context.cache
    other.specimens = context.specimens
    return other


def _shared_genes(context: Context[RegulatorsSettings], samples: pd.DataFrame) -> int:
    return len(context.align(samples, "gene", shared=1).features)


def _most_genes(context: Context[RegulatorsSettings]) -> int:
    """How many genes the widest study has that ``where`` allows, labelled or not."""
    settings = context.settings
    samples = select_samples(context.snapshot, settings.where, settings.matrix, settings.discovered)
    studies = context.studies
    return max(studies[name].genes for name in samples["study"].unique())


def _with_labels(context: Context[RegulatorsSettings]) -> pd.DataFrame:
    """The selected samples that have a label, with their status from it."""
    settings = context.settings
    samples, contrast = context.select_sides(settings.where, settings.subtype_column, settings.subtype, REST)
    return samples.assign(in_subtype=contrast.is_case(samples), predicted=bool(settings.discovered))


def _stored_calls(context: Context[RegulatorsSettings], analysis: str) -> pd.DataFrame:
    subtype = context.settings.subtype
    source = Result(jobs()["subtypes"], context.lake, context.snapshot, analysis)
    if source.settings.subtype.lower() != subtype.lower():
        raise InputError(f"The subtypes analysis '{analysis}' called {source.settings.subtype}, not {subtype}.")
    return source.frame("calls").assign(labelled=pd.NA)  # every status is the call, even of a labelled sample


def _with_calls(context: Context[RegulatorsSettings], calls: pd.DataFrame) -> pd.DataFrame:
    """The selected samples that have a call, with their status from it."""
    settings = context.settings
    calls = calls.dropna(subset="margin")[["study", "sample", "called", "labelled"]]
    samples = context.select(settings.where, prefers=[settings.subtype_column])
    samples = samples[["study", "sample"]].merge(calls, how="left")
    samples = context.drop(samples, samples["called"].isna(), "with no call of the subtype")
    predicted = samples["labelled"].isna() | bool(settings.discovered)
    return samples.assign(in_subtype=samples["called"].astype(bool), predicted=predicted)


def _comparable(context: Context[RegulatorsSettings], samples: pd.DataFrame) -> pd.DataFrame:
    """The samples of the studies that have both sides, and are wide enough."""
    settings = context.settings
    context.selection.assign(samples, samples["in_subtype"].map({True: settings.subtype, False: "the rest"}))
    one_sided = samples.groupby("study")["in_subtype"].transform("nunique") == 1
    samples = context.drop_studies(samples, one_sided, f"without both {settings.subtype} and other samples")

    inside = int(samples["in_subtype"].sum())
    outside = len(samples) - inside
    if min(inside, outside) < MIN_SAMPLES:
        raise InputError(
            f"Too few samples: {inside:,} are {settings.subtype} and {outside:,} are not; "
            f"regulators needs {MIN_SAMPLES} of each."
        )
    return _without_narrow_studies(context, samples)


def _without_narrow_studies(context: Context[RegulatorsSettings], samples: pd.DataFrame) -> pd.DataFrame:
    """Only genes that every study has can be used, so a narrow study stays only if it brings more than it costs.

    Platforms are added from the widest down, as far as gives the most samples times shared genes.
    """
    aligned = context.align(samples, "gene")
    samples = aligned.samples
    rows_by_list: dict[str, list[np.ndarray]] = {}
    measured_by_list: dict[str, np.ndarray] = {}
    for view in aligned.views():
        rows_by_list.setdefault(view.feature_list, []).append(view.rows)
        measured_by_list.setdefault(view.feature_list, view.positions >= 0)

    status_s = samples["in_subtype"].to_numpy()
    shared_g = np.ones(len(aligned.features), bool)
    taken_s = np.zeros(len(samples), bool)
    best_values = -1
    for name in sorted(measured_by_list, key=lambda name: -measured_by_list[name].sum()):
        shared_g &= measured_by_list[name]
        taken_s[np.concatenate(rows_by_list[name])] = True
        smaller_side = min(np.sum(taken_s & status_s), np.sum(taken_s & ~status_s))
        values = taken_s.sum() * min(shared_g.sum(), ENOUGH_GENES)
        if smaller_side >= ENOUGH_SAMPLES and values > best_values:
            best_values = values
            best_s = taken_s.copy()
    if best_values < 0:
        best_s = taken_s
    reason = f"that would cut the shared genes to as few as {shared_g.sum():,}"
    return context.drop_studies(samples, pd.Series(~best_s), reason)


def _within_limits(context: Context[RegulatorsSettings], samples: pd.DataFrame, genes: int) -> pd.DataFrame:
    """Of too many studies the most telling stay, and of too many samples a random draw."""
    max_samples = min(MAX_SAMPLES, MAX_VALUES // genes)
    if len(samples) <= max_samples:
        return samples
    limit = f"regulators takes {max_samples:,} samples of {genes:,} genes"
    smaller_side = pd.crosstab(samples["study"], samples["in_subtype"]).min(axis=1)
    chosen = smaller_side.nlargest(max(1, max_samples // (4 * MIN_SAMPLES))).index
    samples = context.drop_studies(samples, ~samples["study"].isin(chosen), f"with the fewest on a side, as {limit}")
    strata = samples.groupby(["study", "in_subtype"]).ngroup().to_numpy()
    kept = proportional_draw(strata, max_samples, MIN_SAMPLES, stream(context.settings.seed, "drawn"))
    return context.drop(samples, pd.Series(~kept), f"at random, alike from each study and status, as {limit}")


def _sizes(samples: pd.DataFrame) -> list[int]:
    return samples.groupby("study", sort=False).size().tolist()


def _filled(values_gs: np.ndarray, sizes: list[int]) -> np.ndarray:
    """In place, gaps take the median of their gene in their study."""
    for span in spans(sizes):
        incomplete = np.flatnonzero(np.isnan(values_gs[:, span]).any(axis=1))
        fill_with_medians(values_gs[:, span], incomplete)
    return values_gs


def _variances(values_gs: np.ndarray, sizes: list[int]) -> np.ndarray:
    """Each gene's variance within studies, or NaN if a study has too little of it."""
    shares_dg = [np.mean(~np.isnan(values_gs[:, span]), axis=1) for span in spans(sizes)]
    measured_g = np.min(shares_dg, axis=0) >= MIN_MEASURED_SHARE
    filled_gs = _filled(values_gs[measured_g], sizes)
    within_dg = [filled_gs[:, span].var(axis=1, dtype=float) for span in spans(sizes)]
    variances = np.full(len(measured_g), np.nan)
    variances[measured_g] = np.average(within_dg, axis=0, weights=sizes)
    return variances
