"""Simulated at the paper's size: 14,145 genes, 1,975 arrays of 26 studies and 2,849 sets, half of them drawn from 80
programmes. R tests all sets, from the same centred values, and must find the same number of significant pairs.
The plain SciPy version is charged only for its tests of sets and of modules in arrays (steps 3 and 7), which are timed
on a few sets and scaled up; its other steps would add to that.
The refresh adds a study to 500 others, each of 50 arrays by 20,000 genes, with 500 sets, on one core.
That study is not drawn for discovery; one in five would be.
"""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import exprlake as xl
from benchmarks.harness import CORES, Row, build_lake, command, one_core, r_peer
from exprlake import Lake
from exprlake.formats.gene_sets import write_gmt
from exprlake.stats.centring import less_means
from exprlake.stats.enrichment import GeneSets
from exprlake.stats.modulemap import Calls, screen
from exprlake.stats.streams import stream
from tests.oracles import modulemap as plain


class Size(NamedTuple):
    arrays: int
    studies: int
    sets: int
    genes: int

    @property
    def names(self) -> list[str]:
        return [f"G{i:05}" for i in range(self.genes)]


PAPER = Size(1_975, 26, 2_849, 14_145)
GROWN = Size(25_050, 501, 500, 20_000)
PROGRAMMES = 80
PROGRAMME_GENES = 60
PEER_SETS = 40


def measure(scratch: Path) -> Iterator[Row]:
    samples = _samples(PAPER)
    sets = GeneSets.over(_sets(PAPER), PAPER.names)
    studies = samples.groupby("study").indices.values()
    centred_ag = np.vstack([less_means(_values(PAPER.genes, samples, rows)) for rows in studies])
    centred_ag.tofile(scratch / "centred.bin")
    members = sets.members.tocoo()
    pd.DataFrame({"set": members.row, "gene": members.col}).to_csv(scratch / "sets.tsv", sep="\t", index=False)
    in_r = r_peer("set_tests.R", scratch / "centred.bin", scratch / "sets.tsv", PAPER.genes)

    def significant_pairs() -> int:
        return len(screen(Calls.of(centred_ag), sets.members, 0.05).significant(0.05).pairs)

    assert significant_pairs() == in_r["significant"]
    yield Row("Every set in every array", one_core(significant_pairs), "R: Matrix and `phyper`", in_r["seconds"], 10)

    one, more = (
        one_core(lambda count=count: plain.q_values(plain.set_tests(centred_ag, sets.members[:count])[0]), 1)
        for count in (1, 1 + PEER_SETS)
    )
    lake = _lake(scratch / "paper", PAPER, samples)
    _run(lake, "--where", "study < 'STUDY002'", "--name", "compile")
    seconds, gigabytes = _run(lake)
    scipy = (more - one) / PEER_SETS * (PAPER.sets + len(lake.frame("modulemap_modules", name="default")))
    yield Row("The whole command", seconds * CORES, "plain SciPy, steps 3 and 7 alone", scipy, 5, gigabytes)

    yield _refresh(scratch / "grown")


def _refresh(path: Path) -> Row:
    samples = _samples(GROWN)
    is_new = samples["study"] == samples["study"].max()
    _lake(path, GROWN, samples[~is_new])
    lake = Lake(path, master="none")
    from_nothing = one_core(lambda: xl.modulemap(lake, gene_sets=f"{path}.gmt"), 1)
    _lake(path, GROWN, samples[is_new])
    again = one_core(lambda: xl.modulemap(lake, gene_sets=f"{path}.gmt"), 1)
    assert lake.result("modulemap").facts["studies"] == GROWN.studies
    return Row(f"Again, after one study joins {GROWN.studies - 1}", again, "from nothing", from_nothing, 10)


def _run(lake: Lake, *options: str) -> tuple[float, float]:
    return command("modulemap", "--lake", lake.storage.uri, "--gene-sets", f"{lake.storage.uri}.gmt", *options)


def _lake(path: Path, size: Size, samples: pd.DataFrame) -> Lake:
    write_gmt(f"{path}.gmt", _sets(size))
    return build_lake(path, samples, size.names, partial(_values, size.genes, samples))


def _samples(size: Size) -> pd.DataFrame:
    generator = stream(0, "samples")
    places = np.arange(size.arrays)
    return pd.DataFrame(
        {
            "study": [f"STUDY{study:03}" for study in places * size.studies // size.arrays],
            "sample": [f"S{place:05}" for place in places],
            "subtype": generator.choice(list("abcdef"), size.arrays),
            "disease": generator.choice(["cancer", "normal"], size.arrays, p=[0.65, 0.35]),
            "sex": generator.choice(["female", "male"], size.arrays),
        }
    )


def _values(genes: int, samples: pd.DataFrame, rows: np.ndarray) -> np.ndarray:
    """One study. It lacks a fifth of the genes, and a third of the programmes follow its subtypes."""
    generator = stream(0, "values", int(samples.index[rows[0]]))
    values_ag = generator.standard_normal((len(rows), genes), dtype=np.float32)
    values_ag *= stream(0, "spread").lognormal(-0.7, 0.3, genes).astype(np.float32)
    subtype = samples["subtype"].iloc[rows].factorize()[0]
    activity = generator.normal(0, 0.9, (6, PROGRAMMES))[subtype] * (generator.random(PROGRAMMES) < 1 / 3)
    activity += generator.normal(0, 0.3, activity.shape)
    values_ag[:, : PROGRAMMES * PROGRAMME_GENES] += np.repeat(activity, PROGRAMME_GENES, axis=1)
    values_ag[:, generator.random(genes) < 0.2] = np.nan
    return values_ag + 8


def _sets(size: Size) -> dict[str, list[str]]:
    generator = stream(0, "sets")
    names = size.names
    sets = {}
    for number in range(size.sets):
        genes = generator.choice(size.genes, int(np.clip(generator.lognormal(3.7, 1), 5, 1500)), replace=False)
        own = generator.permutation(PROGRAMME_GENES)[: len(genes) // 2 * (number % 2)]
        genes[: len(own)] = PROGRAMME_GENES * generator.integers(PROGRAMMES) + own
        sets[f"SET {number:05}"] = [names[gene] for gene in genes]
    return sets
