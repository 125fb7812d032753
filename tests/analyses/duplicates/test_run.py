"""Repeated specimens: found by the ``duplicates`` job, and counted once by every other."""

import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.context import query_context
from exprlake.analyses.settings import AnalysisSettings
from exprlake.compendium.specimens import search
from exprlake.stats import specimens
from tests.builders import fill, matrix
from tests.shared_data import real_lake

LEVELS_G = np.linspace(-3, 3, 600)


def study(samples, seed, prefix="S", genes=600):
    """Values whose genes have levels of their own, as real ones do."""
    return matrix(genes, [f"{prefix}{number}" for number in range(samples)], seed).add(2 * LEVELS_G[:genes], axis=0)


def named_pairs(lake, **settings):
    return xl.duplicates(lake, **settings).frame("pairs")[["sample_a", "sample_b", "kind"]].to_numpy().tolist()


@pytest.fixture
def three_kinds(lake):
    values, noise = matrix(600, 60), matrix(600, 3, seed=1).to_numpy() - 8
    values.iloc[:, 40:] += LEVELS_G[:, None]
    values["S25"], values["S7"] = values["S3"], values["S5"] + 0.1 * noise[:, 0]
    values["S45"] = values["S9"] + LEVELS_G + 0.4 * noise[:, 1]
    samples = pd.DataFrame({"study": np.repeat(["GSE10", "GSE9", "GSE11"], 20), "sample": values.columns})
    fill(lake, samples.assign(disease=["cancer"] * 20 + ["normal"] * 20 + ["cancer"] * 20), values)
    return lake, values


@pytest.mark.parametrize("part", [2048, 10])
def test_each_kind_is_found_whatever_the_parts(three_kinds, monkeypatch, part):
    monkeypatch.setattr(search, "SAMPLES_PER_PART", part)
    lake, values = three_kinds
    assert named_pairs(lake) == [["S25", "S3", "identical"], ["S5", "S7", "near copy"], ["S9", "S45", "stands out"]]
    pairs = lake.result("duplicates").frame("pairs")
    assert pairs.conflicts.dropna().tolist() == ["disease"]
    own = values.iloc[:, : min(part, 20)]
    correlations = own.sub(own.mean(axis=1), axis=0).corr()
    assert pairs.correlation[1] == pytest.approx(correlations.loc["S5", "S7"], abs=1e-5)
    rival = correlations.loc[["S5", "S7"]].drop(columns=["S5", "S7"]).max(axis=None)
    assert pairs.runner_up[1] == pytest.approx(rival, abs=1e-5)


def test_a_stricter_rule_finds_fewer(three_kinds):
    assert [kind for *_, kind in named_pairs(three_kinds[0], min_lead=2)] == ["identical", "near copy"]


def test_every_job_counts_a_specimen_once_without_being_asked(three_kinds):
    lake, _ = three_kinds
    result = xl.atlas(lake)
    left_out = result.frame("roles").dropna(subset="reason").set_index("sample")["reason"]
    assert left_out.to_dict() == {
        "S3": "whose specimen is counted as: GSE9 S25",
        "S7": "whose specimen is counted as: GSE10 S5",
        "S45": "whose specimen is counted as: GSE10 S9",
    }
    assert len(lake.frame("specimen_pairs")) == 3
    assert xl.atlas(lake, keep_repeats=True).facts["samples_used"] == 60


def test_the_copy_that_has_the_needed_label_is_kept(three_kinds):
    lake, _ = three_kinds
    lake.ingest(samples=pd.DataFrame({"study": ["GSE11", "GSE10"], "sample": ["S45", "S1"], "grade": [1, 2]}))
    with query_context(lake, AnalysisSettings()) as context:
        assert set(context.select(None, needs=["grade"])["sample"]) == {"S1", "S45"}


