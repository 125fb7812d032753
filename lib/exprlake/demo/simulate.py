"""A compendium as people assemble them: several chips and scales, study effects, gaps and clinical labels.

Planted in it (see ``truth``): genes that differ in cancer; programmes whose genes move together, some in
tumours only; a hypoxia programme that shortens survival; and three breast subtypes.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from exprlake.demo.truth import PROGRAMME_SIZE, SUBTYPES, Truth, pathways, plant, targets
from exprlake.formats.gene_sets import write_gmt
from exprlake.formats.table_writer import write_table
from exprlake.stats.streams import stream

TISSUES = ("breast", "lung", "colon", "kidney", "prostate", "liver", "stomach", "ovary")
PLATFORMS = (("chip-a", "log2"), ("chip-b", "linear"), ("chip-a", "log2"), ("RNA-seq", "counts"))
LOG_HAZARD_PER_SD = 0.7
EXPERIMENT_DISPERSION = 0.04
# Per programme: its mean in tumours, its SD in tumours, and its SD in normal tissue.
ACTIVITY = {
    "CELL_CYCLE": (1.6, 0.9, 0.1),
    "EXTRACELLULAR_MATRIX": (0.3, 1.0, 0.1),
    "T_CELL": (0.0, 0.9, 0.9),
    "HYPOXIA": (0.6, 0.8, 0.2),
    "DIFFERENTIATION": (-1.8, 0.3, 0.2),
}


@dataclass(frozen=True)
class Simulated:
    """A simulated compendium in memory, with the truth that was planted in it."""

    truth: Truth
    samples: pd.DataFrame
    """The sample sheet. Only the first two breast studies have their ``subtype``; all have ``true_subtype``."""
    studies: pd.DataFrame
    matrices: dict[str, pd.DataFrame]
    """Features by samples, on each study's own scale."""
    chips: dict[str, pd.DataFrame]
    seed: int

    def write(self, folder: str | Path) -> None:
        """Write ``studies.tsv`` with its files, ``samples.tsv``, gene sets, a network and an experiment."""
        regulated = targets(self.truth, self.seed)
        edges = [(factor, gene) for factor, genes in regulated.items() for gene in genes]
        counts, sheet = small_experiment(self.truth, self.seed)
        tables = {
            "studies.tsv": self.studies,
            "samples.tsv": self.samples,
            "network.tsv": pd.DataFrame(edges, columns=["source", "target"]),
            "experiment/counts.tsv": counts.reset_index(),
            "experiment/samples.tsv": sheet,
            **{f"platforms/{name}.tsv": chip for name, chip in self.chips.items()},
            **{f"studies/{name}.tsv": matrix.reset_index() for name, matrix in self.matrices.items()},
        }
        for name, table in tables.items():
            write_table(f"{folder}/{name}", [pa.Table.from_pandas(table, preserve_index=False)])
        known = [*self.truth.members("CELL_CYCLE")[:20], *self.truth.members("DIFFERENTIATION")[:10]]
        write_gmt(f"{folder}/pathways.gmt", pathways(self.truth, self.seed))
        write_gmt(f"{folder}/targets.gmt", regulated)
        write_gmt(f"{folder}/known_genes.gmt", {"KNOWN_CANCER_GENES": known + self.truth.unplanted[-40:]})


