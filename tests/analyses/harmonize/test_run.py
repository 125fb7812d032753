import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal

import exprlake as xl
from exprlake.analyses.harmonize import cohorts, founding
from exprlake.cluster import planner
from exprlake.compendium.selection import select_samples
from exprlake.compendium.studies import studies_of
from exprlake.stats.combat import combat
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
    contrast = {
        "contrast": "subtype",
        "case": "apocrine",
        "control": "basal",
        "min_group": 5,
        "permutations": 0,
        "df": "satterthwaite",
    }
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


@pytest.mark.parametrize("method", ["xpn", "combat", "median"])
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
    result = xl.harmonize(lake, protect="none", **QUICK)
    assert list(result.frame("populations").population) == ["breast", "lung"]
    assert studies_of(lake.snapshot(), "harmonized")["C"].parents == ["C", "D"]
    assert "no other of the same tissue (E)" in result.notes[0]
    assert "subtype is basal in 100% of B but 33% of A" in result.notes[1]
    assert all(draw().data for draw in vars(result.figures).values())
    assert [page.key for page in result.job.module("pages").pages(result)] == ["", "breast", "lung"]
    with pytest.raises(xl.InputError, match=r"cannot be compared: breast \(A, B\), lung \(C, D\)"):
        xl.atlas(lake, matrix="harmonized")
    assert xl.atlas(lake, matrix="harmonized", where="tissue = 'lung'").facts["studies_used"] == 2
    assert len(xl.harmonize(lake, within="none", **QUICK).frame("studies")) == 5
    assert xl.atlas(lake, matrix="harmonized").facts["studies_used"] == 5


def test_the_job_equals_combat_on_one_array(three):
    xl.harmonize(three, method="combat", quantiles="none", protect="kind")
    samples = select_samples(three.snapshot())
    expected = combat(
        stored(three).to_numpy().T, samples.study.to_numpy(), pd.get_dummies(samples.kind).to_numpy(float)
    )
    assert_allclose(stored(three, matrix="harmonized").T, expected, atol=2e-5)


@pytest.mark.parametrize("method", ["xpn", "combat", "median"])
def test_protected_labels_keep_their_effects_where_studies_differ_in_make_up(lake, method):
    """A is mostly basal and B mostly luminal. C is all basal, and D has no labels."""
    mixes = {"A": (34, 6), "B": (6, 34), "C": (20, 0), "D": (20, 10)}
    studies = [cohort(name, {"basal": basal, "luminal": luminal}) for name, (basal, luminal) in mixes.items()]
    studies[-1][0]["subtype"] = ""
    filled(lake, *studies)
    samples = select_samples(lake.snapshot())
    levels, methods = {}, {}
    for name, options in {"kept": {}, "lost": {"protect": "none"}}.items():
        result = xl.harmonize(lake, name=name, method=method, quantiles="none", **options, **QUICK)
        marker = stored(lake, matrix=name)[MARKERS["basal"]].mean().to_numpy()
        levels[name] = samples.assign(marker=marker).groupby(["kind", "study"]).marker.mean()
        methods[name] = result.job.module("pages").methods(result)
    assert_allclose(levels["kept"]["basal"] - levels["kept"]["luminal"].mean(), 2, atol=0.2)
    assert np.ptp(levels["kept"]["luminal"]) < 0.25
    assert np.ptp(levels["lost"]["basal"]) > 0.4
    assert ("effects of subtype" in methods["kept"], "effects of" in methods["lost"]) == (True, False)
    assert methods["kept"].startswith("130 samples of 4 studies formed 1 population.")
    assert ("ComBat" in methods["kept"], "gene clusters" in methods["kept"]) == (method == "combat", method == "xpn")


def test_studies_with_vocabularies_of_their_own_still_mingle(lake):
    studies = [cohort(name, EVEN | {"basal": basal}) for name, basal in {"A": 10, "B": 30, "C": 10}.items()]
    studies[-1][0]["subtype"] = studies[-1][0].subtype.str.upper() + "-like"
    result = xl.harmonize(filled(lake, *studies), method="combat")
    assert result.frame("populations").protected[0] == "subtype"
    assert by_study(stored(lake, matrix="harmonized")).mean().iloc[:, 100:].std().max() < 0.2


