import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.regulators import JOB, clusters, cohorts
from exprlake.analyses.regulators.settings import STEP_NAMES
from exprlake.analyses.runner import run_job
from exprlake.compendium.selection import select_samples
from exprlake.errors import InputError
from exprlake.stats.regulators.association import level_studies
from tests.builders import fill, matrix, write
from tests.shared_data import real_lake, shared

QUICK = {
    "subtype": "x",
    **{"trees": 20, "repeats": 1, "lefe_permutations": 20, "rounds": 3, "rule_bootstraps": 3},
    **{"clusters": 4, "shaving_bootstraps": 4, "bayes_bootstraps": 40},
}
SAMPLES = pd.DataFrame({"study": np.repeat(["A", "B"], 45), "sample": [f"S{i}" for i in range(90)]})
SAMPLES["subtype"] = np.where(SAMPLES.index % 3 == 0, "x", "y")


def values(effect=8):
    """G0 to G11 mark the subtype, and study B is shifted gene by gene."""
    frame = matrix(100, 90)
    frame.iloc[:12] += effect * (SAMPLES.subtype == "x").to_numpy()
    return frame + np.outer(np.random.default_rng(1).normal(0, 2, 100), SAMPLES.study == "B")


def frames(result):
    return {table.name: result.frame(table) for table in JOB.tables}


def assert_same(one, other):
    for name, frame in frames(one).items():
        pd.testing.assert_frame_equal(frame, other.frame(name), obj=name)


def draw_everything(result):
    pages = JOB.module("pages")
    assert pages.pages(result)[0].sections and pages.methods(result) and pages.gene_blocks(result)
    return [draw() for draw in vars(result.figures).values()]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("regulators")
    sets = "".join(f"SET{i}\t\t" + "\t".join(f"G{12 * i + g}" for g in range(12)) + "\n" for i in range(4))
    edges = "source\ttarget\n" + "".join(f"G{g // 12 * 12}\tg{g}\n" for g in range(96))
    edges += "".join(f"G{g}\tG0\n" for g in range(12))
    return {"gene_sets": write(folder / "sets.gmt", sets), "network": write(folder / "network.tsv", edges)}


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return fill(xl.Lake(tmp_path_factory.mktemp("small") / "lake"), SAMPLES, values())


@pytest.fixture(scope="module")
def result(demo_lake, demo_data):
    return run_job(JOB, demo_lake, JOB.settings.resolve({**JOB.demo, "name": "planted"}, folder=str(demo_data)))


def test_the_planted_programme_and_its_regulator_are_found(result, simulated):
    apocrine, sets = set(simulated.truth.members("APOCRINE")), result.frame("lefe")
    assert sets.gene_set[:3].str.startswith("APOCRINE").all() and sets.significant[:3].all()
    assert not sets[sets.significant].gene_set.str.startswith("DECOY").any()
    assert set(result.frame("rule_edges").gene_a) <= apocrine and result.frame("rules").cv_accuracy.min() > 0.9
    assert result.frame("factors").query("significant").factor.tolist() == ["AR"]
    assert set(result.frame("paths").gene_a) == {"AR"}

    closest = result.frame("selection").iloc[0]
    assert abs(closest.auc - 0.5) > 0.49
    assert "AR" in set(
        result.frame("annotations").query(f"cluster == {closest.cluster} and source == 'factor'").gene_set
    )
    edge = result.frame("edges").set_index(["cluster_a", "cluster_b"]).loc[0, closest.cluster]
    assert (edge.tier, edge.shown) == ("triple", True)


def test_every_figure_and_page_draws(result):
    assert all(figure.data for figure in draw_everything(result))
    with pytest.raises(InputError, match="no cluster 99"):
        result.figures.cluster_genes(99)


def test_noise_gives_nothing(lake, files):
    result = xl.regulators(fill(lake, SAMPLES, values(effect=0)), **QUICK, **files)
    assert not result.frame("lefe").significant.any()
    filled = {name for name, frame in frames(result).items() if len(frame)}
    assert filled == {"regulators_samples", "regulators_lefe", "regulators_lefe_genes"}
    draw_everything(result)


def test_unrelated_clusters_are_not_joined(lake):
    frame = matrix(100, 90) + 5 * np.repeat(np.random.default_rng(2).normal(size=(10, 90)), 10, axis=0)
    loose = {"clusters": 10, "shaving": "plain", "min_auc": 0.5, "bayes_bootstraps": 200, "steps": "bayes"}
    result = xl.regulators(fill(lake, SAMPLES, frame), **QUICK | loose)
    assert result.frame("selection").selected.sum() >= 8 and result.frame("edges").tier.isna().all()
    assert result.frame("clusters").gap.min() > 0


