"""Choosing samples. Every job does it here, so one ``--where`` means the same samples in all of them."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from exprlake.compendium.conditions import columns_in, filter_rows, sample_labels
from exprlake.compendium.studies import studies_of
from exprlake.compendium.tables import INGESTED
from exprlake.errors import InputError, counted, did_you_mean, few
from exprlake.lake.snapshot import Snapshot
from exprlake.stats.labels import label_text

KEY = ["study", "sample"]
USED = "used"
"""The role of a selected sample to which the job gave no other."""
HUMAN = "Homo sapiens"
_UNTREATED = ("no", "false", "0", "n", "none", "untreated")


def select_samples(
    snapshot: Snapshot, where: str | None = None, matrix: str = INGESTED, discovered: str | None = None
) -> pd.DataFrame:
    """The matrix's rows of ``samples`` that meet a Spark SQL condition, by study and then in stored order.

    ``discovered`` names a ``discover`` analysis whose calls stand in for the label ``subtype``.
    """
    studies = studies_of(snapshot, matrix)
    if not studies:
        raise InputError(f"{snapshot.storage.uri} holds no studies: run exprlake ingest first.")
    samples = filter_rows(sample_labels(snapshot, discovered), where).to_pandas()
    if matrix != INGESTED:
        held = {(name, sample) for name, study in studies.items() for sample in study.samples}
        keys = zip(samples["study"].tolist(), samples["sample"].tolist(), strict=True)
        samples = samples[np.array([key in held for key in keys], bool)]
    if samples.empty:
        raise InputError(f"The selection is empty: no sample of matrix '{matrix}' meets: {where}")
    return samples.reset_index(drop=True)


@dataclass
class Selection:
    """The samples of one run, with a record of each one's role or of why it was left out.

    A job narrows a frame of samples step by step through these methods. Where a sample is mentioned more than
    once, as when it cannot derive a signature but can test it, the last mention stands.
    """

    snapshot: Snapshot
    matrix: str = INGESTED
    notes: list[str] = field(default_factory=list)
    """A sentence for each step that left samples out."""
    _candidates: list[pd.DataFrame] = field(default_factory=list)
    _verdicts: list[pd.DataFrame] = field(default_factory=list)

    def matching(self, where: str | None, discovered: str | None = None) -> pd.DataFrame:
        """The samples that meet ``where``, less those marked in the ``exclude`` column."""
        samples = select_samples(self.snapshot, where, self.matrix, discovered)
        self._candidates.append(samples[KEY].assign(role=USED, reason=None))
        if "exclude" not in samples:
            return samples
        return self.drop(samples, samples["exclude"].notna(), "marked in the exclude column", samples["exclude"])

    def without_scales(self, samples: pd.DataFrame, scales: Collection[str]) -> pd.DataFrame:
        """Leave out the studies that came on a scale which the job cannot use."""
        studies = studies_of(self.snapshot, self.matrix)
        unfit = [name for name in samples["study"].unique() if studies[name].scale in scales]
        names = " or ".join(sorted({studies[name].scale for name in unfit}))
        return self.drop_studies(samples, samples["study"].isin(unfit), f"on a {names} scale")

    def primary_tissue(
        self, samples: pd.DataFrame, materials: Collection[str], where: str | None, compared: Collection[str] = ()
    ) -> pd.DataFrame:
        """Leave out samples of these materials, such as cell lines; with ``treated``, those marked as treated too.

        A label is left alone if the user asked about it, in ``where`` or among the ``compared`` columns, or if
        it would leave no sample, as in an experiment on cell lines.
        """
        asked = columns_in(where) | set(compared)
        skipped = [material.lower() for material in materials]
        if "material" in samples and "material" not in asked:
            unwanted = samples["material"].isin(skipped)
            if not unwanted.all():
                kinds = few(sorted(set(samples["material"][unwanted])))
                samples = self.drop(samples, unwanted, f"whose material is {kinds}")
        if "treated" in skipped and "treated" in samples and "treated" not in asked:
            untreated = samples["treated"].astype(object).map(label_text).str.lower().isin(_UNTREATED)
            unwanted = samples["treated"].notna() & ~untreated
            if not unwanted.all():
                samples = self.drop(samples, unwanted, "marked as treated")
        return samples

    def one_species(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Where species are mixed, keep the human studies, or else those of the species with most samples.

        A study whose species is unknown stays.
        """
        organisms = {name: study.organism for name, study in studies_of(self.snapshot).items() if study.organism}
        if len(set(organisms.values())) < 2:
            return samples
        organism_s = samples["study"].map(organisms)
        counts = organism_s.value_counts().sort_index()
        if len(counts) < 2:
            return samples
        kept = HUMAN if HUMAN in counts else counts.idxmax()
        return self.drop_studies(samples, organism_s.notna() & (organism_s != kept), f"of another species than {kept}")

    def without_repeats(self, samples: pd.DataFrame, kept_s: np.ndarray) -> pd.DataFrame:
        """Leave out each sample whose specimen another stands for. ``kept_s`` is the row of that other."""
        is_repeat = pd.Series(kept_s != np.arange(len(samples)), samples.index)
        kept = samples.iloc[kept_s[is_repeat]]
        names = pd.Series(None, samples.index, object)
        names[is_repeat] = (kept["study"] + " " + kept["sample"]).to_numpy()
        noted = f"whose specimen is selected twice (in {few(samples['study'][is_repeat].unique())})"
        return self._drop(samples, is_repeat, noted, "whose specimen is counted as", names)

    def labelled(self, samples: pd.DataFrame, columns: Collection[str]) -> pd.DataFrame:
        """Leave out the samples that lack any of these labels."""
        require_columns(samples, *columns)
        for column in columns:
            samples = self.drop(samples, samples[column].isna(), f"with no {column}")
        return samples

    def drop(
        self, samples: pd.DataFrame, unwanted: pd.Series, reason: str, details: pd.Series | None = None
    ) -> pd.DataFrame:
        """Leave samples out, and record why. Leaving none is an error.

        ``reason`` completes "Left out 3 samples ...". ``details`` adds to it for each sample, in the record alone.
        """
        return self._drop(samples, unwanted, reason, reason, details)

    def drop_studies(self, samples: pd.DataFrame, unwanted: pd.Series, reason: str) -> pd.DataFrame:
        """As ``drop``, naming the studies that go. ``reason`` completes "Left out 3 samples of studies ..."."""
        names = few(samples["study"][unwanted].unique(), 30)
        return self._drop(samples, unwanted, f"of studies {reason} ({names})", f"of a study {reason}")

    def drop_unaligned(self, samples: pd.DataFrame, left_out: Mapping[str, str]) -> None:
        """Record the studies that an alignment of these samples left out."""
        reason_s = samples["study"].map(left_out)
        for reason in dict.fromkeys(left_out.values()):
            self.drop_studies(samples, reason_s == reason, reason)

    def assign(self, samples: pd.DataFrame, role: str | pd.Series) -> None:
        """Record what the job used these samples as, such as ``cancer`` or ``validation``."""
        self._verdicts.append(samples[KEY].assign(role=role, reason=None))

    def roles(self) -> pd.DataFrame:
        """``study``, ``sample``, ``role`` and ``reason`` for every sample that met a condition, in stored order."""
        if not self._candidates:
            return pd.DataFrame(columns=[*KEY, "role", "reason"])
        mentions = pd.concat([*self._candidates, *self._verdicts], ignore_index=True)
        last_mentions = pd.Series(mentions.index).groupby([mentions[key] for key in KEY], sort=False).max()
        return mentions.iloc[last_mentions.to_numpy()].astype(object).reset_index(drop=True)

    def _drop(
        self, samples: pd.DataFrame, unwanted: pd.Series, noted: str, recorded: str, details: pd.Series | None = None
    ) -> pd.DataFrame:
        unwanted = unwanted.fillna(False).astype(bool)
        if unwanted.all():
            raise InputError(f"The selection is empty after leaving out {counted(len(samples), 'sample')} {noted}.")
        if not unwanted.any():
            return samples.reset_index(drop=True)
        self.notes.append(f"Left out {counted(int(unwanted.sum()), 'sample')} {noted}.")
        reason = recorded if details is None else recorded + ": " + details[unwanted].astype(str)
        self._verdicts.append(samples.loc[unwanted, KEY].assign(role=None, reason=reason))
        return samples[~unwanted].reset_index(drop=True)


