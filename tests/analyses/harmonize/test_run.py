import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.analyses.harmonize import cohorts, founding, run
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import studies_of
from tests.builders import files_of, stored, write
from tests.cohorts import EVEN, GENES, MARKERS, cohort, filled
from tests.shared_data import real_lake

QUICK = {"repeats": 3, "sample_clusters": 3}


@pytest.fixture
def three(lake):
    return filled(lake, cohort("A"), cohort("B", {"apocrine": 14, "basal": 14, "luminal": 14}), cohort("C"))


def by_study(values):
    return values.T.groupby(values.columns.str[0])


def test_studies_mingle_subtypes_stay_and_the_originals_are_untouched(three):
    original, records = stored(three), studies_of(three.snapshot())
    result = xl.harmonize(three, **QUICK)
    values = stored(three, matrix="harmonized")
    assert by_study(values).mean().std().mean() < 0.05 < 0.5 < by_study(original).mean().std().mean()
    apocrine = (select_samples(three.snapshot()).kind == "apocrine").to_numpy()
    assert (values.loc[:, apocrine].mean(axis=1) - values.loc[:, ~apocrine].mean(axis=1))[:25].min() > 1.3
    assert_frame_equal(stored(three), original)
    assert studies_of(three.snapshot()) == records
    assert studies_of(three.snapshot(), "harmonized")["A"].parents == ["A", "B", "C"]
    assert list(result.frame("studies").study) == ["B", "A", "C"]
    assert result.frame("populations").eval("study_share_after < 0.01 < 0.3 < study_share_before").all()


def test_other_jobs_select_the_matrix(three, cli):
    assert cli("harmonize", "--lake", three.storage.uri, "--name", "merged", "--repeats", 3)[0] == 0
    contrast = {"contrast": "subtype", "case": "apocrine", "control": "basal", "min_group": 5, "permutations": 0}
    between = {}
    for matrix in ("ingested", "merged"):
        found = xl.differential(three, matrix=matrix, name=matrix, **contrast)
        assert set(GENES[:50]) <= set(found.frame("effects").gene[:55])
        between[matrix] = found.frame("variances").query("term == 'study'").variance.mean()
    assert between["merged"] < 0.02 * between["ingested"]


def test_median_centring_and_quantiles_equal_their_definitions(three):
    original = stored(three)
    xl.harmonize(three, method="median", quantiles="none", name="centred")
    assert_allclose(stored(three, matrix="centred"), original - by_study(original).transform("median").T, atol=1e-5)
    xl.harmonize(three, method="quantile", name="ranked")
    target, ranks = np.sort(original, axis=0).mean(axis=1), original.rank() - 1
    assert_allclose(stored(three, matrix="ranked"), np.interp(ranks, np.arange(len(target)), target), atol=1e-5)


def test_a_new_run_replaces_the_matrix_and_an_equal_one_does_nothing(three):
    xl.harmonize(three, **QUICK)
    files = files_of(three)
    xl.harmonize(three, name="harmonized", **QUICK)
    assert files_of(three) == files
    result = xl.harmonize(three, where="study < 'C'", first="A", **QUICK)
    assert list(result.frame("studies").study) == list(studies_of(three.snapshot(), "harmonized")) == ["A", "B"]


@pytest.mark.parametrize("method", ["xpn", "median"])
def test_a_study_full_of_normals_does_not_bend_its_tumours(lake, method):
    filled(lake, cohort("A"), cohort("B", EVEN | {"normal": 40}), cohort("C", {"normal": 10}))
    result = xl.harmonize(lake, method=method, quantiles="none", **QUICK)
    values, normal = stored(lake, matrix="harmonized")[MARKERS["normal"]].mean(), slice(60, None)
    assert values[:30].mean() == pytest.approx(values[30:60].mean(), abs=0.05)
    assert values[normal].mean() - values[:60].mean() == pytest.approx(2, abs=0.1)
    assert "too few samples of the disease that the others share" in result.notes[0]


def test_tissues_are_kept_apart_and_unequal_mixes_reported(lake):
    lungs = [cohort(name, tissue="lung") for name in "CD"]
    filled(lake, cohort("A"), cohort("B", {"basal": 30}), *lungs, cohort("E", tissue="<b>skin</b>"))
    result = xl.harmonize(lake, **QUICK)
    assert list(result.frame("populations").population) == ["breast", "lung"]
    assert studies_of(lake.snapshot(), "harmonized")["C"].parents == ["C", "D"]
    assert "no other of the same tissue (E)" in result.notes[0]
    assert "subtype is basal in 100% of B but 33% of A" in result.notes[1]
    assert all(draw().data for draw in vars(result.figures).values())
    assert [page.key for page in result.job.module("pages").pages(result)] == ["", "breast", "lung"]
    assert len(xl.harmonize(lake, within="none", **QUICK).frame("studies")) == 5


@pytest.mark.parametrize("method", ["xpn", "median", "quantile"])
def test_constant_genes_gaps_and_panels_keep_every_value(lake, method):
    (a, first), (b, second), (c, third) = cohort("A"), cohort("B"), cohort("C")
    first.loc["G100"], first.loc["G101"], second.loc["G101"], second.iloc[5, ::4] = 7, 8, 8, np.nan
    filled(lake, (a, first), (b, second), (c, third[:90]))
    result, original = xl.harmonize(lake, method=method, **QUICK), stored(lake)
    values = stored(lake, matrix="harmonized")
    assert_frame_equal(np.isfinite(values), original.notna())
    assert values.loc["G100"][:30].nunique() == 1
    assert "Constant features were only shifted: A (2), B (1)." in result.notes
    assert result.frame("studies").fidelity.min() > 0.9


