"""What every matrix reader is told, and what it returns."""

from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from exprlake.errors import InputError, counted, few

MAX_FEATURES = 2_000_000
MAX_VALUES = 1_000_000_000
UNITS = {
    "counts": "counts",
    "estimated counts": "counts",
    "base-pair sums": "counts",
    "TPM": "tpm",
    "FPKM": "tpm",
    "CPM": "tpm",
    "normalised counts": "tpm",
}
"""The units of sequencing data, and the scale of each."""


@dataclass(frozen=True)
class Hints:
    """What a user can say of a file that leaves it open."""

    samples_in: str | None = None
    decimal: str | None = None
    ignore_columns: tuple[str, ...] = ()
    worksheet: str | None = None
    assay: str | None = None
    """Which of an R object's matrices to read."""
    tx2gene: str | None = None
    """The path of a table of each transcript's gene."""
    length_scaled: bool = False
    gdc_sheet: str | None = None
    """The path of the GDC's sample sheet, which names the samples of its files."""


@dataclass
class Matrix:
    """One study's values as its file gives them, with whatever else the file states."""

    features: list[str]
    samples: list[str]
    values_sg: np.ndarray
    accession: str | None = None
    """The study's name, where the file gives one."""
    platform: str | None = None
    scale: str | None = None
    log_base: float = 2
    """The base in which the file has the logarithms of its stated scale."""
    two_colour: bool = False
    annotations: dict[str, list[str]] = field(default_factory=dict)
    """Heading, then a cell for each feature."""
    descriptions: dict[str, dict[str, str]] = field(default_factory=dict)
    """Key, then sample, then value."""
    notes: list[str] = field(default_factory=list)
    corner: str = ""
    """The heading above the features."""
    samples_in: str | None = "columns"
    """Where the reader took the samples to be; None if the format leaves no doubt."""
    part: str | None = None
    """What tells this study from the others of its file."""
    unit: str | None = None
    """What the values are, where the format leaves no doubt: one of ``UNITS``. It settles the scale."""
    program: str | None = None
    """What made the values, such as ``salmon``. It is evidence of their unit, where that is not stated."""
    wording: list[str] = field(default_factory=list)
    """Whatever else may tell the unit: the name of an assay or worksheet, a title, or the heading of the values."""
    organism: str | None = None
    """The species' Latin name, where the file states it."""

    def describe(self, sample: str, key: str, value: str) -> None:
        """Give a sample a description. A key that a sample repeats keeps all its values."""
        if value := value.strip():
            values = self.descriptions.setdefault(key.strip(), {})
            earlier = values[sample].split("; ") if sample in values else []
            if value not in earlier:
                values[sample] = "; ".join([*earlier, value])

    def name_by_platform(self) -> None:
        """For one of a series' several platforms, each of which is a study."""
        self.part = self.platform or ""
        self.accession = self.accession and f"{self.accession}-{self.part}"

    def transposed(self) -> "Matrix":
        """The matrix with its features as samples and its samples as features, and their labels likewise."""
        annotations = {key: [of.get(name, "") for name in self.samples] for key, of in self.descriptions.items()}
        turned = replace(
            self,
            features=self.samples,
            samples=self.features,
            values_sg=np.ascontiguousarray(self.values_sg.T),
            annotations=annotations,
            descriptions={},
        )
        for key, cells in self.annotations.items():
            for sample, cell in zip(self.features, cells, strict=True):
                turned.describe(sample, key, cell)
        return turned

    def keep_features(self, kept: np.ndarray) -> None:
        """Drop the features for which the booleans ``kept`` are false."""
        if not kept.all():
            places = np.flatnonzero(kept).tolist()
            self.features = [self.features[i] for i in places]
            self.annotations = {key: [cells[i] for i in places] for key, cells in self.annotations.items()}
            for values in self.values_sg:  # in place, as the matrix may be most of the memory in use
                values[: len(places)] = values[kept]
            self.values_sg = self.values_sg[:, : len(places)]

    def keep_samples(self, kept: np.ndarray) -> None:
        """Drop the samples for which the booleans ``kept`` are false."""
        if kept.all():
            return
        rows = np.flatnonzero(kept).tolist()
        for new_row, row in enumerate(rows):  # in place too
            self.values_sg[new_row] = self.values_sg[row]
        self.values_sg = self.values_sg[: len(rows)]
        self.samples = [self.samples[row] for row in rows]
        names = set(self.samples)
        self.descriptions = {
            key: {sample: value for sample, value in values.items() if sample in names}
            for key, values in self.descriptions.items()
        }

    def check(self, source: str) -> None:
        """Refuse a matrix that is empty, or whose samples lack distinct names."""
        if not self.features or not self.samples:
            raise InputError(f"{source}: has {len(self.features)} features and {len(self.samples)} samples.")
        if "" in self.samples:
            raise InputError(f"{source}: sample {self.samples.index('') + 1} has no name.")
        if repeated := [name for name, count in Counter(self.samples).items() if count > 1]:
            raise InputError(f"{source}: sample names are repeated: {few(repeated)}.")


def check_size(source: str, rows: int, columns: int) -> None:
    """Refuse a matrix that is past the limits for a study. Either side may turn out to be the samples."""
    if max(rows, columns) > MAX_FEATURES or rows * columns > MAX_VALUES:
        raise InputError(
            f"{source}: has at least {counted(rows, 'row')} by {counted(columns, 'column')}. The limits for a study "
            f"are {MAX_FEATURES:,} features and {MAX_VALUES:,} values; split it."
        )