def test_verdicts_stay_as_other_studies_arrive_and_only_those_are_searched(three_kinds, monkeypatch):
    lake, values = three_kinds
    before = xl.duplicates(lake).frame("pairs")
    small = values[["S30", "S31", "S32"]].add_prefix("copy of ")
    lake.ingest({"narrow": study(15, 5, "N", genes=200), "small": small, "other": study(30, 6, "O")}, scale="log2")
    sketched, sketch = [], search._sketch
    monkeypatch.setattr(search, "_sketch", lambda *given: sketched.append(given[1].study) or sketch(*given))
    after = xl.duplicates(lake).frame("pairs")
    pd.testing.assert_frame_equal(after[after.study_b != "small"].reset_index(drop=True), before)
    assert sorted(after[after.study_b == "small"].sample_a) == ["S30", "S31", "S32"]
    sketched.clear()
    lake.ingest({"last": study(12, 7, "L")}, scale="log2")
    xl.duplicates(lake)
    assert sketched == ["last"]


def test_a_replaced_study_loses_its_pairs(three_kinds):
    lake, _ = three_kinds
    xl.duplicates(lake)
    lake.ingest({"GSE11": study(20, 9, "T")}, scale="log2")
    assert [kind for *_, kind in named_pairs(lake)] == ["identical", "near copy"]


@pytest.mark.parametrize("noise", [0, 0.05])
def test_flat_samples_are_no_copies(lake, noise):
    studies = {"A": study(15, 1, "A"), "B": study(15, 2, "B")}
    for seed, values in enumerate(studies.values()):
        values.iloc[:, :2] = 7 + noise * np.random.default_rng(seed).normal(size=(600, 2))
        assert not specimens.unit_profiles(values.to_numpy(np.float32).T.copy())[:2].any()
    lake.ingest(studies, scale="log2")
    assert named_pairs(lake) == []


def test_replicates_by_design_all_count(lake):
    lines = study(10, 1)
    replicates = [(lines + 0.1 * (study(10, seed) - study(10, seed + 9))).add_suffix(f" {seed}") for seed in (2, 3)]
    lake.ingest({"panel": pd.concat(replicates, axis=1)}, scale="log2")
    pairs = xl.duplicates(lake).frame("pairs")
    assert len(pairs) == 10
    assert not pairs.counted_once.any()


def test_a_narrow_platform_is_matched_with_a_wide_one(lake):
    wide = matrix(6000, 30, seed=1)
    narrow = matrix(wide.index[::20], [f"N{number}" for number in range(25)], seed=2)
    narrow.iloc[:, :6] = wide.iloc[::20, :6].to_numpy() + 0.75 * (narrow.iloc[:, :6].to_numpy() - 8)
    lake.ingest({"a wide": wide, "b narrow": narrow}, scale="log2")
    assert sorted(named_pairs(lake)) == [[f"S{number}", f"N{number}", "stands out"] for number in range(6)]


def test_independent_samples_give_nothing(demo_lake):
    assert xl.duplicates(demo_lake, name="none").frame("pairs").empty


def test_real_cohorts_that_share_patients():
    pairs = xl.duplicates(real_lake(), name="all").frame("pairs")
    counts = pairs[pairs.counted_once].groupby(["study_a", "study_b"]).size()
    at_least = {
        ("NKI2002", "vantVeer2002"): 50,
        ("NCI60-GPL96", "NCI60-GPL570"): 47,
        ("GSE3167", "GSE5287"): 11,
        ("GSE16873", "GSE16873"): 1,
    }
    assert set(counts.index) == set(at_least)
    assert all(counts[studies] >= least for studies, least in at_least.items())
    assert ["GSM1045214", "GSM1045266"] in pairs[["sample_a", "sample_b"]].to_numpy().tolist()


def test_nearly_empty_samples_of_a_full_study_are_no_copies():
    values_sg = matrix(200, 12).to_numpy(np.float32).T.copy()
    values_sg[:2, 1:], values_sg[:2, 0] = np.nan, 7
    assert not specimens.unit_profiles(values_sg)[:2].any()
    assert not search._digests(values_sg, "list")[:2].any()