def test_quantiles_keep_apart_the_two_values_of_a_sparse_gene(lake):
    sheet, values = cohort("A")
    values.loc["G100"] = [6, 11] + [np.nan] * 28
    xl.harmonize(filled(lake, (sheet, values), cohort("B")), method="quantile")
    assert stored(lake, matrix="harmonized").loc["G100"].pipe(lambda gene: gene["A-1"] - gene["A-0"]) > 4


def test_studies_beyond_the_founders_mingle_too_however_tasks_are_cut(lake, monkeypatch):
    """H comes late, but brings genes that the first five lack. Only I and J have the last ten."""
    ends = dict(zip("ABCDEFGHIJ", [200] * 7 + [290, 300, 300], strict=True))
    studies = [(sheet, values[: ends[sheet.study[0]]]) for sheet, values in map(cohort, ends)]
    filled(lake, *studies)
    monkeypatch.setattr(cohorts, "MOST_FOUNDERS", 6)
    result = xl.harmonize(lake, quantiles="none", **QUICK)
    assert "".join(result.frame("studies").study) == "ABCDEHFGIJ"
    values, apocrine = stored(lake, matrix="harmonized"), np.arange(300) % 30 < 10
    assert by_study(values).mean().std().max() < 0.15
    effects = by_study(values.loc[:, apocrine]).mean() - by_study(values.loc[:, ~apocrine]).mean()
    assert_allclose(effects.iloc[:, :25].mean(axis=1), 2, atol=0.15)
    monkeypatch.setattr(run, "VALUES_PER_TASK", 1)
    xl.harmonize(lake, quantiles="none", name="cut", **QUICK)
    assert_frame_equal(stored(lake, matrix="cut"), values)


def test_a_draw_stands_in_for_studies_too_large_to_merge_whole(lake, monkeypatch):
    large = dict.fromkeys(EVEN, 60)
    xl.harmonize(filled(lake, cohort("A", large), cohort("B", large), cohort("C")), name="whole", **QUICK)
    monkeypatch.setattr(founding, "FOUNDING_VALUES", 210 * len(GENES))
    result = xl.harmonize(lake, name="drawn", **QUICK)
    whole, drawn = (stored(lake, matrix=name) for name in ("whole", "drawn"))
    assert 0 < (drawn - whole).std(axis=1).mean() < 0.1 * whole.std(axis=1).mean()
    assert result.frame("populations").study_share_after[0] < 0.01


def test_genes_are_harmonised_even_where_one_chip_has_further_probes(lake, tmp_path):
    probes = pd.DataFrame({"probe": [f"{i}_at" for i in range(300)], "symbol": GENES[:200] + GENES[:100]})
    small, large = (cohort(name)[1].set_axis(probes.probe).rename_axis("id") for name in "AB")
    files = [write(tmp_path / "A.tsv", small[:200]), write(tmp_path / "B.tsv", large)]
    lake.ingest(files, platforms=write(tmp_path / "chip.tsv", probes), scale="log2")
    xl.harmonize(lake, **QUICK)
    assert by_study(stored(lake, level="gene", matrix="harmonized")).mean().std().max() < 0.3
    xl.harmonize(lake, level="probe", name="probes", **QUICK)
    assert list(stored(lake, matrix="probes").index) == sorted(probes.probe)
    assert len(stored(lake, level="gene", matrix="probes")) == 200


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--name", "Ingested"], "name of the original values"),
        (["--matrix", "harmonized"], "cannot be made from itself"),
        (["--where", "study = 'A'"], "needs two studies of the same tissue"),
        (["--within", "tisue"], "Did you mean 'tissue'"),
        (["--first", "Z"], "no study 'Z'"),
        (["--min-samples", "100"], "under 100 samples"),
    ],
)
def test_bad_requests_are_named(three, refusal, options, message):
    assert message in refusal("harmonize", three, *options)


@pytest.mark.spark
def test_spark_gives_the_same_matrix(three, spark, monkeypatch):
    monkeypatch.setattr(cohorts, "LEAST_FOUNDERS", 2)
    xl.harmonize(three, name="here", **QUICK)
    xl.harmonize(xl.Lake(three.storage.uri, spark=spark), name="there", **QUICK)
    assert_frame_equal(stored(three, matrix="here"), stored(three, matrix="there"))


def self_pairings(lake, where, matrix):
    """How many samples of the smaller table have their own twin as the nearest sample of the other."""
    samples = select_samples(lake.snapshot(), where)
    values = pd.DataFrame(stored(lake, where, matrix=matrix).to_numpy().T, index=samples.patient)
    larger, smaller = sorted((rows for _, rows in values.groupby(samples.study.to_numpy())), key=len, reverse=True)
    distances = np.square(smaller.to_numpy()[:, None] - larger.to_numpy()).sum(axis=2)
    return int((larger.index[distances.argmin(axis=1)] == smaller.index).sum())


# The names of 25 of the 58 cell lines are off by a column between the two NCI60 tables, so 33 is all that can pair.
@pytest.mark.parametrize(("studies", "least"), [("NCI60", 33), ("GSE6969", 8)])
def test_xpn_pairs_real_samples_across_platforms_as_often_as_median_centring(studies, least):
    lake, where, pairings = real_lake(), f"study like '{studies}%'", {}
    for method in ("median", "xpn"):
        xl.harmonize(lake, where=where, method=method, name=f"{studies} {method}")
        pairings[method] = self_pairings(lake, where, f"{studies} {method}")
    assert pairings["xpn"] >= pairings["median"] >= least