def simulate(
    genes: int = 2000, tissues: int = 8, studies_per_tissue: int = 3, seed: int = 0, size: float = 1.0
) -> Simulated:
    """Each study has ``size`` times about 50 tumours (90 in breast) and 24 normals, from its first patients."""
    truth = plant(genes, seed)
    chips = {name: _chip(truth, name, share, seed) for name, share in (("chip-a", 1.0), ("chip-b", 0.9))}
    rows = []
    sheets = []
    matrices = {}
    for number in range(tissues * studies_per_tissue):
        place, repeat = divmod(number, studies_per_tissue)
        tissue = TISSUES[place] if place < len(TISSUES) else f"tissue {place + 1}"
        study = f"{tissue.upper().replace(' ', '')}-{repeat + 1}"
        platform, scale = PLATFORMS[number % len(PLATFORMS)]
        generator = stream(seed, "study", study)
        samples, activity = _patients(study, tissue, repeat < 2, size, generator)
        values_gs = _expression(truth, samples, activity, tissue, seed, generator)
        measured = _measure(values_gs, truth, chips.get(platform), scale, generator)
        matrices[study] = measured.set_axis(samples["sample"], axis=1)
        annotation = f"platforms/{platform}.tsv" if platform in chips else ""
        rows.append((study, f"studies/{study}.tsv", platform, scale, annotation))
        sheets.append(samples)
    studies = pd.DataFrame(rows, columns=["study", "file", "platform", "scale", "annotation"])
    return Simulated(truth, pd.concat(sheets, ignore_index=True), studies, matrices, chips, seed)


