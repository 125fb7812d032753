import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.differential import fitting
from exprlake.compendium.reader import Reader
from exprlake.demo.designs import mixed_features
from tests.builders import files_of, fill
from tests.oracles import lmertest
from tests.shared_data import ONE_COLOUR, real_features, real_lake, shared


@pytest.fixture(scope="module")
def result(demo_lake, demo_data):
    sets = {"gene_sets": demo_data / "pathways.gmt", "known_genes": demo_data / "known_genes.gmt"}
    return xl.differential(demo_lake, name="planted", **sets)


@pytest.fixture
def small(lake):
    samples = lmertest.few_tissues()
    samples["study"] = samples.tissue.str[:4] + (samples.study.factorize()[0] % 3).astype(str)
    values = lmertest.features(samples, 40, 0).set_axis(samples["sample"]).T.rename("G{}".format)
    values.loc["G0", (samples.tissue != "skin").to_numpy()] = np.nan
    values.loc["G1"] = 7.0
    return fill(lake, samples, values)


def test_planted_genes_and_sets_are_found(result, simulated):
    truth, genes = simulated.truth, result.frame("genes").set_index("gene")
    planted = pd.Series(truth.effects, truth.genes)[truth.effects != 0]
    assert planted.index.isin(genes.index).mean() > 0.95
    assert genes.index.isin(truth.unplanted).mean() < 0.03
    assert (genes.estimate - planted).abs().max() < 0.35
    assert (genes.known["TOP2A"], genes.known[planted.index[0]]) == (True, False)
    best = result.frame("enrichment").query("gene_list == 'all' and direction == 'over' and q_value < 1e-4")
    assert {"CELL_CYCLE", "DIFFERENTIATION", "KNOWN_CANCER_GENES"} <= set(best.gene_set)
    assert not best.gene_set.str.startswith("DECOY").any()


def test_variances_and_tissue_effects_recover_what_was_planted(result, simulated):
    variances = result.frame("variances").set_index("feature").loc[simulated.truth.unplanted]
    assert variances.groupby("term").variance.mean()["tissue:disease"] == pytest.approx(0.2**2 / 2, rel=0.2)
    by_tissue = result.frame("tissues").groupby("feature").estimate.mean()
    assert (by_tissue - result.frame("effects").set_index("feature").estimate).abs().max() < 0.1


def test_every_figure_draws(result):
    assert all(draw().data for draw in vars(result.figures).values())
    assert "TOP2A" in result.figures.profile("top2a").layout.title.text


def test_untestable_features_keep_their_row_and_are_not_ranked(small):
    effects = xl.differential(small).frame("effects").set_index("feature")
    assert effects.status[["G0", "G1"]].tolist() == ["too_few_tissues", "constant"]
    assert effects.loc[["G0", "G1"], ["p_value", "q_value", "permutation_p", "rank"]].isna().all(axis=None)
    assert (effects.tissues["G0"], effects.samples["G0"]) == (1, 209)


@pytest.mark.parametrize("preset", [None, "paper"])
def test_results_do_not_depend_on_tiles(small, monkeypatch, preset):
    whole = xl.differential(small, preset=preset, permutations=150)
    monkeypatch.setattr(Reader, "feature_tiles", lambda _: [slice(0, 2), slice(2, 23), slice(23, 40)])
    monkeypatch.setattr(fitting, "CROSS_VALUES", 1)
    split = xl.differential(small, preset=preset, permutations=150, force=True)
    pd.testing.assert_frame_equal(whole.frame("effects"), split.frame("effects"))
    assert whole.facts["test"] == ("shuffles of labels within tissues" if preset else "sign flips of whole tissues")


@pytest.mark.parametrize(("untreated", "treated"), [("No", "cisplatin"), ("untreated", "yes"), (0, 1), (False, True)])
def test_samples_marked_as_treated_are_left_out_unless_treatment_is_the_question(lake, untreated, treated):
    number = np.arange(60)
    marks, is_cancer = np.array([untreated, None, treated], object)[number % 3], number % 2 == 0
    labels = {"study": "A", "sample": [f"S{i}" for i in number], "treated": marks}
    samples = pd.DataFrame(labels | {"disease": np.where(is_cancer, "cancer", "normal")})
    is_treated = number % 3 == 2
    values = np.random.default_rng(0).normal(8, 0.1, (12, 60)) + is_cancer + 3 * (is_cancer & is_treated)
    fill(lake, samples, pd.DataFrame(values.round(3), [f"G{i}" for i in range(12)], samples["sample"]))

    result = xl.differential(lake, permutations=0)
    assert set(result.frame("samples")["sample"]) == set(samples["sample"][~is_treated])
    assert "Left out 20 samples marked as treated." in result.notes
    assert result.frame("effects").estimate.mean() == pytest.approx(1, abs=0.05)
    everyone = xl.differential(lake, permutations=0, skip_materials="cell line")
    assert everyone.frame("effects").estimate.mean() == pytest.approx(2, abs=0.05)
    levels = {"case": str(treated), "control": str(untreated)} if isinstance(treated, str | bool) else {}
    treatment = xl.differential(lake, permutations=0, contrast="treated", **levels)
    assert treatment.frame("effects").estimate.mean() == pytest.approx(1.5, abs=0.05)


