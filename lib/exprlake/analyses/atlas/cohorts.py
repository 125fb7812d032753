"""Which samples and features make the atlas, and the biological groups that the samples fall in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from exprlake.analyses.atlas.settings import AtlasSettings
from exprlake.analyses.context import Context
from exprlake.compendium.align import Aligned, align
from exprlake.compendium.selection import require_columns, select_samples
from exprlake.compendium.studies import RATIO_SCALES
from exprlake.errors import InputError, counted

UNFIT_SCALES = (*RATIO_SCALES, "z-score")
"""They have lost each feature's level, which is what tells tissues apart."""
SHARED, ENOUGH_FEATURES = (0.8, 0.7, 0.6, 0.51), 1000
MOST_GROUPS = 1000


@dataclass(frozen=True)
class Scope:
    """Samples whose groups are compared: all of them, or the subset."""

    name: str
    member_s: np.ndarray
    group_s: np.ndarray
    """Each sample's place in ``groups``; -1 outside the scope or in too small a group."""
    groups: np.ndarray


def select_and_align(context: Context[AtlasSettings]) -> Aligned:
    """Asking less of a feature brings in more features and leaves out more studies, so ask as much as will do."""
    settings = context.settings
    samples = context.select(settings.where, UNFIT_SCALES)
    shares = [settings.shared] if settings.shared else SHARED
    options: list[Aligned] = []
    for shared in shares:
        try:
            options.append(align(context.snapshot, samples, settings.matrix, settings.level, shared, settings.covered))
        except InputError:
            if shared == shares[-1] and not options:
                raise
        if options and len(options[-1].features) >= ENOUGH_FEATURES:
            break
    enough = min(ENOUGH_FEATURES, max(len(option.features) for option in options) / 2)
    aligned = next(option for option in options if len(option.features) >= enough)
    context.selection.drop_unaligned(samples, aligned.left_out)
    return aligned


def group_names(context: Context[AtlasSettings], samples: pd.DataFrame) -> tuple[pd.Series, list[str]]:
    """Each sample's group, and the columns that make it."""
    columns = context.settings.group_by
    require_columns(samples, *columns)
    if not columns:
        given = [name for name in ("tissue", "diagnosis", "disease") if name in samples and samples[name].notna().any()]
        if "diagnosis" in given and "disease" in given:
            samples = samples.assign(diagnosis=samples["diagnosis"].fillna(samples[given.pop()]))
        if not given:
            context.notes.append("No sample has a tissue, diagnosis or disease, so each study is a group.")
        columns = given or ["study"]
    labels = samples[columns].astype(object)
    names = pd.Series(["; ".join(map(str, row)) for row in labels.fillna("unknown").to_numpy()], dtype=object)
    return names.where(labels.notna().any(axis=1)), columns


def scopes_of(context: Context[AtlasSettings], samples: pd.DataFrame, names: pd.Series) -> list[Scope]:
    """Those that have two groups to compare."""
    settings, members = context.settings, {"all": np.ones(len(samples), bool)}
    if settings.subset:
        members["subset"] = among(samples, select_samples(context.snapshot, settings.subset, settings.matrix))
    scopes = []
    for name, member_s in members.items():
        sizes = names[member_s].value_counts()
        groups = sizes.index[sizes >= settings.min_group].sort_values()
        found = f"{counted(len(groups), 'group')} of at least {counted(settings.min_group, 'sample')}"
        if len(groups) > MOST_GROUPS:
            raise InputError(f"There are {found}, and at most {MOST_GROUPS:,} can be clustered. Raise --min-group.")
        if len(groups) >= 2:
            group_s = np.where(member_s, groups.get_indexer(pd.Index(names)), -1)
            scopes.append(Scope(name, member_s, group_s, groups.to_numpy(object)))
        elif name == "subset":
            raise InputError(f"The subset ({settings.subset}) has {found}, and a tree needs two.")
        else:
            context.notes.append(f"Groups were not clustered: the selection has {found}. Try a lower --min-group.")
    return scopes


def keys_of(samples: pd.DataFrame) -> pd.MultiIndex:
    return pd.MultiIndex.from_frame(samples[["study", "sample"]])


def among(samples: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    return keys_of(samples).isin(keys_of(others))