@pytest.mark.parametrize("method", ["xpn", "combat"])
def test_protection_makes_no_agreement_between_unlike_subtypes(lake, method):
    elsewhere = MARKERS | {"apocrine": slice(200, 225)}
    filled(lake, cohort("A", EVEN | {"apocrine": 20}), cohort("B", EVEN | {"basal": 25}, elsewhere))
    assert xl.harmonize(lake, method=method, **QUICK).frame("populations").protected[0] == "subtype"
    values, kind = stored(lake, matrix="harmonized"), select_samples(lake.snapshot()).kind.to_numpy()
    apocrine, luminal = (by_study(values.loc[:, kind == name]).mean() for name in ("apocrine", "luminal"))
    effects = apocrine - luminal
    assert effects.iloc[:, :25].mean(axis=1).tolist() == pytest.approx([2, 0], abs=0.4)
    assert effects.iloc[:, 200:225].mean(axis=1).tolist() == pytest.approx([0, 2], abs=0.4)


@pytest.mark.parametrize("method", ["xpn", "combat"])
def test_a_two_colour_study_takes_the_levels_of_the_others(lake, tmp_path, method):
    filled(lake, cohort("A"), cohort("B"))
    sheet, values = cohort("C", dict.fromkeys(EVEN, 30))
    ratios = values.sub(values.mean(axis=1), axis=0).rename_axis("gene")
    samples = write(tmp_path / "sheet.tsv", sheet.set_index("sample"))
    lake.ingest(write(tmp_path / "C.tsv", ratios), scale="log-ratio", samples=samples)
    assert xl.harmonize(lake, method=method, **QUICK).frame("populations").lifted[0] == 1
    assert {study.scale for study in studies_of(lake.snapshot(), "harmonized").values()} == {"log2"}
    levels = by_study(stored(lake, matrix="harmonized")).mean()
    assert (levels - by_study(stored(lake)).mean()[:2].mean()).abs().mean(axis=1).max() < 0.15


@pytest.mark.parametrize("method", ["xpn", "combat", "median", "quantile"])
def test_constant_genes_gaps_and_panels_keep_every_value(lake, method):
    (a, first), (b, second), (c, third) = cohort("A"), cohort("B"), cohort("C")
    first.loc["G100"], first.loc["G101"], second.loc["G101"], second.iloc[5, ::4] = 7, 8, 8, np.nan
    filled(lake, (a, first), (b, second), (c, third[:90]))
    result, original = xl.harmonize(lake, method=method, **QUICK), stored(lake)
    values = stored(lake, matrix="harmonized")
    assert_frame_equal(np.isfinite(values), original.notna())
    assert values.loc["G100"][:30].nunique() == 1
    assert result.frame("studies").constant.tolist() == [2, 1, 0]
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
    monkeypatch.setattr(cohorts, "MAX_FOUNDERS", 6)
    result = xl.harmonize(lake, quantiles="none", **QUICK)
    assert "".join(result.frame("studies").study) == "ABCDEHFGIJ"
    values, apocrine = stored(lake, matrix="harmonized"), np.arange(300) % 30 < 10
    assert by_study(values).mean().std().max() < 0.15
    effects = by_study(values.loc[:, apocrine]).mean() - by_study(values.loc[:, ~apocrine]).mean()
    assert_allclose(effects.iloc[:, :25].mean(axis=1), 2, atol=0.15)
    monkeypatch.setattr(planner, "TASK_VALUES", 1)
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
        (["--protect", "sample"], "the limit is 16"),
        (["--first", "Z"], "no study 'Z'"),
        (["--min-samples", "100"], "under 100 samples"),
    ],
)
def test_bad_requests_are_named(three, refusal, options, message):
    assert message in refusal("harmonize", three, *options)


@pytest.mark.spark
def test_spark_gives_the_same_matrix(three, spark, monkeypatch):
    monkeypatch.setattr(cohorts, "MIN_FOUNDERS", 2)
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