def test_each_step_alone_gives_what_it_does_in_the_whole_however_tasks_are_cut(small, files, monkeypatch):
    whole = xl.regulators(small, name="whole", **QUICK, **files)
    assert all(len(frame) for frame in frames(whole).values())
    assert tuple(whole.facts["steps"]) == STEP_NAMES
    monkeypatch.setattr(clusters, "SHARED_FROM", 1)
    compared = set()
    for step in ("lefe", "factors", "paths", "bayes"):
        for name, frame in frames(xl.regulators(small, name="alone", steps=step, **QUICK, **files)).items():
            if len(frame):
                pd.testing.assert_frame_equal(frame, whole.frame(name), obj=name)
                compared.add(name)
    assert compared == set(frames(whole))


def test_a_step_brings_what_it_needs_and_methods_tells_of_those_alone(small):
    result = xl.regulators(small, name="steps", steps="bayes", **QUICK | {"shaving": "plain"})
    assert result.facts["steps"] == ["shaving", "selection", "bayes"]
    text = JOB.module("pages").methods(result)
    assert "90 samples of 2 studies" in text and "plain gene shaving" in text and "each of 40 Bayesian" in text
    assert "Rules" not in text


def test_a_narrow_study_does_not_narrow_the_rest(lake):
    frame = values()
    frame.loc["G12":, "S45":] = np.nan
    result = xl.regulators(fill(lake, SAMPLES, frame), steps="rules", **QUICK)
    assert result.facts["genes"] == 100
    assert set(result.frame("roles").query("study == 'B'").reason) == {
        "of a study that would cut the shared genes to as few as 12"
    }


def test_narrow_labelled_studies_give_way_to_calls_in_wide_ones(lake):
    samples = SAMPLES.assign(subtype=SAMPLES.subtype.where(SAMPLES.study == "A"))
    frame = values()
    frame.loc["G20":, :"S44"] = np.nan
    fill(lake, samples, frame)
    result = xl.regulators(lake, steps="rules", **QUICK)
    assert (result.facts["genes"], result.facts["called_samples"]) == (100, 45)
    used = result.frame("samples").merge(SAMPLES)
    assert set(used.study) == {"B"} and (used.in_subtype == (used.subtype == "x")).all()
    caveat, left_out = result.notes
    assert "share only 20 genes, so it was called" in caveat and "Left out 45 samples" in left_out

    labelled = xl.regulators(lake, steps="rules", call_unlabelled=False, **QUICK)
    assert (labelled.facts["genes"], labelled.facts["called_samples"]) == (20, 0)


def test_labels_stand_where_nothing_can_be_called(lake):
    samples = SAMPLES.assign(subtype=SAMPLES.subtype.where(SAMPLES.study == "A"))
    frame = values(effect=0)
    frame.loc["G20":, :"S44"] = np.nan
    result = xl.regulators(fill(lake, samples, frame), steps="rules", **QUICK)
    assert result.facts["genes"] == 20 and "would add too few" in result.notes[0]
    assert set(result.frame("roles").query("study == 'B'").reason) == {"with no subtype"}


def test_levelling_keeps_the_effect_where_shares_differ_and_makes_none():
    generator = np.random.default_rng(0)
    status_s = np.concatenate([np.arange(100) < 10, np.arange(100) < 90])
    values_gs = generator.normal(size=(2000, 200)) + np.repeat(generator.normal(0, 3, (2000, 2)), 100, axis=1)
    values_gs[:100] += 2 * status_s
    level_studies(values_gs, [100, 100], status_s)
    difference_g = values_gs[:, status_s].mean(axis=1) - values_gs[:, ~status_s].mean(axis=1)
    assert difference_g[:100].mean() == pytest.approx(2, abs=0.1)  # equal medians would leave 0.7
    assert difference_g[100:].std() < np.sqrt(2 / 100)


def test_given_genes_need_no_rules(small, files):
    result = xl.regulators(
        small, name="genes", subtype="x", steps="factors,paths", genes="g12,G13,G14,G15,NONE", **files
    )
    assert list(result.facts["steps"]) == ["factors", "paths"] and result.frame("factors").factor.tolist() == ["G12"]
    assert [list(path) for path in result.frame("paths").path] == [["G12", gene] for gene in ("G13", "G14", "G15")]
    assert any("leave out 1 gene" in note and "NONE" in note for note in result.notes)


