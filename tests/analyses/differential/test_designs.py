"""One study against limma, and the designs that must be modelled or refused."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import exprlake as xl
from exprlake.analyses.differential import pages, study_effects
from exprlake.cli import main
from exprlake.demo.designs import negative_binomial_counts
from tests.builders import fill
from tests.oracles import limma


def sheet(count, **labels):
    number = np.arange(count)
    defaults = {"study": "A", "sample": [f"S{n:03}" for n in number], "tissue": "lung"}
    return pd.DataFrame(defaults | {"disease": np.where(number % 2, "cancer", "normal")} | labels)


def noise(samples, by=None, features=400, seed=0, sd=0.6):
    """Samples by features, with an effect of each level of ``by`` that differs by feature."""
    generator = np.random.default_rng(seed)
    values = generator.uniform(6, 10, features) + generator.normal(0, 0.4, (len(samples), features))
    if by:
        level = samples[by].factorize()[0]
        values += generator.normal(0, sd, (level.max() + 1, features))[level]
    return values


def ingest(lake, samples, values_sg, scale="log2"):
    names = [f"G{n:04}" for n in range(values_sg.shape[1])]
    return fill(lake, samples, pd.DataFrame(values_sg.T.round(3), names, samples["sample"]), scale)


def with_effects(samples, values, size=1.5, count=40):
    signs = np.where(np.arange(count) % 2, 1, -1)
    values[(samples.disease == "cancer").to_numpy(), :count] += size * signs
    return values


def by_feature(result):
    return result.frame("effects").sort_values("feature", ignore_index=True)


@pytest.mark.parametrize("case", limma.CASES)
def test_one_study_agrees_with_limma(lake, case):
    samples, values, formula = limma.CASES[case]()
    fill(lake, samples, values, "counts" if "counts" in case else "log2")
    result = xl.differential(lake, formula="disease + age" if "age" in formula else None)
    ours, theirs = by_feature(result).query("status == 'ok'"), limma.answers()[case]

    assert ours.feature.tolist() == theirs["feature"]
    assert_allclose(ours.estimate, theirs["estimate"], atol=1e-4)
    assert_allclose(ours.estimate / ours.std_error, theirs["t"], rtol=1e-3, atol=1e-3)
    assert_allclose(ours.p_value, theirs["p_value"], rtol=1e-2)


def test_a_study_too_large_to_hold_gives_the_same_effects(lake, monkeypatch):
    samples = sheet(12, patient=[*np.arange(8) // 2, *range(10, 14)])
    ingest(lake, samples, negative_binomial_counts(np.arange(12) % 2, np.zeros(2500), 0), "counts")
    whole = xl.differential(lake).frame("effects")
    monkeypatch.setattr(study_effects, "TILE_VALUES", 1)
    monkeypatch.setattr(study_effects, "MAX_HELD_VALUES", 1)
    tiled = xl.differential(lake, keep_shifts=True).frame("effects")
    assert_allclose(tiled.sort_values("feature").p_value, whole.sort_values("feature").p_value, rtol=1e-3)


@pytest.mark.parametrize("df", [None, "satterthwaite"])
@pytest.mark.parametrize("studies", ["AB", "ABAC"])
def test_disease_confounded_with_study_stops_the_run(lake, studies, df):
    samples = sheet(48, study=list(studies) * (48 // len(studies)))
    ingest(lake, samples, noise(samples, "study"))
    with pytest.raises(xl.InputError, match="disease is confounded with study"):
        xl.differential(lake, df=df)


def test_disease_confounded_with_batch_stops_the_run_or_costs_that_study(lake):
    samples = sheet(60, study=np.repeat(list("ABC"), 20), batch=["x", "y"] * 10 + [None] * 40)
    ingest(lake, samples, noise(samples, "batch"))
    with pytest.raises(xl.InputError, match="in A, disease is confounded with batch"):
        xl.differential(lake, where="study = 'A'")
    assert xl.differential(lake, where="study = 'A'", blocks="none").frame("effects").significant.sum() > 100

    result = xl.differential(lake)
    assert set(result.frame("roles").query("study == 'A'").reason) == {
        "of a study in which disease is confounded with batch"
    }
    assert set(result.frame("studies").study) == {"B", "C"}
    assert not result.frame("effects").significant.any()


@pytest.mark.parametrize(
    ("column", "levels", "model"),
    [
        ("patient", np.arange(40) % 10, "replicates of a patient averaged"),
        ("batch", np.arange(40) % 8, "each batch as one replicate"),
        ("batch", np.where(np.arange(40) < 8, np.arange(40) // 4, np.arange(40) % 2), "adjusted for batch"),
        ("patient", np.arange(40) // 2, "paired"),
        ("patient", np.arange(40) // 4, "paired, replicates of a patient averaged"),
        ("patient", np.where(np.arange(40) < 24, np.arange(40) // 2, np.arange(40)), "partly paired"),
    ],
)
def test_patients_and_batches_are_modelled_without_being_asked(lake, column, levels, model):
    samples = sheet(40, **{column: levels})
    values = with_effects(samples, noise(samples, column, features=2000), size=3)
    result = xl.differential(ingest(lake, samples, values))
    effects = by_feature(result)

    assert result.frame("agreement").model.tolist() == [model]
    assert effects.significant[:40].mean() > 0.9
    assert effects.significant[40:].sum() <= 3
    assert np.mean(effects.p_value[40:] < 0.05) == pytest.approx(0.05, abs=0.02)


def test_a_formulas_own_groupings_are_modelled_in_each_study(lake):
    samples = sheet(40, litter=np.arange(40) % 8, patient=np.arange(40) // 2)
    ingest(lake, samples, noise(samples, "litter"))
    result = xl.differential(lake, formula="disease + (1|litter)")
    assert not result.frame("effects").significant.any()
    assert result.frame("variances").query("term == 'litter'").variance.mean() == pytest.approx(0.36, rel=0.2)
    as_term = xl.differential(lake, formula="~ patient + disease", blocks="none").frame("effects")
    pd.testing.assert_frame_equal(as_term, xl.differential(lake).frame("effects"))


def test_two_against_two_is_tested_and_one_against_one_is_refused(lake):
    samples = sheet(4)
    ingest(lake, samples, with_effects(samples, noise(samples), size=4))
    assert by_feature(xl.differential(lake)).significant[:40].all()
    with pytest.raises(xl.InputError, match="disease has no replicates"):
        xl.differential(lake, where="sample < 'S002'", min_group=1)


def test_a_slope_is_pooled_over_studies_whose_slopes_differ(lake):
    samples = sheet(160, study=np.repeat(list("ABCD"), 40), grade=np.arange(160) % 3 + 1)
    slopes = np.random.default_rng(1).normal(0, 0.15, (4, 2000))
    slopes[:, :100] += np.where(np.arange(100) % 2, 0.6, -0.6)
    values = noise(samples, features=2000) + slopes[np.arange(160) // 40] * samples.grade.to_numpy()[:, None]
    result = xl.differential(ingest(lake, samples, values), contrast="grade")
    effects = by_feature(result)
    assert effects.estimate[:100].abs().mean() == pytest.approx(0.6, abs=0.03)
    assert effects.significant[:100].mean() > 0.9
    assert effects.significant[100:].sum() <= 4
    assert result.frame("studies").control_mean.isna().all()


def test_a_case_is_compared_with_the_rest_or_with_one_of_several_levels(lake):
    samples = sheet(30, kind=list("abc") * 10)
    values = noise(samples)
    values[:, 0] += np.tile([2, 1, -1], 10)
    ingest(lake, samples, values)
    for settings, expected in [({}, 2), ({"control": "b"}, 1), ({"control": "c", "other_levels": True}, 3)]:
        for df in (None, "residual"):
            result = xl.differential(lake, contrast="kind", case="a", df=df, permutations=0, **settings)
            assert by_feature(result).estimate[0] == pytest.approx(expected, abs=0.4)
    assert "(10 with kind = a, 10 with kind = c, 10 b)" in " ".join(result.summary)


@pytest.fixture
def five_studies(lake):
    samples = sheet(100, study=np.repeat(list("ABCDE"), 20), tissue=np.repeat(["lung", "skin"], [60, 40]))
    samples["age"] = np.random.default_rng(0).integers(30, 80, 100)
    return samples, with_effects(samples, noise(samples, "study"))


def test_swapped_labels_and_sides_normalised_apart_are_caught(lake, five_studies):
    samples, values = five_studies
    values[((samples.study == "B") & (samples.disease == "cancer")).to_numpy()] += 1
    samples.loc[samples.study == "A", "disease"] = ["cancer", "normal"] * 10
    result = xl.differential(ingest(lake, samples, values))
    agreement = result.frame("agreement").set_index("study")

    assert agreement.index[agreement.opposed].tolist() == ["A"]
    assert agreement.index[agreement.centred].tolist() == ["B"]
    assert agreement["shift"]["B"] == pytest.approx(1, abs=0.05)
    assert abs(result.frame("studies").query("study == 'B'").estimate.median()) < 0.05
    assert "swapped labels: the effects of A" in " ".join(result.summary)
    kept = xl.differential(lake, keep_shifts=True).frame("studies")
    assert kept.query("study == 'B'").estimate.median() == pytest.approx(1, abs=0.05)


def test_each_study_and_tissue_shows_its_own_data(lake, five_studies):
    samples, values = five_studies
    values[((samples.tissue == "skin") & (samples.disease == "cancer")).to_numpy(), 1] -= 2.5
    result = xl.differential(ingest(lake, samples, values))
    studies = result.frame("studies").query("feature == 'G0001'").set_index("study")
    means = samples.assign(y=values[:, 1]).pivot_table("y", "study", "disease")

    assert_allclose(studies[["case_mean", "control_mean"]], means[["cancer", "normal"]], atol=1e-3)
    assert_allclose(studies.estimate, means.cancer - means.normal, atol=1e-3)
    assert set(studies.cases) == set(studies.controls) == {10}
    tissues = result.frame("tissues").query("feature == 'G0001'").set_index("tissue")
    assert tissues.estimate.to_dict() == pytest.approx({"lung": 1.5, "skin": -1}, abs=0.3)
    assert tissues.studies.to_dict() == {"lung": 3, "skin": 2}
    assert by_feature(result).i2[1] > 0.9


def test_a_study_that_shares_no_feature_is_left_out(lake, five_studies):
    samples, values = five_studies
    is_last = (samples.study == "E").to_numpy()[:, None]
    ingest(lake, samples, np.hstack([np.where(is_last, np.nan, values), np.where(is_last, values, np.nan)]))
    assert xl.differential(lake).facts["studies_used"] == 4
    with pytest.raises(xl.InputError, match="no feature has the name of one in another study"):
        xl.differential(lake, where="tissue = 'skin'")


def test_a_new_study_costs_one_fit_and_gives_the_result_of_a_fresh_run(lake, five_studies, tmp_path, monkeypatch):
    samples, values = five_studies
    first = xl.differential(ingest(lake, samples[:80], values[:80]), formula="disease + age")
    fitted, fit = [], study_effects.StudyFitter.__call__
    monkeypatch.setattr(
        study_effects.StudyFitter, "__call__", lambda self, view, x: fitted.append(view.study) or fit(self, view, x)
    )
    second = xl.differential(ingest(lake, samples[80:], values[80:]), formula="disease + age")
    assert fitted == ["E"]
    assert set(first.facts["study_files"].values()) < set(second.facts["study_files"].values())

    main(["vacuum", "--lake", lake.storage.uri, "--keep-days", "0"])
    fresh = xl.differential(
        ingest(xl.Lake(tmp_path / "fresh", master="none"), samples, values), formula="disease + age"
    )
    for table in ("effects", "studies"):
        pd.testing.assert_frame_equal(lake.result("differential").frame(table), fresh.frame(table))


def test_running_again_repairs_a_damaged_table_of_studies(lake, five_studies):
    expected = xl.differential(ingest(lake, *five_studies)).frame("studies")
    path = Path(lake.storage.url(lake.snapshot().files("differential_studies")[0].path))
    content = bytearray(path.read_bytes())
    content[1000] ^= 1
    path.write_bytes(content)
    with pytest.raises(xl.InputError, match="Run the analysis again"):
        lake.result("differential").frame("studies")
    pd.testing.assert_frame_equal(xl.differential(lake, force=True).frame("studies"), expected)


def test_methods_follow_what_was_done(lake, five_studies):
    ingest(lake, *five_studies)

    def methods(**settings):
        return pages.methods(xl.differential(lake, **settings))

    default = methods()
    assert "100 samples (50 cancer, 50 normal) of 2 tissues, from 5 studies" in default
    assert "random effects of studies and tissues" in default
    assert "1 sign flips of whole tissues" in default
    assert "mixed model" not in default
    one = methods(where="study = 'A'", formula="disease + age", fdr=0.1)
    assert "20 samples (10 cancer, 10 normal) of lung, from 1 study" in one
    assert "adjusted for age" in one
    assert "Benjamini-Hochberg false discovery rate of 0.1" in one
    assert not {"DerSimonian", "permutation"} & set(one.split())
    paper = methods(preset="paper", permutations=20)
    assert "residual degrees of freedom" in paper
    assert "on the permutation p-values" in paper


@pytest.mark.parametrize("df", [None, "satterthwaite"])
def test_counts_with_unequal_depth_and_composition_give_only_the_true_genes(lake, df):
    samples = sheet(16, patient=np.arange(16) // 2)
    counts = negative_binomial_counts(np.arange(16) % 2, np.zeros(4000), 0)
    counts[:, :3] = 2000
    counts[1::2, :3] = counts[1::2].sum(axis=1, keepdims=True) // 4
    ingest(lake, samples, counts, "counts")
    result = xl.differential(lake, df=df, formula="disease + (1|patient)" if df else None, permutations=0)
    effects = by_feature(result)

    assert effects.feature[effects.significant].tolist() == ["G0000", "G0001", "G0002"]
    assert np.mean(effects.p_value[3:].dropna() < 0.05) == pytest.approx(0.05, abs=0.02)
    assert (effects.status[counts.max(axis=0) < 5] != "ok").all()
    assert "voom" in pages.methods(result)


def test_the_mixed_model_moderates_counts_as_limma_does_and_leaves_arrays_alone(lake):
    samples, counts, _ = limma.CASES["counts"]()
    fill(lake, samples, counts, "counts")
    result = xl.differential(lake, formula="disease", df="satterthwaite", permutations=0)
    ours = by_feature(result).query("status == 'ok'")
    theirs = limma.answers()["counts"]
    # This model keeps the stored TMM factors, where limma's follow its filter. Unmoderated errors are up to 80% off.
    assert_allclose(ours.std_error, np.divide(theirs["estimate"], theirs["t"]), rtol=0.07)
    assert "moderated" in pages.methods(result)

    arrays = sheet(8, study="arrays")
    ingest(lake, arrays, noise(arrays))
    result = xl.differential(lake, where="study = 'arrays'", formula="disease", df="satterthwaite", permutations=0)
    assert_allclose(result.frame("effects").df, 6)
    assert "moderated" not in pages.methods(result)


def test_one_studys_labels_are_shuffled_within_its_pairs(lake):
    samples = sheet(12, patient=np.arange(12) // 2)
    ingest(lake, samples, with_effects(samples, noise(samples, "patient", sd=3), size=3))
    effects = by_feature(xl.differential(lake, permutations=400))
    # Six pairs have 32 relabellings and their mirror images.
    assert 1 / 64 < effects.permutation_p[:40].median() < 1 / 16
    assert np.mean(effects.permutation_p[40:] <= 0.25) == pytest.approx(0.24, abs=0.07)