def test_the_permutation_unit_follows_the_design(small):
    one_tissue = xl.differential(small, where="tissue = 'skin'")
    assert one_tissue.facts["test"] == "sign flips of whole studies"
    assert one_tissue.facts["formula"] == "y ~ disease + (1|study) + (1|study:disease)"
    one_study = xl.differential(small, where="study = 'skin0'", min_group=3, permutations=50)
    assert one_study.facts["test"] == "shuffles of samples"


def test_running_twice_changes_nothing(small):
    first, before = xl.differential(small), files_of(small)
    assert xl.differential(small).run.run == first.run.run
    assert files_of(small) == before
    assert xl.differential(small, seed=1).run.run == first.run.run + 1


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "(tissue = 'skin') = (disease = 'cancer')"], "disease is confounded with tissue"),
        (["--where", "tissue = 'moon'"], "selection is empty"),
        (["--min-group", "500"], "No tissue has 500 samples on each side"),
        (["--formula", "disease + tisue"], "Did you mean 'tissue'"),
        (["--case", "tumour"], "No selected sample has disease = 'tumour'"),
    ],
)
def test_bad_input_leaves_the_analysis_as_it_was(small, refusal, options, cause):
    xl.differential(small)
    assert cause in refusal("differential", small, *options)


def test_real_cancer_genes():
    result = xl.differential(real_lake(), where=ONE_COLOUR, gene_sets=shared("genesets/hallmark.v7.0.gmt"), name="real")
    effects, samples = result.frame("effects").set_index("feature"), result.frame("samples")
    lmertest_gives = {"TOP2A": 1.73, "CDC20": 1.59, "MMP9": 1.85, "UBE2C": 1.93, "ADH1B": -2.88, "TGFBR3": -1.39}
    assert (samples.tissue.nunique(), samples.study.nunique(), len(samples)) == (10, 32, 2655)
    assert effects.estimate[list(lmertest_gives)].to_dict() == pytest.approx(lmertest_gives, abs=0.01)
    assert effects.p_value["ACTB"] > 0.5
    assert "not_converged" not in set(effects.status)
    assert set(result.frame("enrichment").gene_set[:2]) == {"HALLMARK_G2M_CHECKPOINT", "HALLMARK_E2F_TARGETS"}


def test_calls_hold_their_false_discovery_rate_when_features_have_few_tissues(lake):
    samples, gaps = real_features()
    planted = np.arange(6000) < 300
    values = mixed_features(samples, planted * 1.0, seed=0)
    values[np.tile(gaps.isna(), 10)] = np.nan
    samples = samples.assign(sample=samples.study + samples["sample"])
    fill(lake, samples, pd.DataFrame(values.T.round(3), [f"G{i:04}" for i in range(6000)], samples["sample"]))
    effects = xl.differential(lake, permutations=0).frame("effects").sort_values("feature")
    assert (~planted[effects.q_value <= 0.01]).mean() > 0.08
    assert (~planted[effects.significant]).mean() < 0.03
    assert effects.significant[planted].sum() > 0.8 * (effects.q_value[planted] <= 0.01).sum()


def test_real_probesets_and_pairs():
    u133 = "platform in ('GPL96', 'GPL97', 'GPL570', 'GPL571') and study not in ('GSE16873', 'GSE42568', 'GSE5287')"
    probes = xl.differential(real_lake(), where=u133, min_group=8, name="u133", permutations=0)
    assert probes.facts["level"] == "probe"
    top2a = probes.frame("effects").set_index("feature").loc["201292_at"]
    assert (top2a.gene, top2a.estimate > 1, top2a.p_value < 0.05) == ("TOP2A", True, True)

    formula = "y ~ disease + (1|study) + (1|study:disease) + (1|patient)"
    paired = xl.differential(real_lake(), where="study like 'TCGA%'", formula=formula, name="paired")
    assert paired.facts["formula"] == formula
    assert paired.frame("variances").query("term == 'patient'").variance.median() > 0.01