def patients_of(samples: pd.DataFrame) -> np.ndarray:
    """A number for each sample, from 0, that is the same for the samples of one patient of one study.

    A sample with no ``patient`` is taken to be from a patient of its own.
    """
    if "patient" not in samples:
        return np.arange(len(samples))
    named = samples["patient"].notna()
    who = pd.DataFrame(
        {"study": samples["study"], "named": named, "name": samples["patient"].where(named, samples["sample"])}
    )
    return who.groupby(list(who.columns), sort=False).ngroup().to_numpy()


def require_columns(samples: pd.DataFrame, *columns: str) -> None:
    """Stop, with the nearest name, unless the samples have all of these labels."""
    for column in columns:
        if column not in samples:
            raise InputError(
                f"The samples have no label '{column}'; add it with exprlake ingest --samples."
                f"{did_you_mean(column, map(str, samples))}"
            )


def level_of(samples: pd.DataFrame, column: str, wanted: str) -> object:
    """The value of ``column`` that a user means by ``wanted``, whatever its case or type."""
    require_columns(samples, column)
    levels = {label_text(x).lower(): x for x in samples[column].dropna().unique()}
    if wanted.strip().lower() not in levels:
        raise InputError(f"No selected sample has {column} = '{wanted}'.{did_you_mean(wanted, levels)}")
    return levels[wanted.strip().lower()]
