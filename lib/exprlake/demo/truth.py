"""What is planted in the simulated compendium. The symbols are real so that results read naturally; no value is."""

from dataclasses import dataclass

import numpy as np

from exprlake.stats.streams import stream

PROGRAMMES = {
    "CELL_CYCLE": "TOP2A CDC20 UBE2C TPX2 MKI67 CCNB1 CDK1 BUB1 AURKA BIRC5 MELK CENPF",
    "EXTRACELLULAR_MATRIX": "COL3A1 COL5A1 LUM SPARC COL1A2 COL6A3 FBN1 VCAN THBS2 POSTN",
    "T_CELL": "CD247 CD3D CD2 LCK GZMK CD3E ITK CCL5 ZAP70 CD27",
    "HYPOXIA": "ADM AK4 BNIP3 CA9 ENO1 HK2 LDHA PGK1 SLC2A1 VEGFA TPI1 GPI PGAM1 P4HA1 NDRG1 ALDOA",
    "DIFFERENTIATION": "ADH1B TGFBR3 NR3C2 FHL1 GPX3 CLU",
    "APOCRINE": "AR TFAP2B CLCA2 FOXA1 SPDEF MLPH ALCAM PIP",
    "BASAL": "KRT5 KRT14 KRT17 FOXC1 SFRP1",
    "LUMINAL": "ESR1 GATA3 TFF1 NAT1 SCUBE2",
}
REGULATORS = {"CELL_CYCLE": "E2F1", "HYPOXIA": "HIF1A", "T_CELL": "TCF7", "APOCRINE": "AR", "LUMINAL": "ESR1"}
SUBTYPES = ("apocrine", "basal", "luminal")
PROGRAMME_SIZE = 40
DECOY_SETS = 60


@dataclass(frozen=True)
class Truth:
    """The genes of a simulation, and what is true of them."""

    genes: np.ndarray
    programmes: dict[str, np.ndarray]
    """Each programme's genes as places in ``genes``, strongest first."""
    effects: np.ndarray
    """Cancer minus normal, beyond what the programmes add."""

    def members(self, programme: str) -> list[str]:
        """A programme's genes, strongest first."""
        return list(self.genes[self.programmes[programme]])

    @property
    def unplanted(self) -> list[str]:
        """Genes in no programme and with no effect."""
        planted = np.concatenate([*self.programmes.values(), np.flatnonzero(self.effects)])
        return list(np.delete(self.genes, planted))


def plant(genes: int, seed: int) -> Truth:
    """Name this many genes, and choose the programmes and the genes that differ in cancer."""
    generator = stream(seed, "truth")
    names = np.array([f"SIM{i:05}" for i in range(genes)], dtype=object)
    programmes = {}
    for number, (programme, symbols) in enumerate(PROGRAMMES.items()):
        programmes[programme] = np.arange(PROGRAMME_SIZE) + number * PROGRAMME_SIZE
        names[programmes[programme][: len(symbols.split())]] = symbols.split()
    first_free = PROGRAMME_SIZE * len(PROGRAMMES)
    factors = [name for name in REGULATORS.values() if name not in names]
    names[-len(factors) :] = factors
    effects = np.zeros(genes)
    changed = slice(first_free, first_free + genes // 30)
    effects[changed] = generator.choice([-1, 1], genes // 30) * generator.uniform(0.7, 1.8, genes // 30)
    return Truth(names, programmes, effects)


def pathways(truth: Truth, seed: int) -> dict[str, list[str]]:
    """Three overlapping sets per programme, each with unrelated genes mixed in, and random decoys."""
    generator = stream(seed, "pathways")
    unplanted = truth.unplanted
    sets = {}
    for programme in truth.programmes:
        for suffix in ("", "_CORE", "_REGULATION"):
            own = generator.choice(truth.members(programme), 28, replace=False)
            sets[programme + suffix] = [*own, *generator.choice(unplanted, 10, replace=False)]
    for number in range(DECOY_SETS):
        sets[f"DECOY_{number:02}"] = list(generator.choice(unplanted, generator.integers(15, 80), replace=False))
    return sets


def targets(truth: Truth, seed: int) -> dict[str, list[str]]:
    """Each regulator's targets, beside those of decoy factors."""
    generator = stream(seed, "targets")
    unplanted = truth.unplanted
    decoys = {factor: list(generator.choice(truth.genes, 40, replace=False)) for factor in unplanted[:20]}
    return {factor: [g for g in truth.members(p)[:30] if g != factor] for p, factor in REGULATORS.items()} | decoys
