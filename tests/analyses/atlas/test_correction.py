"""Batch effects, gaps and tissue calls, on planted truth and on the real studies."""

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.atlas import reference
from exprlake.analyses.atlas.stored import scores_of
from tests.builders import fill
from tests.shared_data import real_lake, shared

TISSUES = ["breast", "colon", "kidney", "lung", "skin"]


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """Each tissue on three platforms, whose effects are thrice its own. The third lacks half of the genes."""
    generator = np.random.default_rng(0)
    levels = generator.uniform(5, 11, 900)
    platforms = generator.normal(0, 1.5, (3, 900))
    markers = 2.0 * (generator.random((5, 900)) < 0.07)
    samples = pd.DataFrame(
        [
            (f"{tissue}{p}", f"{tissue}{p}-{i}", tissue, f"P{p}")
            for tissue in TISSUES
            for p in range(3)
            for i in range(9)
        ],
        columns=["study", "sample", "tissue", "platform"],
    )
    number = np.arange(len(samples))
    values = (
        levels + markers[number // 27] + platforms[number // 9 % 3] + generator.normal(0, 0.15, (15, 900))[number // 9]
    )
    values += generator.normal(0, 0.5, values.shape)
    values[np.ix_(samples.platform == "P2", np.arange(900) % 2 == 0)] = np.nan
    frame = pd.DataFrame(values.round(3), samples["sample"], [f"G{i:03}" for i in range(900)])
    return fill(xl.Lake(tmp_path_factory.mktemp("mixed") / "lake"), samples, frame.T)


def shares(result, label, components=3):
    return result.frame("annotations").query("annotation == @label and component <= @components").share


def test_components_follow_tissue_and_not_platform(mixed):
    plain = xl.atlas(mixed, name="plain", correct=False, keep_repeats=True)
    corrected = xl.atlas(mixed, keep_repeats=True)
    assert shares(plain, "platform", 1).min() > 0.95
    assert shares(corrected, "platform").max() < 0.05
    assert shares(corrected, "tissue").min() > 0.9
    assert corrected.facts["studies_used"] == 15
    assert corrected.facts["features"] == 900
    assert corrected.facts["missing"] == 45 * 450
    assert corrected.facts["accuracy"] == 1


def test_a_new_study_gets_its_tissue_and_a_new_tissue_is_far(mixed, caplog):
    xl.atlas(mixed, name="part", where="tissue <> 'skin' and study <> 'lung2'", keep_repeats=True)
    placed = xl.project(mixed, name="part")
    lung = placed[placed.study == "lung2"]
    skin = placed[placed.study != "lung2"]
    assert (lung.predicted_tissue == "lung").all()
    assert lung.far.mean() < 0.2
    assert skin.far.all()
    assert lung.confidence.min() > max(0.9, skin.confidence.max())
    assert "Most samples of skin0, skin1, skin2 are far" in caplog.text


def test_validation_is_at_chance_when_labels_mean_nothing(lake):
    generator = np.random.default_rng(0)
    number = np.arange(40 * 4)
    samples = pd.DataFrame({"study": number // 4, "sample": number, "tissue": number // 4 % 4}).map("N{:03}".format)
    values = generator.normal(8, 1, (40, 500))[number // 4] + generator.normal(0, 0.5, (160, 500))
    values[np.repeat(generator.random((40, 500)) < 0.3, 4, axis=0)] = np.nan
    fill(lake, samples, pd.DataFrame(values.round(3), samples["sample"]).add_prefix("G").T)
    facts = xl.atlas(lake, keep_repeats=True).facts
    assert facts["accuracy"] < 0.45
    assert facts["far_if_known"] > 0.75


def test_without_replicates_nothing_is_learnt_and_the_run_says_so(mixed):
    result = xl.atlas(mixed, name="lone", where="study in ('lung0', 'skin1', 'colon0')", keep_repeats=True)
    assert result.facts["directions"] == 0
    assert "accuracy" not in result.facts
    assert any("No batch effect could be learnt" in note for note in result.notes)
    assert xl.project(mixed, name="lone").confidence.isna().all()


def test_a_large_compendium_learns_from_two_studies_of_each_kind_in_turn(mixed, monkeypatch):
    monkeypatch.setattr(reference, "MAX_PROFILES", 10)
    result = xl.atlas(mixed, name="few", keep_repeats=True)
    assert result.frame("profiles").tissue.value_counts().to_dict() == dict.fromkeys(TISSUES, 2)
    assert len(scores_of(result).dropna()) == 135


def test_real_components_follow_tissue_and_unseen_studies_get_theirs():
    lake = real_lake()
    result = xl.atlas(lake, name="real atlas")
    assert result.facts["studies_used"] >= 40
    assert result.facts["features"] > 12_000
    assert result.facts["accuracy"] >= 0.8
    assert shares(result, "platform").max() < 0.35

    files = [shared(f"more/{name}.tsv.gz") for name in ("GSE16125", "Eikrem2016")]
    for file, scale, tissue in zip(files, ("log2", "counts"), ("colon", "kidney"), strict=True):
        placed = xl.project(lake, name="real atlas", files=file, scale=scale)
        assert (placed.predicted_tissue == tissue).mean() > 0.9
        assert placed.far.mean() < 0.3
    salivary = xl.project(lake, name="real atlas", files=shared("more/GSE138581.tsv.gz"), scale="counts")
    assert salivary.far.mean() > 0.5
