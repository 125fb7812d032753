import numpy as np
import pandas as pd
import pytest

import exprlake as xl
from exprlake.analyses.metagene import twins
from exprlake.analyses.metagene.overlap import ALSO_DERIVED, HARMONISED, harmonised_with
from exprlake.compendium.studies import Study
from tests.analyses.metagene.cohort_builders import QUICK, cohort, ingest
from tests.shared_data import real_lake


def borrowing(study, source, count, noise):
    """A cohort whose last samples are specimens of ``source``, under other names and on another platform."""
    (sheet, values), generator = cohort(study), np.random.default_rng(0)
    values.iloc[:, -count:] = cohort(source)[1].iloc[:, :count].to_numpy() + generator.normal(0, noise, (300, count))
    return sheet, (values + generator.normal(0, 2, (300, 1))).iloc[:250].round(3)


def overlap_of(rows):
    return rows.set_index("cohort").overlap.dropna().to_dict()


@pytest.mark.parametrize("piece", [512, 30])
def test_specimens_shared_between_studies_are_marked_by_the_job_and_by_prognosis(lake, monkeypatch, piece):
    monkeypatch.setattr(twins, "SAMPLES_PER_PIECE", piece)
    monkeypatch.setattr(twins, "SAMPLES_PER_TILE", 2 * piece)
    ingest(lake, cohort("A"), borrowing("B", "A", 5, noise=0.6), cohort("C"), borrowing("D", "A", 1, noise=0))
    result = xl.metagene(lake, where="study = 'A'", validate="study <> 'A'", **QUICK)
    assert overlap_of(result.frame("survival")) == {"B": ALSO_DERIVED, "D": ALSO_DERIVED}
    assert any("B and A share 5 specimens, such as B_75 and A_0" in note for note in result.notes)
    assert any(line.startswith("Over 1 independent cohort") for line in result.summary)

    ingest(lake, (cohort("A")[0], cohort("NEW")[1].set_axis(cohort("A")[0]["sample"], axis=1)))
    marked = overlap_of(xl.prognosis(lake, where="study <> 'A'"))
    assert marked == {"B": ALSO_DERIVED, "D": ALSO_DERIVED, "pooled": "2 of 3 cohorts"}


def test_a_derivation_chosen_by_the_job_holds_out_a_cohort_that_shares_specimens(lake):
    ingest(lake, cohort("A"), borrowing("B", "A", 5, noise=0.6), cohort("C"))
    result = xl.metagene(lake, validate="study = 'B'", **QUICK)
    assert result.frame("cohorts").cohort.tolist() == ["C"]
    assert not overlap_of(result.frame("survival"))


def test_a_patient_is_shared_by_name_only_within_a_study(lake):
    number = np.arange(80)
    labels = {"patient": number % 40, "visit": number // 40, "ward": number % 2}
    ingest(lake, *((sheet.assign(**labels), values) for sheet, values in map(cohort, "AB")))
    for label, expected in (("visit", {"A": ALSO_DERIVED}), ("ward", {})):
        result = xl.metagene(lake, where=f"study = 'A' and {label} = 0", validate=f"{label} = 1", **QUICK)
        assert overlap_of(result.frame("survival")) == expected


def test_a_harmonised_matrix_is_no_independent_test_on_either_side(lake):
    xl.harmonize(ingest(lake, cohort("A"), cohort("B"), cohort("C", "breast")), method="median")
    for derived_on, tested_on in (("harmonized", "ingested"), ("ingested", "harmonized")):
        result = xl.metagene(lake, matrix=derived_on, where="study = 'A'", validate="study = 'B'", **QUICK)
        assert overlap_of(result.frame("survival")) == ({"B": HARMONISED} if derived_on == "harmonized" else {})
        assert overlap_of(xl.prognosis(lake, matrix=tested_on, where="study = 'B'")) == {"B": HARMONISED}


def test_studies_that_were_each_put_on_a_frozen_reference_stay_independent():
    a, b = (Study(name, "log2", parents=[name, "REFERENCE"]) for name in "AB")
    assert harmonised_with([a], [a, b]) == {"A", "REFERENCE"}


def test_real_cohorts_that_share_patients():
    quick = {"bootstraps": 16, "seed_sets": 19, "orders": 0, "random_sets": 0, "size": 20}
    result = xl.metagene(real_lake(), name="shared", where="study = 'vantVeer2002'", **quick)
    assert overlap_of(result.frame("survival")) == {"NKI2002": ALSO_DERIVED, "vantVeer2002": ALSO_DERIVED}


@pytest.mark.parametrize("piece", [512, 30])
def test_a_patient_of_two_validation_cohorts_is_pooled_once(lake, monkeypatch, piece):
    monkeypatch.setattr(twins, "SAMPLES_PER_PIECE", piece)
    monkeypatch.setattr(twins, "SAMPLES_PER_TILE", 2 * piece)
    ingest(lake, cohort("A"), cohort("B"), borrowing("C", "B", 20, noise=0.6))
    result = xl.metagene(lake, where="study = 'A'", validate="study <> 'A'", **QUICK)
    assert result.frame("survival").samples.tolist() == [80, 80]
    assert set(result.frame("pooled").samples) == {140}
    assert "Pooled estimates leave out 20 samples of C that smaller cohorts repeat." in result.notes

    sheet, _ = cohort("C")
    lake.ingest(samples=sheet.assign(time_months=sheet.time_months.mask(sheet.index >= 60)))
    by_hand = xl.metagene(lake, where="study = 'A'", validate="study <> 'A'", name="by hand", **QUICK)
    assert by_hand.frame("survival").samples.tolist() == [80, 60]
    pd.testing.assert_frame_equal(result.frame("pooled"), by_hand.frame("pooled"))
