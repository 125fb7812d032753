"""How often ``differential`` is wrong, and how stable it is: ``python -m benchmarks.differential_level [PART...]``.

It needs the real studies (see ``tests/shared_data.py``) and takes a few minutes. Nothing in it depends on time, so its
outcome is kept in ``results/level``.
"""

import json
import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import exprlake as xl
from exprlake.compendium.catalog import catalog_changes
from exprlake.compendium.store import StudyWriter
from exprlake.compendium.studies import Study
from exprlake.demo.designs import mixed_platform_features, negative_binomial_counts
from exprlake.formats.gene_sets import read_gene_sets, write_gmt
from exprlake.lake.runs import Run
from exprlake.lake.transaction import transaction
from tests.builders import fill
from tests.shared_data import real_lake, shared

RESULTS = Path(__file__).with_name("results") / "level"
FEATURES = 6000
SHUFFLES = 20
SELECTIONS = {"all tissues": None, "lung": "tissue = 'lung'", "kidney": "tissue = 'kidney'"}
QUICK = {"permutations": 0, "name": "level"}


def simulated(scratch: Path) -> Iterator[dict[str, Any]]:
    """False calls on the real studies' samples and gaps, with simulated values in which a tenth of the genes differ."""
    real = xl.differential(real_lake(), **QUICK)
    used = real.frame("roles").dropna(subset="role")[["study", "sample"]]
    everyone = used.merge(real_lake().frame("samples"))[["study", "sample", "tissue", "disease"]]
    has_effect = real.frame("studies").pivot(index="study", columns="feature", values="estimate").notna()
    designs = {
        "2 of lung": (["lung"], 30),
        "3 of colon": (["colon"], 12),
        "5 of lung and breast": (["lung", "breast"], 12),
        "5 of prostate and bladder, as one tissue": (["prostate", "bladder"], 12),
        "29 of all tissues": (list(everyone["tissue"].unique()), 4),
    }
    for name, (tissues, runs) in designs.items():
        samples = everyone[everyone["tissue"].isin(tissues)].reset_index(drop=True)
        if name.endswith("as one tissue"):
            samples["tissue"] = "one"
        measured = has_effect.loc[samples["study"].unique()]
        measured = measured.loc[:, measured.sum() >= 2]
        counts = []
        for seed in range(runs):
            generator = np.random.default_rng(seed)
            gaps = measured.iloc[:, generator.integers(measured.shape[1], size=FEATURES)]
            sizes = generator.choice([-1, 1], FEATURES) * generator.uniform(0.5, 3, FEATURES)
            effects = sizes * (np.arange(FEATURES) < FEATURES // 10)
            lake = _lake_of(scratch / f"{name} {seed}", samples, mixed_platform_features(samples, effects, seed), gaps)
            counts.append(_calls(xl.differential(lake, keep_repeats=True, **QUICK), effects != 0))
        yield {"studies": name, "runs": runs} | _false_shares(counts)


def counts(scratch: Path) -> Iterator[dict[str, Any]]:
    """False calls on negative-binomial counts in which a tenth of the genes change fourfold.

    The cases are twice as deep, and three more genes take 40% of their reads.
    """
    number_g = np.arange(FEATURES)
    is_true = number_g < FEATURES // 10
    scenarios = [("both ways", per_side) for per_side in (2, 3, 10, 30)] + [("all up", 3), ("all up", 30)]
    for direction, per_side in scenarios:
        effects = 2.0 * is_true * (1 if direction == "all up" else (-1) ** number_g)
        case_s = np.arange(2 * per_side) % 2
        names = [f"S{number}" for number in range(len(case_s))]
        samples = pd.DataFrame({"study": "A", "sample": names, "disease": np.where(case_s, "cancer", "normal")})
        calls = []
        for seed in range(8):
            counts_sg = negative_binomial_counts(case_s, effects, seed)
            counts_sg[1::2, :3] = counts_sg[1::2].sum(axis=1, keepdims=True) * 2 // 9
            lake = xl.Lake(scratch / f"{direction} {per_side} {seed}", master="none")
            fill(lake, samples, pd.DataFrame(counts_sg.T, _names(), names), "counts")
            calls.append(_calls(xl.differential(lake, keep_repeats=True, **QUICK), is_true))
        yield {"changes": direction, "samples a side": per_side, "runs": len(calls)} | _false_shares(calls)


def shuffled(scratch: Path) -> Iterator[dict[str, Any]]:
    """Calls when the real labels are shuffled within each study and tissue."""
    lake = real_lake()
    samples = lake.frame("samples").query("disease in ('cancer', 'normal') and material == 'tissue'")
    sheet = samples[["study", "sample"]].copy()
    generator = np.random.default_rng(0)
    for run in range(SHUFFLES):
        by_study = samples.groupby(["study", "tissue"])["disease"]
        sheet[f"shuffle{run}"] = by_study.transform(lambda labels: generator.permutation(labels.to_numpy(object)))
    sheet.to_csv(scratch / "shuffles.tsv", sep="\t", index=False)
    lake.ingest(samples=scratch / "shuffles.tsv")

    settings = {"case": "cancer", "control": "normal", "gene_sets": shared("genesets/hallmark.v7.0.gmt"), **QUICK}
    for name, where in SELECTIONS.items():
        with_calls = 0
        set_p_values = []
        for run in range(SHUFFLES):
            result = xl.differential(lake, where=where, contrast=f"shuffle{run}", **settings)
            with_calls += int(result.frame("effects")["significant"].any())
            set_p_values += result.frame("gene_sets")["p_value"].tolist()
        hallmarks = float(np.mean(np.array(set_p_values) <= 0.05))
        yield {"selection": name, "runs": SHUFFLES, "runs with a call": with_calls, "hallmarks under 0.05": hallmarks}


def random_sets(scratch: Path) -> Iterator[dict[str, Any]]:
    """The share of sets under p = 0.05: random ones, and hallmarks with genes swapped for equally measured ones."""
    hallmarks = read_gene_sets(str(shared("genesets/hallmark.v7.0.gmt")))
    generator = np.random.default_rng(0)
    for name, where in SELECTIONS.items():
        tested = xl.differential(real_lake(), where=where, **QUICK).frame("effects").query("status == 'ok'")
        genes = tested["gene"].to_numpy(object)
        sets = {f"random {k}": list(generator.choice(genes, 100, replace=False)) for k in range(2000)}
        for run in range(40):
            swapped = tested.groupby("studies")["gene"].transform(
                lambda own: generator.permutation(own.to_numpy(object))
            )
            stand_in = dict(zip(genes, swapped, strict=True))
            for k, members in enumerate(hallmarks.values()):
                sets[f"swapped {run}-{k}"] = [stand_in[gene] for gene in members if gene in stand_in]
        write_gmt(str(scratch / f"{name}.gmt"), sets)
        rows = xl.differential(real_lake(), where=where, gene_sets=scratch / f"{name}.gmt", **QUICK).frame("gene_sets")
        shares = (rows["p_value"] <= 0.05).groupby(rows["gene_set"].str.split().str[0]).mean()
        yield {"selection": name} | shares.to_dict()


def stability(_: Path) -> Iterator[dict[str, Any]]:
    """The share of the calls on all tissues that remain when the job is run again without each study."""
    result = xl.differential(real_lake(), **QUICK)
    called = set(result.frame("genes")["gene"])
    kept = []
    for study in result.frame("agreement")["study"]:
        without = xl.differential(real_lake(), where=f"study != '{study}'", **QUICK)
        kept.append(len(called & set(without.frame("genes")["gene"])) / len(called))
    yield {"calls": len(called), "median kept": float(np.median(kept)), "least kept": min(kept)}


def _names() -> np.ndarray:
    return np.array([f"G{number:05}" for number in range(FEATURES)], object)


def _lake_of(path: Path, samples: pd.DataFrame, values_sg: np.ndarray, measured: pd.DataFrame) -> xl.Lake:
    """A lake in which each study has the features that its row of ``measured`` marks."""
    lake = xl.Lake(path, master="none")
    with transaction(lake.storage) as opened:
        stored = []
        for name, rows in samples.groupby("study").indices.items():
            own = measured.loc[name].to_numpy()
            study = Study(name, "log2", samples=list(samples["sample"].iloc[rows]))
            stored.append(StudyWriter(opened.writer, frozenset()).store(study, _names()[own], values_sg[rows][:, own]))
        labels = samples.melt(["study", "sample"], var_name="key").astype(str).assign(origin="sheet")
        opened.publish(Run("ingest"), lambda latest: catalog_changes(latest, opened.writer, stored, labels))
    return lake


def _calls(result: Any, is_true: np.ndarray) -> list[int]:
    """The calls and the false ones at 1%, and the same at 5%."""
    q_values = result.frame("effects").set_index("feature")["q_value"].reindex(_names()).to_numpy()
    return [int((among <= fdr).sum()) for fdr in (0.01, 0.05) for among in (q_values, q_values[~is_true])]


def _false_shares(calls: list[list[int]]) -> dict[str, float]:
    strict, strict_false, loose, loose_false = np.mean(calls, axis=0)
    return {
        "calls at 1%": strict,
        "false share at 1%": strict_false / max(strict, 1e-9),
        "calls at 5%": loose,
        "false share at 5%": loose_false / max(loose, 1e-9),
    }


if __name__ == "__main__":
    logging.disable(logging.INFO)
    parts = {part.__name__: part for part in (simulated, counts, random_sets, stability, shuffled)}
    RESULTS.mkdir(exist_ok=True)
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            rows = pd.DataFrame(parts[part](Path(folder))).round(4)
        print(rows.to_string(index=False), flush=True)
        outcome = {"method": parts[part].__doc__, "rows": rows.to_dict("records")}
        (RESULTS / f"differential_{part}.json").write_text(json.dumps(outcome, indent=1) + "\n")