def test_robust_shaving_ignores_monotone_distortions_of_samples(small, lake):
    bent = (values() / 10 + 1) ** np.random.default_rng(0).uniform(1, 2, 90)
    one, other = (xl.regulators(x, name="bent", steps="shaving", **QUICK) for x in (small, fill(lake, SAMPLES, bent)))
    assert len(one.frame("clusters"))
    assert_same(one, other)


def test_constant_genes_gaps_and_unequal_studies_are_reported(lake):
    samples, frame = SAMPLES.copy(), values()
    samples.loc[(samples.study == "B") & (samples.index > 55), "subtype"] = "x"
    samples.loc[:5, "study"], samples.loc[:5, "subtype"] = "C", "y"
    frame.loc["G20"], frame.loc["G21", :"S44"] = 7.0, 7.0
    frame.loc["G22", "S50"] = frame.loc["G23", "S60":] = np.nan
    result = xl.regulators(fill(lake, samples, frame), **QUICK, preset="paper", min_tau=0.1)
    assert result.facts["unusable_genes"] == 2
    assert set(result.frame("roles").query("study == 'C'").reason) == {"of a study without both x and other samples"}
    for table in ("rules", "clusters", "cluster_genes", "scores", "selection"):
        numbers = result.frame(table).drop(columns="gap", errors="ignore")
        assert len(numbers) and numbers.notna().all().all()


def test_status_can_come_from_calls(demo_lake):
    calls = xl.subtypes(demo_lake, subtype="apocrine", name="for regulators", permutations=50).frame("calls")
    result = xl.regulators(demo_lake, name="calls", subtype="apocrine", calls="for regulators", steps="rules", rounds=1)
    both = result.frame("samples").merge(calls)
    assert "BREAST-3" in set(both.study) and (both.in_subtype == both.called).all()
    assert "result:subtypes/for regulators" in result.run.inputs
    with pytest.raises(InputError, match="called apocrine, not basal"):
        xl.regulators(demo_lake, name="calls", subtype="basal", calls="for regulators")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--where", "subtype = 'y' or sample in ('S0', 'S3')"], "Too few samples: 2 are x and 30 are not"),
        (["--subtype", "z"], "No selected sample has subtype = 'z'"),
        (["--subtype-column", "kind"], "no label 'kind'"),
        (["--steps", "shave"], "Did you mean 'shaving'"),
        (["--steps", "lefe"], "The step lefe needs --gene-sets"),
        (["--calls", "default"], "no subtypes analysis named 'default'"),
    ],
)
def test_bad_requests_are_named(small, refusal, arguments, message):
    assert message in refusal("regulators", small, "--subtype", "x", *arguments)


def test_a_draw_stands_in_for_too_many_samples(small, monkeypatch):
    monkeypatch.setattr(cohorts, "MAX_SAMPLES", 60)
    result = xl.regulators(small, name="drawn", steps="rules", **QUICK)
    assert result.frame("samples").groupby(["study", "in_subtype"]).size().tolist() == [19, 10, 19, 10]
    assert result.frame("rules").iloc[0][["covered", "correct"]].tolist() == [20, 20]
    monkeypatch.setattr(cohorts, "MAX_SAMPLES", 15)
    result = xl.regulators(small, name="fewer studies", steps="rules", **QUICK)
    assert result.frame("samples").groupby(["study", "in_subtype"]).size().tolist() == [8, 6]


def test_real_apocrine_tumours_are_compared_on_many_genes():
    result = xl.regulators(real_lake(), name="wide", subtype="apocrine", steps="rules", rounds=1, rule_bootstraps=1)
    assert result.facts["genes"] > 10_000
    status = result.frame("samples").merge(select_samples(result.snapshot)).query("in_subtype")
    assert status.er.dropna().eq(0).mean() > 0.8  # the classifier never sees ER status


def test_real_labelled_apocrine_tumours():
    given = {"network": shared("networks/trrust.tsv.gz"), "call_unlabelled": False}
    result = xl.regulators(real_lake(), name="apocrine", subtype="apocrine", rounds=2, bayes_bootstraps=200, **given)
    assert {"AR", "ERBB2", "ESR1"} <= set(result.frame("rule_edges").query("round == 1").gene_a)
    high = result.frame("selection").query("selected and tau > 0").cluster
    assert {"AR", "CLCA2"} <= set(result.frame("cluster_genes").merge(high).query("sign > 0").gene)
    assert result.frame("edges").shown.any()