def small_experiment(truth: Truth, seed: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read counts of four lung tumours and four normal lungs, genes by samples, and their sample sheet.

    It is apart from the compendium, and has what real counts have: silent and weak genes, libraries of unequal depth,
    a few genes that take a third of the tumours' reads, and one library (``N4``) that failed. The true differences are
    ``truth.effects``, the programmes' shifts, and those few genes, which are the first three of ``truth.unplanted``.
    """
    generator = stream(seed, "experiment")
    names = ["T1", "T2", "T3", "T4", "N1", "N2", "N3", "N4"]
    is_cancer_s = np.array([name.startswith("T") for name in names])
    effect_g = truth.effects.copy()
    for programme, (shift, _, _) in ACTIVITY.items():
        effect_g[truth.programmes[programme]] += shift * np.linspace(1.2, 0.6, PROGRAMME_SIZE)
    level_g = np.where(effect_g != 0, generator.normal(8, 1.5, len(effect_g)), generator.normal(5, 3.5, len(effect_g)))
    mean_gs = 2 ** (np.minimum(level_g, 13)[:, None] + np.outer(effect_g, is_cancer_s))
    abundant = np.isin(truth.genes, truth.unplanted[:3])
    mean_gs[abundant] = np.where(is_cancer_s, mean_gs.sum(axis=0) / 6, 2000)
    depth_s = np.array([2.2, 1.6, 2.5, 1.9, 0.8, 1.1, 0.7, 0.0004])
    biological_gs = generator.gamma(1 / EXPERIMENT_DISPERSION, EXPERIMENT_DISPERSION, mean_gs.shape)
    counts_gs = generator.poisson(mean_gs * depth_s * biological_gs)
    sheet = pd.DataFrame({"sample": names, "tissue": "lung", "disease": np.where(is_cancer_s, "cancer", "normal")})
    return pd.DataFrame(counts_gs, pd.Index(truth.genes, name="gene"), names), sheet


def _chip(truth: Truth, name: str, share: float, seed: int) -> pd.DataFrame:
    """A probe table that measures every named gene and ``share`` of the others.

    Some genes have two probes, some none, and some probes no gene.
    """
    generator = stream(seed, "chip", name)
    is_drawn_g = generator.random(len(truth.genes)) < share
    is_named_g = ~pd.Series(truth.genes).str.startswith("SIM")
    measured = truth.genes[is_drawn_g | is_named_g]
    measured_twice = measured[generator.random(len(measured)) < 0.2]
    without_gene = [""] * (len(measured) // 30)
    symbols = [*measured, *measured_twice, *without_gene]
    probes = [f"{name[-1]}{number}_at" for number in generator.permutation(len(symbols))]
    return pd.DataFrame({"probe": probes, "symbol": symbols})


def _patients(
    study: str, tissue: str, subtyped: bool, size: float, generator: np.random.Generator
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """One study's sample sheet, and each programme's activity in each of its samples."""
    tumours = round(size * (generator.integers(40, 60) + 40 * (tissue == "breast")))
    normals = round(size * generator.integers(20, 28))
    cancer = np.arange(tumours + normals) < tumours
    patient = np.concatenate([np.arange(tumours), np.arange(normals)])
    noise = {name: generator.standard_normal(len(cancer)) for name in ACTIVITY}
    activity = {
        name: np.where(cancer, up + sd * noise[name], rest * noise[name]) for name, (up, sd, rest) in ACTIVITY.items()
    }
    subtype = np.where(cancer & (tissue == "breast"), generator.choice(SUBTYPES, len(cancer), p=[0.28, 0.32, 0.4]), "")
    activity |= {name.upper(): (subtype == name) * generator.normal(2.0, 0.35, len(cancer)) for name in SUBTYPES}

    age = generator.normal(61, 11, tumours).round()[patient]
    grade = generator.integers(1, 4, len(cancer))
    hazard = np.exp(LOG_HAZARD_PER_SD * noise["HYPOXIA"] + 0.02 * (age - 61) + 0.3 * (grade - 2)) / 70
    lifetime = generator.exponential(1 / hazard)
    followed = generator.uniform(24, 150, len(cancer))
    samples = pd.DataFrame(
        {
            "study": study,
            "sample": [f"{study}_{number + 1:03}" for number in range(len(cancer))],
            "tissue": tissue,
            "disease": np.where(cancer, "cancer", "normal"),
            "diagnosis": np.where(cancer, f"{tissue} carcinoma", "normal"),
            "material": "tissue",
            "subtype": subtype if subtyped else "",
            "true_subtype": subtype,
            "time_months": np.where(cancer, np.minimum(lifetime, followed).round(1) + 0.1, np.nan).round(1),
            "event": np.where(cancer, lifetime <= followed, np.nan),
            "endpoint": np.where(cancer, "OS", ""),
            "age": age,
            "grade": np.where(cancer, grade, np.nan),
            "patient": [f"P{number + 1}" for number in patient],
        }
    )
    return samples, activity


def _expression(
    truth: Truth,
    samples: pd.DataFrame,
    activity: dict[str, np.ndarray],
    tissue: str,
    seed: int,
    generator: np.random.Generator,
) -> np.ndarray:
    """One study's true log2 expression, genes by samples."""
    genes = len(truth.genes)
    cancer = (samples["disease"] == "cancer").to_numpy(bool)
    of_tissue = stream(seed, "tissue", tissue)
    level = (
        stream(seed, "levels").uniform(6, 11, genes) + of_tissue.normal(0, 0.7, genes) + generator.normal(0, 0.3, genes)
    )
    effect = truth.effects + of_tissue.normal(0, 0.2, genes) + generator.normal(0, 0.12, genes)
    values_gs = level[:, None] + np.outer(effect, cancer) + generator.normal(0, 0.4, (genes, len(cancer)))
    for programme, members in truth.programmes.items():
        values_gs[members] += np.outer(np.linspace(1.2, 0.6, PROGRAMME_SIZE), activity[programme])
    return values_gs


def _measure(
    values_gs: np.ndarray, truth: Truth, chip: pd.DataFrame | None, scale: str, generator: np.random.Generator
) -> pd.DataFrame:
    """What a platform reports of ``values_gs``: read counts by gene if there is no chip, or else values by probe."""
    if chip is None:
        depth = generator.uniform(0.7, 1.4, values_gs.shape[1])
        return pd.DataFrame(generator.poisson(2**values_gs * depth), index=pd.Index(truth.genes, name="gene"))
    gene = pd.Index(truth.genes).get_indexer(pd.Index(chip["symbol"]))
    values = np.where(gene[:, None] >= 0, values_gs[gene], 5.0) - chip["symbol"].duplicated().to_numpy()[:, None]
    values += generator.normal(0, 0.12, values.shape)
    if scale == "linear":
        values = np.where(generator.random(values.shape) < 0.001, np.nan, 2**values)
    return pd.DataFrame(values.round(3), index=pd.Index(chip["probe"]))
