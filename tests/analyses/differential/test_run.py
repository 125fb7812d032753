import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.differential import sample_level
from exprlake.compendium.reader import Reader
from tests.builders import files_of, fill
from tests.oracles import lmertest


@pytest.fixture(scope="module")
def result(demo_lake, demo_data):
    sets = {"gene_sets": demo_data / "pathways.gmt", "known_genes": demo_data / "known_genes.gmt"}
    return xl.differential(demo_lake, name="planted", variances=True, **sets)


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

    sets = result.frame("gene_sets").query("q_value <= 0.01").set_index("gene_set").direction
    assert (sets["CELL_CYCLE"], sets["DIFFERENTIATION"]) == ("up", "down")
    assert not sets.index.str.startswith("DECOY").any()
    overlaps = result.frame("enrichment").query("gene_list == 'all' and direction == 'over' and q_value < 1e-4")
    assert set(overlaps.gene_set) == {"KNOWN_CANCER_GENES"}


def test_the_papers_overlap_test_takes_gene_sets_on_request(demo_lake, demo_data):
    result = xl.differential(demo_lake, name="overlap", gene_sets=demo_data / "pathways.gmt", set_test="overlap")
    best = result.frame("enrichment").query("gene_list == 'all' and direction == 'over' and q_value < 1e-4")
    assert {"CELL_CYCLE", "DIFFERENTIATION"} <= set(best.gene_set)
    assert result.frame("gene_sets").empty


def test_significant_is_the_q_value_and_the_ranking_follows_it(result):
    effects = result.frame("effects").query("status == 'ok'")
    assert effects.significant.equals(effects.q_value <= 0.01)
    assert effects.q_value.is_monotonic_increasing
    assert effects["rank"].tolist() == list(range(1, len(effects) + 1))
    assert (effects.leave_one_out_q >= effects.q_value).all()


def test_variances_recover_what_was_planted(result, simulated):
    variances = result.frame("variances").set_index("feature").loc[simulated.truth.unplanted]
    means = variances.groupby("term").variance.mean()
    assert means["tissue:disease"] == pytest.approx(0.2**2 / 2, rel=0.2)
    assert means["effect between tissues"] == pytest.approx(0.2**2, rel=0.25)
    assert means["effect between studies"] == pytest.approx(0.12**2, rel=0.25)


def test_every_figure_draws(result):
    assert all(draw().data for draw in vars(result.figures).values())
    assert "TOP2A" in result.figures.profile("top2a").layout.title.text


@pytest.mark.parametrize(("df", "constant"), [(None, "not_estimable"), ("satterthwaite", "constant")])
def test_untestable_features_keep_their_row_and_are_not_ranked(small, df, constant):
    effects = xl.differential(small, df=df).frame("effects").set_index("feature")
    assert effects.status[["G0", "G1"]].tolist() == ["too_few_tissues", constant]
    assert effects.loc[["G0", "G1"], ["p_value", "q_value", "permutation_p", "rank"]].isna().all(axis=None)
    assert effects.tissues["G0"] == 1


@pytest.mark.parametrize("settings", [{"df": "satterthwaite"}, {"preset": "paper"}])
def test_the_sample_level_model_does_not_depend_on_tiles(small, monkeypatch, settings):
    whole = xl.differential(small, permutations=150, **settings)
    monkeypatch.setattr(Reader, "feature_tiles", lambda _: [slice(0, 2), slice(2, 23), slice(23, 40)])
    monkeypatch.setattr(sample_level, "CROSS_VALUES", 1)
    split = xl.differential(small, permutations=150, force=True, **settings)
    pd.testing.assert_frame_equal(whole.frame("effects"), split.frame("effects"))
    scheme = "shuffles of labels within tissues" if "preset" in settings else "sign flips of whole tissues"
    assert whole.facts["test"] == scheme


def test_satterthwaites_test_makes_the_stage_larger(small, stage_sizes):
    xl.differential(small, df="residual", permutations=0, force=True)
    label = next(label for label in stage_sizes if label.startswith("Fitting 40 "))
    without = stage_sizes[label]
    xl.differential(small, df="satterthwaite", permutations=0, force=True)
    assert stage_sizes[label] > 2 * without


def test_satterthwaites_test_gives_lmertests_row(lake):
    samples, values, _ = lmertest.zero_variances()
    fill(lake, samples, values.set_axis(samples["sample"]).T.rename("G{:03}".format))
    ours = xl.differential(lake, df="satterthwaite", permutations=0).frame("effects").sort_values("feature")
    theirs = lmertest.answers("zero_variances")
    same = (theirs.reml.to_numpy() - ours.reml.to_numpy()) < 1e-3
    assert same.mean() > 0.95
    for column, tolerance in {"estimate": 1e-3, "std_error": 1e-3, "df": 2e-2}.items():
        np.testing.assert_allclose(ours[column][same], theirs[column][same], rtol=tolerance, atol=1e-4)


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
    assert set(result.frame("roles").dropna(subset="role")["sample"]) == set(samples["sample"][~is_treated])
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
    by_samples = xl.differential(small, where="tissue = 'skin'", df="satterthwaite")
    assert by_samples.facts["test"] == "sign flips of whole studies"
    assert by_samples.facts["formula"] == "y ~ disease + (1|study) + (1|study:disease)"
    assert "test" not in xl.differential(small, where="study = 'skin0'").facts
    one_study = xl.differential(small, where="study = 'skin0'", min_group=3, permutations=50)
    assert one_study.facts["test"] == "shuffles of labels"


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
